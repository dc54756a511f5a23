"""Destinations, queues, automations, alerts and learning settings, through a file."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from tracejudge.deliveries.editing import address_of
from tracejudge.manifests import exporting, loading
from tracejudge.store.alerts import alerts
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import evaluators, rules
from tracejudge.store.review import review_queues
from tracejudge.store.tracing import projects

WHOLE = Path(__file__).with_name("whole.yaml").read_text()
SECRETS = {"HOOK": "http://127.0.0.1:9/path-s3cret", "TOKEN": "t-s3cret", "ROUTING": "r-s3cret"}
ADMIN = {"variables": SECRETS, "is_admin": True}
NOTHING = "{destinations: [], queues: [], evaluators: {}, rules: [], automations: [], alerts: []}"

on_sqlite = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
async def whole(site):
    await site.apply(WHOLE, **ADMIN)
    return site


async def ids_of(site, query):
    return {each.name: each.id for each in await site.read(query)}


async def test_a_whole_set_up_is_applied_once_exported_and_pruned(site):
    planned = await site.report(WHOLE, dry_run=True, **ADMIN)
    assert await site.read(projects.search) == await site.read(destinations.search) == []
    assert (await site.report(WHOLE, **ADMIN)).changes == planned.changes
    assert [change.kind for change in planned.changes] == [
        *("project", "dataset", "destination", "destination", "destination", "queue", "queue"),
        *("evaluator", "evaluator", "rule", "automation", "alert", "alert"),
    ]

    to, queues = await ids_of(site, destinations.search), await ids_of(site, review_queues.every)
    (automation,) = await site.read(rules.automations)
    assert automation.actions.destination_ids == (to["leaks"],)
    assert (automation.actions.queue_id, automation.actions.include_text) == (
        queues["leaks"],
        False,
    )
    billing, health = (alert.definition for alert in await site.read(alerts.search))
    assert (billing.aggregation, billing.destinations) == ("pct", (to["on call"], to["team"]))
    assert (health.rule_id, health.enabled) == ((await site.rules())[0].id, False)
    support, second = await site.read(evaluators.all_current)
    assert support.definition.escalation.queue_id == queues["doubtful"]
    assert support.definition.student.target == 0.95
    assert site.workspace.definition_of(second).second_judge.headers == {"X-Key": "t-s3cret"}

    assert await site.apply(WHOLE.replace("pagerduty", "PagerDuty"), **ADMIN) == []

    exported = await site.export()
    assert "s3cret" not in exported + repr(planned)
    assert await site.apply(WHOLE, **ADMIN) == await site.apply(exported, prune=True) == []
    for text in (exported, WHOLE):
        jsonschema.validate(
            yaml.safe_load(text.replace("2027-01-01", '"2027-01-01"')), loading.json_schema()
        )

    assert len(await site.apply(NOTHING, prune=True, is_admin=True)) == 11
    assert await site.export() == "evaluators: {}\n\nrules: []\n"
    asked = "\n".join(await site.problems(exported, is_admin=True))
    assert "--env LEAKS_URL" in asked
    variables = dict.fromkeys(("LEAKS_URL", "ON_CALL_URL"), SECRETS["HOOK"])
    keys = ("LEAKS_AUTHORIZATION", "ON_CALL_ROUTING_KEY", "SECOND_LOOK_ESCALATION_X_KEY")
    await site.apply(exported, variables | dict.fromkeys(keys, "k"), is_admin=True)
    assert await site.export() == exported


@on_sqlite
async def test_pruning_spares_other_sections_and_what_they_use(whole):
    emptied = "{evaluators: {}, rules: [], queues: [], destinations: []}"
    assert await whole.apply(emptied, prune=True, is_admin=True) == [
        "delete queue doubtful",
        "delete rule support",
        "delete evaluator support",
    ]


@on_sqlite
async def test_a_file_that_is_silent_on_learning_keeps_it(whole):
    silent = WHOLE.replace("    student: true\n    escalation: {below: 0.4, queue: doubtful}\n", "")
    assert await whole.apply(silent, **ADMIN) == []
    off = WHOLE.replace("student: true", "student: no").replace(
        "{below: 0.4, queue: doubtful}", "off"
    )
    (change,) = (await whole.report(off, **ADMIN)).changes
    assert [line for line in change.diff if line[0] != " "] == [
        *("- student: true", "- escalation:", "-   below: 0.4", "-   queue: doubtful")
    ]


@on_sqlite
async def test_an_id_renames_and_those_that_refer_to_it_follow(whole):
    id = (await ids_of(whole, destinations.search))["team"]
    renamed = WHOLE.replace("- name: team", f"- name: crew\n    id: {id}").replace("team]", "crew]")
    assert await whole.apply(renamed, prune=True, **ADMIN) == ["update destination crew"]


@on_sqlite
async def test_only_an_admin_changes_destinations(whole):
    exported = await whole.export()
    assert await whole.apply(exported.replace("threshold: 20", "threshold: 30")) == [
        "update alert Billing"
    ]
    for text in (exported.replace("lead@", "other@"), "destinations: [{name: n, url: 'http://h'}]"):
        assert "Only an admin" in (await whole.problems(text))[0]
    assert "Only an admin" in (await whole.problems(NOTHING, prune=True))[0]
    right_guess = exported.replace("${LEAKS_URL}", SECRETS["HOOK"])
    assert "Only an admin" in (await whole.problems(right_guess, dry_run=True))[0]
    assert "destinations" not in await whole.read(
        exporting.export, whole.workspace, is_editor=False
    )


@on_sqlite
async def test_secrets_do_not_follow_a_destination_to_another_url(whole):
    moved = {"variables": {"HOOK": "http://127.0.0.1:10/"}, "is_admin": True}
    assert "--env TOKEN" in (await whole.problems(WHOLE, **moved))[0]
    bare = "destinations: [{name: leaks, url: '${HOOK}'}]"
    assert "give the headers again" in (await whole.problems(bare, **moved))[0]
    paging = WHOLE.replace(":9/v2", ":10/v2")
    assert "--env ROUTING" in (await whole.problems(paging, is_admin=True))[0]

    (change,) = (await whole.report(bare.replace("}]", ", headers: {}}]"), **moved)).changes
    assert "+ url: http://127.0.0.1:10/(hidden, changed)" in change.diff
    address = address_of(whole.workspace.vault, (await whole.read(destinations.search))[0])
    assert (address.url, address.headers) == ("http://127.0.0.1:10/", {})


@on_sqlite
async def test_mistakes_are_placed_and_change_nothing_in_a_dry_run_or_not(site):
    for old, new, expected in (
        (
            "[on call, team]",
            "[on cal]",
            "Line 69, column 20: There is no destination named 'on cal'.",
        ),
        ("queue: doubtful", "queue: doubt", "There is no queue named 'doubt'. Did you mean"),
        ("evaluator: second-look", "evaluator: nobody", "There is no evaluator named 'nobody'."),
        ("webhooks: leaks", "webhooks: team", "The destination 'team' is not a webhook."),
        ("webhooks: leaks", "webhook: leaks", "Did you mean 'webhooks'?"),
        ("value: billing", "value: biling", "Line 61, column 5: 'topic' has no option 'biling'."),
        ("rule: support", "rule: suport", "no rule named 'suport'. Did you mean 'support'?"),
        ("lead@example.com", "lead", "'lead' is not an email address"),
        ("name: Judge down", "name: Billing", "An entry above has the same name or id."),
        ("below: 0.4", "blow: 0.4", "Did you mean 'below'?"),
        ("student: true", "student: {tagret: 0.9}", "Did you mean 'target'?"),
        ("student: true", "student: maybe", "true or false"),
    ):
        for dry_run in (True, False):
            problems = await site.problems(WHOLE.replace(old, new), dry_run=dry_run, **ADMIN)
            assert expected in "\n".join(problems)
    assert await site.read(projects.search) == await site.read(destinations.search) == []


@on_sqlite
async def test_a_variable_that_would_be_taken_for_text_is_refused(whole):
    header = "destinations: [{name: leaks, headers: {Authorization: 'Bearer %s'}}]"
    for typed in ("$TOKEN", "${{ TOKEN }}", "${{ secrets.TOKEN }}", "${TOKEN:-none}", "$(TOKEN)"):
        (problem,) = await whole.problems(header % typed, **ADMIN)
        assert problem.endswith("TOKEN would not be filled in here. Write it as ${TOKEN}.")
    in_a_name = "rules: [{evaluator: support, project: '${HOOK}'}]"
    assert "filled only in headers" in (await whole.problems(in_a_name, **ADMIN))[0]
    assert await whole.apply(header % "pa$word", **ADMIN) == ["update destination leaks"]


@on_sqlite
async def test_a_new_entry_may_take_a_renamed_ones_name_but_not_its_id(whole):
    id = (await ids_of(whole, review_queues.every))["leaks"]
    twice = f"queues: [{{name: a, id: {id}}}, {{name: b, id: {id}}}]"
    assert "the same name or id" in (await whole.problems(twice))[0]

    await whole.apply(f"queues: [{{name: leaks}}, {{name: old, id: {id}}}]")
    ids = await ids_of(whole, review_queues.every)
    assert ids["old"] == id != ids["leaks"]


@on_sqlite
async def test_a_dry_run_tells_what_a_change_does_to_things_outside_the_file(whole):
    edit = "evaluators: {second-look: {state: '{{%s}}', questions: {harmful: Harm?}}}"
    (problem,) = await whole.problems(edit % "referenceOutput", dry_run=True)
    assert problem.startswith("Line 1, column 35: For the rule 'Leaks'")
    (change,) = (await whole.report(edit % "input", dry_run=True)).changes
    assert "It also applies to the automation 'Leaks', which is not in the file." in change.notes
    (change,) = (await whole.report("rules: []", prune=True, dry_run=True)).changes
    assert "The alert 'Judge down' watches it, and is not in the file." in change.notes
