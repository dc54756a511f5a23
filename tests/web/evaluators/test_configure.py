"""Configure Evaluator: what it saves, what it refuses, and what it shows on the way."""

import json
import re

import pytest

from tests.rig import NOUL, ONE_OF_EACH, ago
from tests.web.browser import MARKUP, Visitor
from tests.web.evaluators.forms import AWKWARD, Configure, controls_in, text_of
from tracejudge.domain.judges import JudgeSpec
from tracejudge.manifests import templates
from tracejudge.rules.glances import EXAMPLES, RECENT_RUNS

ASKED = {"name": "checks", "questions.0.key": "upset", "questions.0.instructions": "Upset?"}
CHOICE = {"questions.0.type": "choice", "questions.0.options.0.name": "a"}
SCORE = {"questions.0.type": "score", "questions.0.levels.0.text": "low"}


@pytest.fixture
def form(visitor, rig):
    """A new evaluator with one question, and the loopback judge."""
    form = Configure(visitor, f"/ui/projects/{rig.project['id']}/evaluators/new")
    endpoint = {"judge.provider": "typesafe_compatible", "judge.base_url": rig.jev.url}
    form.values |= ASKED | endpoint | {"judge.name": "*"}
    return form


def editing(visitor, rule):
    return Configure(visitor, f"/ui/rules/{rule['id']}/edit")


def definition(rule):
    return rule["evaluators"][0]["structured"]


def as_json(questions):
    return {"questions_as": "json", "questions_json": questions}


def test_a_name_and_a_question_are_enough(visitor, rig):
    rule = Configure(visitor, f"/ui/projects/{rig.project['id']}/evaluators/new").save(ASKED)

    assert (rule["filter"], rule["sampling_rate"]) == ("eq(is_root, true)", 1)
    assert rule["extend_evaluator_trace_retention"] is True
    assert (definition(rule)["prompt"], definition(rule)["model"]) == ([], {})
    assert definition(rule)["questions"] == {"upset": {"type": "noul", "instructions": "Upset?"}}


def test_every_setting_reaches_the_rule(form):
    rule = form.save(
        CHOICE
        | {"questions.0.options.new7.name": " b ", "questions.0.options.new7.text": "Bee"}
        | {"questions.0.yes": "typed before the type changed", "questions.0.combine": "last"}
        | {"state.messages.0.text": "{{said}}\r\n", "state.mask.phone": "on"}
        | {"state.variables.new1.name": "said", "state.variables.new1.path": "all_messages"}
        | {"threads": "on", "idle_seconds": "30", "thread_filter": "turn_count:>1", "filter": ""}
        | {"sampling_rate": "7%", "weekly_limit_usd": "$2.5", "extend_retention": ""}
    )

    asked = {"type": "choice", "instructions": "Upset?", "options": {"a": None, "b": "Bee"}}
    assert definition(rule)["questions"] == {"upset": asked | {"combine": "last"}}
    assert definition(rule)["prompt"] == [["human", "{{said}}\n"]]
    assert definition(rule)["mask"] == ["phone"]
    assert (rule["group_by"], rule["idle_seconds"], rule["filter"]) == ("thread_id", 30, None)
    assert (rule["sampling_rate"], rule["spend_limit"]["limit_usd"]) == (0.07, "2.5")
    assert rule["extend_evaluator_trace_retention"] is False


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"name": " "}, "name", "Give it a name"),
        ({"judge.name": "locl"}, "judge.name", "no judge named"),
        ({"judge.timeout_seconds": "soon"}, "judge.timeout_seconds", "number"),
        ({"judge.secret_name": "sk-the-key-itself"}, "judge.secret_name", "not the key"),
        ({"state.messages.0.text": "{{inptu}}"}, "state", "Did you mean 'input'"),
        ({"state.messages.0.text": "{{referenceOutput}}"}, "state", "dataset"),
        ({"state.variables.0.name": "x"}, "state.variables.0.path", "Give it a path"),
        ({"questions.0.key": "", "questions.0.instructions": ""}, "questions", "at least one"),
        ({"questions.0.key": ""}, "questions.0.key", "cannot be empty"),
        ({"questions.0.instructions": " "}, "questions.0.instructions", "what the judge is asked"),
        ({"questions.x.key": "upset"}, "questions.x.key", "has this key"),
        (CHOICE, "questions.0.options", "2 to 255 options"),
        (CHOICE | {"questions.0.options.1.name": "a"}, "questions.0.options.1.name", "this name"),
        (SCORE | {"questions.0.levels.2.text": "high"}, "questions.0.levels.1.text", "Describe"),
        (as_json("{"), "questions_json", "Not valid JSON"),
        (as_json("[]"), "questions_json", "an object of questions"),
        (as_json('{"a": {}, "a": {}}'), "questions_json", "given twice"),
        (as_json('{"a": {"levels": []}}'), "questions_json", "In 'a'"),
        ({"filter": "nmae:x"}, "filter", "Did you mean 'name'"),
        ({"sampling_rate": "250"}, "sampling_rate", "0 to 100"),
        ({"weekly_limit_usd": "1,5"}, "weekly_limit_usd", "such as 5 or 0.5"),
        ({"threads": "on", "idle_seconds": "0"}, "idle_seconds", "greater than or equal to 1"),
        ({"backfill": "on", "backfill_from": "2999-01-01"}, "backfill_from", "has begun"),
    ],
)
def test_a_mistake_is_reported_at_its_field(form, changes, field, words):
    assert words in form.mistakes(changes)[field]


def test_all_mistakes_are_reported_at_once(form):
    changes = {"name": "", "state.messages.0.text": "{{", "questions.0.key": "", "filter": "("}

    assert set(form.mistakes(changes)) == {"name", "state", "questions.0.key", "filter"}


def test_questions_go_to_json_and_back(form):
    form.values |= SCORE | {"questions.0.levels.1.text": "high"}
    written = {"upset": {"type": "score", "instructions": "Upset?", "levels": ["low", "high"]}}
    native = json.dumps({MARKUP: {"type": "choice", "instructions": "?", "criteria": {"a": "A"}}})

    shown = form.read("questions", {"questions_as": "json"})
    rows = form.post("questions", {"questions_as": "rows", "questions_json": native}).text

    assert json.loads(shown[shown.index("{") : shown.rindex("}") + 1]) == written
    assert 'name="questions.0.options.0.name" value="a"' in rows
    assert MARKUP not in rows
    assert definition(form.save(as_json(json.dumps(written))))["questions"] == written


def test_questions_without_keys_are_not_merged_into_one_as_json(form):
    unnamed = {"questions.0.key": "", "questions.1.key": "", "questions.1.instructions": "Rude?"}

    reply = form.post("questions", unnamed | {"questions_as": "json"})

    assert reply.json()["fields"] == {"questions.1.key": "Give it a key."}


def test_every_setting_of_a_judge_has_a_control_that_keeps_it(visitor, form):
    settings = {f"judge.{name}" for name in JudgeSpec.model_fields if name != "headers"}

    again = editing(visitor, form.save({"judge.usd_per_million_tokens": "0.25"}))

    assert settings <= again.values.keys()
    assert "at $0.25 per million tokens" in again.read("judge")
    assert again.save()["evaluator_version"] == 1


def test_an_edit_changes_only_what_was_touched(visitor, rig):
    made = rig.rule(**AWKWARD)
    form = editing(visitor, made)
    assert "hunter2" not in form.html + form.post("judge").text

    untouched = form.save()
    edited = form.save({"questions.0.instructions": "Cross?"})

    assert untouched | {"updated_at": None} == made | {"updated_at": None}
    definition(made)["questions"]["2"] |= {"instructions": "Cross?", "no": "calm"}
    assert (edited["evaluator_version"], definition(edited)) == (2, definition(made))


@pytest.mark.parametrize("change", [{"questions": ONE_OF_EACH}, {"sampling_rate": 0.5}])
def test_an_open_form_does_not_undo_a_change_made_meanwhile(visitor, rig, change):
    rule = rig.rule()
    form = editing(visitor, rule)
    changed = rig.on(rule, "PATCH", body=change)

    reply = form.post("save")

    assert "changed after you opened" in reply.json()["message"]
    assert rig.on(rule) == changed


def test_headers_stay_with_their_address(visitor, rig):
    rig.run()
    form = editing(visitor, rig.rule(model_headers={"X-Token": "hunter2"}, is_enabled=False))
    moved = {"judge.base_url": f"{rig.jev.url}/v1"}

    form.read("test", {"judge.timeout_seconds": "9"})
    form.read("test", moved)

    assert [request.headers.get("x-token") for request in rig.jev.requests] == ["hunter2", None]
    assert "Saving drops them" in form.read("judge", moved)


def test_questions_too_many_for_rows_are_edited_as_json(visitor, rig):
    wide = {"type": "choice", "instructions": "?", "options": [f"o{n}" for n in range(255)]}
    form = editing(visitor, rig.rule(questions=dict.fromkeys("abc", wide)))

    assert form.values["questions_as"] == "json"
    assert form.save()["evaluator_version"] == 1


@pytest.mark.parametrize("template", templates.catalogue(), ids=lambda template: template.name)
def test_a_template_is_saved_as_it_was_measured(visitor, rig, template):
    tab = f"/ui/projects/{rig.project['id']}/evaluators"

    rule = Configure(visitor, f"{tab}/new", template=template.name).save()

    measured = template.measurement
    brief = f"got {measured.accuracy:.0%} right" if measured else "Accuracy unmeasured"
    assert brief in text_of(visitor.page(tab))
    assert template.accuracy in text_of(visitor.page(f"{tab}/new", template=template.name))
    assert bool(rule["group_by"]) == template.threads
    assert list(definition(rule)["questions"]) == list(template.definition.questions)
    assert definition(rule)["variable_mapping"] == template.definition.state.variable_mapping


def test_an_existing_evaluator_is_attached_to_a_dataset(visitor, rig):
    first = rig.rule(display_name=MARKUP)
    dataset = rig.server.call("POST", "/datasets", {"name": rig.project["name"]})
    tab = f"/ui/datasets/{dataset['id']}/evaluators"
    assert f"evaluator_id={first['evaluator_id']}" in visitor.page(tab)
    form = Configure(visitor, f"{tab}/new", evaluator_id=first["evaluator_id"])
    assert "No experiment has run" in form.read("state")

    rule = form.save({"sampling_rate": "50"})

    assert (rule["evaluator_id"], rule["dataset_id"]) == (first["evaluator_id"], dataset["id"])
    assert "50% sampled" in text_of(visitor.page(tab))
    assert "also applies to" in editing(visitor, first).html
    assert MARKUP not in form.html + visitor.page(tab) + editing(visitor, first).html
    rig.on(rule, "DELETE")


def test_a_judge_is_described_before_it_is_chosen(form):
    local = form.read("judge", {"judge.name": "local"})
    jev = form.read("judge", {"judge.name": "jev-latest"})
    hosted = form.read("judge", {"judge.name": "semif-qwen3.5-4b"})

    assert "stay on this server" in local
    assert "api.typesafe.ai" in jev
    assert "no zero data retention" in jev
    assert "up to 32 questions, with up to 16 options" in hosted


def test_live_parts_follow_the_form_and_never_ask_the_judge(form, rig):
    older = rig.run(MARKUP, start_time=ago(days=3), metadata={MARKUP: 1})
    rig.run(parent=older, name="search", run_type="tool", start_time=ago(days=3))
    rig.run("Write to someone@example.com", name="newer")
    form.values |= {"state.messages.0.text": "Said: {{input.text}}", "state.mask.email": "on"}
    past = {"backfill": "on", "backfill_from": ago(days=1)}

    assert "Said: Write to [email]" in form.read("state")
    assert f"Said: {MARKUP}" in form.read("state", {"example": "1"})
    assert "children.search.last.output" in form.read("state", {"filter": "name:bot"})
    assert "would be skipped" in form.read("state", {"state.messages.0.text": "{{input.x}}"})
    assert "Not a match" in form.read("state", {"filter": "name:nobody"})
    assert "2 of 3 runs match" in form.read("matches")
    assert "Did you mean 'name'" in form.read("matches", {"filter": "nmae:x"})
    assert "1 run Cost Not priced Time Test to measure" in form.read("backfill", past)
    assert "Cost Free" in form.read("backfill", past | {"judge.name": "local"})
    assert "Cost About $" in form.read("backfill", past | {"judge.usd_per_million_tokens": "2"})
    assert "About 4 s" in form.read("backfill", past | {"speed": "0.25"})
    assert "1 run" in form.read("backfill", past | {"questions.0.key": ""})
    assert rig.jev.requests == []


def test_the_match_count_reads_only_the_latest_runs_but_whole_traces(form, rig):
    roots = [rig.new_run(start_time=ago(days=days)) for days in range(1, EXAMPLES + 3)]
    rig.send(*roots, *(rig.new_run(parent=roots[0]) for _ in range(RECENT_RUNS)))

    assert f"{EXAMPLES} of the {RECENT_RUNS + EXAMPLES:,} runs since" in form.read("matches")
    assert roots[0]["inputs"]["text"] in form.read("state")


def test_the_test_shows_answers_and_advice_and_stores_nothing(form, rig):
    rig.run(inputs={"other": "field"})
    rig.run(MARKUP)
    closed = {"type": "choice", "instructions": "?", "options": ["a", MARKUP]}
    questions = ONE_OF_EACH | {MARKUP: NOUL, "closed": closed}
    form.values |= as_json(json.dumps(questions)) | {"state.messages.0.text": "{{input.text}}"}

    shown = form.read("test")
    assert "a second if it takes 64 calls at once" in shown

    for expected in ("furious", "tokens", "Suggested sampling 100%", 'no "other"', "be skipped"):
        assert expected in shown
    assert "Cost Not priced" in shown
    assert (rig.states, rig.feedback()) == ([MARKUP], [])


def test_after_a_test_a_backfill_costs_what_was_measured(form, rig):
    rig.send(*(rig.new_run("The same words") for _ in range(3)))
    form.values |= {"judge.usd_per_million_tokens": "1000"}
    form.values |= {"backfill": "on", "backfill_from": ago(days=1)}

    tested = form.post("test").text
    measured = controls_in(f'<form id="test">{tested}</form>', "test")

    tokens = int(re.search(r"(\d+) tokens", tested)[1])
    assert f"3 runs Cost About ${3 * tokens / 1000:.2f}" in form.read("backfill", measured)


def test_a_reviewer_only_reads(server, rig):
    rule, reviewer = rig.rule(), Visitor(server).sign_in_as("reviewer")
    page = f"/ui/rules/{rule['id']}"
    parts = ("save", "test", "state", "matches", "judge", "backfill", "questions")
    actions = ("pause", "resume", "delete", "retry", "backfills", "backfills/estimate")

    assert "/edit" not in reviewer.page(page)
    assert "/new" not in reviewer.page(f"/ui/projects/{rig.project['id']}/evaluators")
    replies = [
        reviewer.get(f"{page}/edit"),
        *(reviewer.post(f"/ui/configure/{part}?rule_id={rule['id']}") for part in parts),
        *(reviewer.post(f"{page}/{action}") for action in (*actions, "backfills/1/cancel")),
    ]
    assert {reply.status_code for reply in replies} == {403}
