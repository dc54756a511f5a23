"""Planning and applying, on both databases. No judge is asked anything."""

import asyncio
from pathlib import Path

import pytest

from tracejudge.store.judging import backfills, evaluators, rules
from tracejudge.store.tracing import projects

SAMPLE = Path(__file__).with_name("sample.yaml").read_text()
KEYED = """
evaluators:
  e:
    judge: {base_url: "http://127.0.0.1:9", headers: {X-Key: "Bearer ${KEY}"}}
    questions: {q: Is it good}
"""


async def test_a_dry_run_shows_what_apply_then_does_once(site):
    planned = await site.apply(SAMPLE, dry_run=True)
    assert await site.read(projects.search) == []
    assert await site.apply(SAMPLE) == planned
    assert planned[:2] == ["create project chatbot", "create evaluator personal-data"]
    before = await site.rules()
    assert [(rule.name, rule.enabled) for rule in before] == [
        ("personal-data", True),
        ("support", True),
        ("frustration", False),
    ]
    assert await site.apply(SAMPLE) == []
    assert await site.apply(await site.export(), prune=True) == []
    assert await site.rules() == before
    assert len(await site.backfills()) == 1


async def test_applies_at_the_same_moment_make_each_thing_once(site):
    await site.workspace.database.write(projects.create, "chatbot")
    results = await asyncio.gather(*(site.apply(SAMPLE) for _ in range(4)))
    assert sorted(map(len, results)) == [0, 0, 0, 6]
    assert len(await site.rules()) == 3


async def test_an_edit_changes_only_what_was_edited(site):
    await site.apply(SAMPLE)
    edited = SAMPLE.replace("a little", "some").replace("    paused: true\n", "")
    evaluator, rule = (await site.report(edited)).changes
    assert [line for line in evaluator.diff if line[0] != " "] == [
        "-       - a little",
        "+       - some",
    ]
    assert rule.diff[-1] == "- paused: true"
    assert [(rule.evaluator.version, rule.enabled) for rule in await site.rules()] == [
        (1, True),
        (2, True),
        (1, True),
    ]
    assert len(await site.backfills()) == 1


async def test_the_order_of_options_is_part_of_an_evaluator(site):
    text = "evaluators: {e: {questions: {q: {instructions: x, options: {%s}}}}}"
    await site.apply(text % "a: A, b: B")
    assert await site.apply(text % "b: B, a: A") == ["update evaluator e"]


async def test_one_problem_stops_everything_and_all_are_reported(site):
    text = SAMPLE.replace("evaluator: support", "evaluator: suport")
    text = text.replace("[none, a little, a lot]", "[none]")
    text = text.replace("template: frustration", "{template: frustration, judge: locl}")
    levels, judge, reference = await site.problems(text)
    assert levels.startswith("Line 13, column 5: Question 'effort': local takes 2 to 10 levels")
    assert "There is no judge named 'locl'" in judge
    assert reference.endswith("Did you mean 'support'?")
    assert await site.export() == "evaluators: {}\n\nrules: []\n"


async def test_a_failure_while_saving_undoes_what_was_saved(site, monkeypatch):
    def fail(*_):
        raise RuntimeError("the disk is full")

    monkeypatch.setattr(backfills, "start", fail)
    with pytest.raises(RuntimeError):
        await site.apply(SAMPLE)
    assert await site.read(evaluators.all_current) == await site.read(projects.search) == []


async def test_only_an_earlier_date_starts_another_backfill(site):
    await site.apply(SAMPLE)
    later, earlier = (SAMPLE.replace("2027-01-01", date) for date in ("2027-01-02", "2026-12-01"))
    assert await site.apply(later) == []
    assert "has a backfill running" in (await site.problems(earlier, dry_run=True))[0]
    await site.workspace.database.write(backfills.cancel, (await site.backfills())[0].id)
    assert await site.apply(SAMPLE) == []
    assert await site.apply(earlier) == ["update rule support"]
    assert await site.apply(earlier) == []


async def test_what_a_file_leaves_out_stays_unless_it_is_pruned(site):
    await site.apply(SAMPLE)
    one_rule = "rules: [{evaluator: personal-data, project: chatbot}]"
    report = await site.report(one_rule)
    assert (report.changes, report.left_alone) == ([], {"evaluators": 2, "rules": 2})
    assert await site.apply("evaluators: {}", prune=True) == []
    assert await site.apply(one_rule, prune=True) == [
        "delete rule support",
        "delete rule frustration",
    ]
    assert await site.apply(f"evaluators:\n{one_rule}", prune=True) == [
        "delete evaluator support",
        "delete evaluator frustration",
    ]
    assert [each.name for each in await site.read(evaluators.all_current)] == ["personal-data"]


@pytest.mark.parametrize("edit", ["evaluator: support", "evaluator: personal-data, threads: true"])
async def test_a_rule_is_replaced_only_when_asked(site, edit):
    await site.apply(SAMPLE)
    text = f"rules: [{{name: personal-data, project: chatbot, {edit}}}]"
    assert "replace the old one with --prune" in (await site.problems(text))[0]
    assert (await site.apply(text, prune=True))[-1] == "create rule personal-data"
    assert len(await site.rules()) == 1


async def test_an_edit_may_not_break_a_rule_outside_the_file(site):
    await site.apply(SAMPLE)
    text = "evaluators: {support: {state: '{{referenceOutput}}', questions: {q: x}}}"
    assert "For the rule 'support'" in (await site.problems(text, dry_run=True))[0]


async def test_an_id_renames(site):
    await site.apply(SAMPLE)
    rule = (await site.rules())[0]
    assert await site.apply(
        f"evaluators: {{pii: {{id: {rule.evaluator.id}, template: personal-data}}}}\n"
        f"rules: [{{id: {rule.id}, evaluator: pii, project: chatbot}}]"
    ) == ["update evaluator pii", "update rule pii"]
    renamed = await site.read(rules.get, rule.id)
    assert (renamed.name, renamed.evaluator.name, renamed.evaluator.version) == ("pii", "pii", 1)


async def test_a_new_project_with_a_familiar_name_is_pointed_out(site):
    await site.apply(SAMPLE)
    report = await site.report("rules: [{evaluator: support, project: chatbott}]", dry_run=True)
    assert report.changes[0].notes == ["Did you mean 'chatbot'?"]


async def test_a_rule_on_a_dataset(site):
    text = """
evaluators: {e: {state: "{{output}} {{referenceOutput}}", questions: {q: Are they the same}}}
rules: [{evaluator: e, dataset: golden}]"""
    assert "a rule on a dataset" in (await site.problems(text.replace("dataset", "project")))[0]
    assert (await site.apply(text))[0] == "create dataset golden"
    assert "dataset: golden" in await site.export()
    assert await site.apply(text) == []


async def test_header_values_are_never_shown_and_survive(site):
    assert "add `--env KEY`" in (await site.problems(KEYED))[0]
    created = await site.report(KEYED, {"KEY": "sk-one"})
    exported = await site.export()
    assert "X-Key: ${E_X_KEY}" in exported
    without_headers = KEYED.replace(', headers: {X-Key: "Bearer ${KEY}"}', "")
    for text in (KEYED, exported, without_headers):
        assert await site.apply(text) == []
    edited = await site.report(exported.replace("good", "fine"))
    assert await site.headers() == {"X-Key": "Bearer sk-one"}
    rotated = await site.report(KEYED, {"KEY": "sk-two"})
    assert "+     X-Key: (hidden, changed)" in rotated.changes[0].diff
    assert await site.headers() == {"X-Key": "Bearer sk-two"}
    assert "sk-" not in repr([created, exported, edited, rotated])


async def test_header_values_do_not_follow_an_evaluator_to_another_address(site):
    await site.apply(KEYED, {"KEY": "sk-one"})
    moved = KEYED.replace(":9", ":10")
    assert "no value of the header X-Key" in (await site.problems(moved))[0]
    await site.apply(moved.replace(', headers: {X-Key: "Bearer ${KEY}"}', ""))
    assert await site.headers() == {}
