"""How much the database is made to do, which must not grow with what it has no use for."""

import uuid

import pytest
import sqlalchemy as sa

from tests.store.test_queue import QUESTION, add_work, new_rule
from tracejudge.domain.automations import Actions
from tracejudge.domain.batches import Batch
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.labels import Author
from tracejudge.domain.review import NewItem, QueueDefinition
from tracejudge.domain.rules import Policy
from tracejudge.domain.runs import RunWrite
from tracejudge.domain.state import StateTemplate, paths_in
from tracejudge.review import answering
from tracejudge.rules import editing, explanations
from tracejudge.rules.automations import editing as automations
from tracejudge.rules.automations import targets
from tracejudge.rules.places import Place
from tracejudge.store import leases, schema
from tracejudge.store.charts import counting
from tracejudge.store.charts.blocks import Block
from tracejudge.store.datasets import experiments
from tracejudge.store.judging import evaluators, queue, results, subjects
from tracejudge.store.review import review_items, review_queues, reviews
from tracejudge.store.tracing import feedback, projects
from tracejudge.store.tracing.ingest import store_batch

STEPS = 6


def add_agent_trace(connection, *, silent=()):
    """A hollow root. The model calls of the `silent` steps have no content either."""
    project, root = projects.create(connection, str(uuid.uuid4())), str(uuid.uuid4())
    common = {"posted": True, "project_id": project.id, "trace_id": root, "end_time": 100}
    runs = [RunWrite(id=root, start_time=1, **common)]
    for step in range(STEPS):
        for kind in ("llm", "tool"):
            said = {"inputs": {"input": f"{kind} {step}?"}, "outputs": {"output": f"{kind} {step}"}}
            fields = common | ({} if kind == "llm" and step in silent else said)
            own = {"id": str(uuid.uuid4()), "start_time": 2 + step, "name": kind, "run_type": kind}
            runs.append(RunWrite(parent_id=root, **own, **fields))
    store_batch(connection, Batch(runs))
    return project.pk, root


async def load(database, template, *, silent=(), **options):
    project_pk, root = await database.write(add_agent_trace, silent=silent)
    found = await database.read(
        subjects.load, template, project_pk, [root], of_threads=False, **options
    )
    return found[root].subject


def read_of(subject):
    outputs = (run.payload.outputs for run in subject.descendants)
    return {each["output"] for each in outputs if each}


@pytest.mark.parametrize(
    ("text", "state", "read"),
    [
        ("{{input.input}} {{output.output}}", "llm 0? llm 5", []),
        ("{{children.tool.length}}", "6", []),
        ("{{children.tool.last.output.output}}", "tool 5", ["tool 5"]),
        ("{{children.llm.1.output.output}}", "llm 1", ["llm 1"]),
        ("{{children.tool.-2.output.output}}", "tool 4", ["tool 4", "tool 5"]),
        (
            "{{#children.tool}}{{output.output}};{{/children.tool}}",
            "".join(f"tool {step};" for step in range(STEPS)),
            [f"tool {step}" for step in range(STEPS)],
        ),
    ],
)
async def test_a_state_loads_only_the_payloads_that_it_reads(database, text, state, read):
    template = StateTemplate(prompt=[("human", text)])
    subject = await load(database, template)

    assert template.render(subject) == state
    assert len(subject.descendants) == 2 * STEPS
    assert read_of(subject) == {"llm 0", "llm 5", *read}


async def test_a_hollow_root_passes_over_calls_with_no_content(database):
    subject = await load(database, StateTemplate(), silent=(0, 4, 5))

    assert StateTemplate().render(subject) == "User: llm 1?\nAssistant: llm 3"
    assert read_of(subject) == {"llm 1", "llm 3"}


async def test_browsing_loads_the_last_child_of_each_name(database):
    subject = await load(database, StateTemplate(), to_browse=True)

    assert ("children.tool.last.output.output", "tool 5") in paths_in(subject)
    assert read_of(subject) == {"llm 0", "llm 5", "tool 5"}


on_sqlite = pytest.mark.parametrize("database_url", [None], ids=["sqlite"])
"""Its plans are fixed, and its steps can be counted."""


def statements_of(connection, action):
    seen = []

    def note(_connection, _cursor, sql, values, _context, is_many):
        seen.append((sql, values[0] if is_many else values))

    sa.event.listen(connection, "before_cursor_execute", note)
    action()
    sa.event.remove(connection, "before_cursor_execute", note)
    return seen


def new_queue(connection, rule, run_ids):
    made = review_queues.create(connection, QueueDefinition(name=str(uuid.uuid4())))
    review_items.add(connection, made.id, [NewItem(rule.project_pk, id) for id in run_ids])
    return made


PLANS = {
    "a project's feedback": (
        lambda c, rule: feedback.search(c, project_ids=[rule.project_id], limit=100),
        "SEARCH feedback USING INDEX feedback_by_project (project_pk=?)",
    ),
    "a rare key's feedback": (
        lambda c, _: feedback.search(c, keys=["thumbs"], limit=100),
        "SEARCH feedback USING COVERING INDEX feedback_by_key (project_pk=? AND key=?)",
    ),
    "a block of its charts": (
        lambda c, rule: counting.recount(c, Block(rule.project_pk, "feedback", 0)),
        "SEARCH feedback USING INDEX feedback_by_project (project_pk=? AND pk>? AND pk<?)",
    ),
    "a new idle time": (
        lambda c, rule: queue.reconsider_idle(c, schema.rules.c.project_pk == rule.project_pk),
        "SEARCH evaluations USING INDEX evaluations_pending (rule_pk=? AND priority=? AND due_at>",
    ),
    "ended leases": (
        lambda c, _: leases.any_ended(c, schema.timers),
        "SEARCH timers USING INDEX timers_held",
    ),
    "experiments side by side": (
        lambda c, rule: experiments.side_by_side(c, "d", [projects.get(c, rule.project_id)]),
        "SEARCH examples USING INDEX examples_by_dataset",
    ),
    "adding to a queue": (
        lambda c, rule: new_queue(c, rule, add_work(c, rule, 2)),
        "SEARCH review_items USING INDEX sqlite_autoindex_review_items_2 (subject=?)",
    ),
    "a queue's reviewers": (
        lambda c, _: reviews.tallies(c, 1),
        "SEARCH review_marks USING INDEX sqlite_autoindex_review_marks_1 (item_pk=?)",
    ),
    "the next item": (
        lambda c, rule: reviews.reserve_next(c, new_queue(c, rule, add_work(c, rule, 1)), "h", "r"),
        "SEARCH review_items USING INDEX review_items_held (holder=?)",
    ),
}


@on_sqlite
@pytest.mark.parametrize(("action", "wanted"), PLANS.values(), ids=PLANS)
async def test_it_reads_its_own_rows_and_not_a_whole_table(database, action, wanted):
    def plans(connection):
        rule = new_rule(connection)
        return [
            step.detail
            for sql, values in statements_of(connection, lambda: action(connection, rule))
            for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values)
        ]

    found = await database.write(plans)
    assert [step for step in found if step.startswith(wanted)], found
    assert "SEARCH review_items USING INDEX review_items_in_order (queue_pk=?)" not in found


def asking(connection, rule, count):
    """One more evaluator on the rule's project."""
    definition = Definition(questions={f"q{number}": QUESTION for number in range(count)})
    evaluator = evaluators.create(connection, "e", definition, None)
    place = Place(rule.project_id)
    return editing.attach(connection, "r", place, evaluator, Policy(), enabled=True)


def explaining(connection, count):
    rule = new_rule(connection)
    (run_id,) = add_work(connection, rule, 1)
    for _ in range(count):
        asking(connection, rule, 1)
    return lambda: explanations.for_run(connection, run_id)


def listing_automations(connection, count):
    rule = new_rule(connection)
    actions, place = (
        Actions(queue_id=new_queue(connection, rule, []).id),
        Place(rule.project_id),
    )
    every = [automations.create(connection, "a", place, Policy(), actions) for _ in range(count)]
    return lambda: targets.of_each(connection, every)


def reviewing(connection, count):
    rule = asking(connection, new_rule(connection), count)
    waiting = new_queue(connection, rule, add_work(connection, rule, 1))
    reviewer = answering.Reviewer(Author(str(uuid.uuid4()), "someone"), str(uuid.uuid4()))
    item = answering.next_item(connection, waiting, reviewer)
    given = [answering.Given(f"q{number}", "true", 0) for number in range(count)]
    return lambda: answering.complete(connection, waiting, item.id, reviewer, given)


@on_sqlite
@pytest.mark.parametrize("prepare", [explaining, listing_automations, reviewing])
async def test_more_rules_or_questions_take_no_more_statements(database, prepare):
    def count(connection, size):
        return len(statements_of(connection, prepare(connection, size)))

    assert await database.write(count, 8) == await database.write(count, 2)


@on_sqlite
async def test_superseding_does_not_compare_each_pair_of_answers(database):
    def steps(connection, count):
        run_id, taken = str(uuid.uuid4()), []
        same = {"key": "k", "kind": "judge", "value_is_json": False, "superseded": False}
        same |= {"run_id": run_id, "revision": 0, "created_at": 1, "modified_at": 1}
        own = ({"id": str(uuid.uuid4()), "evaluator_pk": n, "version_pk": n} for n in range(count))
        connection.execute(schema.feedback.insert(), [same | each for each in own])
        connection.connection.set_progress_handler(lambda: taken.append(1), 10)
        connection.execute(results._SUPERSEDE_ON_RUNS, {"run_ids": [run_id]})
        connection.connection.set_progress_handler(None, 0)
        return len(taken)

    assert await database.write(steps, 200) < 12 * await database.write(steps, 20)
