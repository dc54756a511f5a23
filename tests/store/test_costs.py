"""How much a read makes the database do, which must not grow with what it has no use for."""

import uuid

import pytest

from tracejudge.domain.batches import Batch
from tracejudge.domain.runs import RunWrite
from tracejudge.domain.state import StateTemplate, paths_in
from tracejudge.store import projects, subjects
from tracejudge.store.ingest import store_batch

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
