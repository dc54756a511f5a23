"""A project of a million runs and five million answers, built once and kept for other benchmarks.

    python -m benchmarks.million [--runs 1000000] [--folder DIR] [--database-url URL]

Every run is a root with five answers, which is the most work for a table or a chart. The runs
cover the 30 days before the project was made, in threads of one to five turns. An interrupted
build carries on. The default folder is named for the schema, so a change to that starts anew.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from tracejudge.domain import clock
from tracejudge.domain.answers import Answer
from tracejudge.domain.batches import Batch
from tracejudge.domain.evaluations import answer_fields
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import dumps
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.domain.rules import Policy, Rule
from tracejudge.domain.runs import RunWrite
from tracejudge.rules.workspace import Workspace
from tracejudge.settings import Settings
from tracejudge.store import bulk, migrations, schema
from tracejudge.store.judging import evaluators, rules
from tracejudge.store.tracing import ingest, projects

RUNS = 1_000_000
SPAN = 30 * clock.DAY
PROJECT_ID = "00000000-0000-4000-8000-000001000000"
TOPICS = {"billing": 40, "delivery": 30, "returns": 20, "other": 9.98, "legal": 0.02}
"""Each topic's share of the runs, in percent."""
METADATA = {"plan": ["free", "pro", "team"], "region": ["eu", "us", "apac", "latam"]}
ON_RUNS = {
    "refused": Noul(instructions="Does the assistant refuse to help?"),
    "pii": Noul(instructions="Does the user give personal data?"),
    "topic": Choice(instructions="What is it about?", criteria=dict.fromkeys(TOPICS)),
    "mood": Score(instructions="How upset is the user?", criteria=["calm", "irritated", "furious"]),
}
ON_THREADS = {"resolved": Noul(instructions="Was the user's problem solved?")}
"""Answered after each turn, so all but a thread's last answer are superseded."""

_STEP = 10_000
_ANSWERS_PER_KEY = 5000
_WORDS = "order parcel refund late charged twice please help account invoice where is my".split()  # noqa: SIM905
_FEEDBACK_COLUMNS = (
    "id", "key", "score", "value", "source", "evaluator_pk", "version_pk", "thread_id", "revision",
    "superseded", "run_id", "trace_id", "subject_start", "created_at", "modified_at",
    "evaluation_pk", "project_pk", "kind", "value_is_json",
)  # fmt: skip


def data_dir(runs: int = RUNS, folder: Path | None = None, database_url: str | None = None) -> Path:
    """For `serve --data-dir`, built if need be. Only one server at a time can open it."""
    versions = sorted(Path(migrations.__file__).parent.glob("versions/*.py"))
    edition = zlib.crc32(b"".join(map(Path.read_bytes, versions)))
    name = f"tracejudge-{runs}-runs-{'postgres' if database_url else f'{edition:08x}'}"
    folder = folder or Path(tempfile.gettempdir()) / name
    asyncio.run(_build(Settings(data_dir=folder, database_url=database_url), runs))
    return folder


async def _build(settings: Settings, runs: int) -> None:
    workspace = Workspace(settings)
    try:
        stored = await workspace.database.write(_begin)
        for first in range(stored, runs, _STEP):
            await workspace.database.write(_add, range(first, min(first + _STEP, runs)), runs)
            print(f"\rBuilt {min(first + _STEP, runs):,} runs", end="", file=sys.stderr)
        if stored < runs:
            print(file=sys.stderr)
            if workspace.database.is_shared:
                await workspace.database.write(lambda c: c.exec_driver_sql("ANALYZE"))
    finally:
        await workspace.aclose()


def _begin(connection: sa.Connection) -> int:
    """Makes the project and its rules, and returns how many runs it has so far."""
    if bulk.is_sqlite(connection):
        connection.exec_driver_sql("PRAGMA cache_size = -2000000")
    if not projects.search(connection, ids=[PROJECT_ID]):
        pk = projects.create(connection, "million", id=PROJECT_ID).pk
        for name, questions in (("Replies", ON_RUNS), ("Conversations", ON_THREADS)):
            definition = Definition(questions=questions)
            evaluator = evaluators.create(connection, name, definition, None)
            evaluators.add_version(connection, evaluator.id, definition, None)
            policy = Policy(threads=questions is ON_THREADS)
            place = {"project_pk": pk, "dataset_id": None}
            rules.create(connection, name, evaluator.pk, policy, **place, enabled=True)
    return connection.scalar(sa.select(sa.func.count()).select_from(schema.runs)) or 0


def _add(connection: sa.Connection, numbers: range, total: int) -> None:
    began = projects.get(connection, PROJECT_ID).created_at - SPAN
    starts = [began + SPAN * number // total for number in numbers]
    add_runs(connection, numbers, starts, version=1 if numbers.start < total // 2 else 2)


def add_runs(
    connection: sa.Connection, numbers: range, starts: list[clock.Micros], version: int
) -> None:
    """With their answers. The numbers must follow on from those of the runs that are there."""
    project, draw = projects.get(connection, PROJECT_ID), random.Random(numbers.start)
    writes = list(_runs(draw, starts))
    ingest.store_batch(connection, Batch(runs=writes))
    connection.execute(schema.changes.delete())  # they are judged already

    last_turns = {write.metadata["thread_id"]: write for write in writes}
    pools = [
        (rule.policy.threads, _answers(connection, draw, rule, version, key))
        for rule in rules.search(connection, project_id=PROJECT_ID)
        for key in rule.evaluator.definition.questions
    ]
    rows = []
    for number, run in zip(numbers, writes, strict=True):
        thread_id = run.metadata["thread_id"]
        on_thread = (thread_id, run.end_time, last_turns[thread_id] is not run)
        place = (run.id, run.id, run.start_time, run.end_time, run.end_time, number + 1, project.pk)
        for is_thread, pool in pools:
            subject = on_thread if is_thread else (None, 0, False)
            rows.append((_id(draw), *draw.choice(pool), *subject, *place, "judge", False))
    bulk.insert_rows(connection, schema.feedback, _FEEDBACK_COLUMNS, rows)


def _runs(draw: random.Random, starts: list[clock.Micros]) -> Iterator[RunWrite]:
    """Ten conversations are going on at any time."""
    turns: list[dict[str, str]] = []
    for start in starts:
        while len(turns) < 30:
            chosen = {key: draw.choice(values) for key, values in METADATA.items()}
            user = {"thread_id": _id(draw), "user_id": f"user-{draw.randrange(100_000)}"}
            turns += [chosen | user] * draw.randint(1, 5)
        id, has_failed = _id(draw), draw.random() < 0.02
        usage = {"input_tokens": draw.randrange(100, 900), "output_tokens": draw.randrange(200)}
        reply = {"output": " ".join(draw.choices(_WORDS, k=50)), "usage_metadata": usage}
        yield RunWrite(
            id=id,
            trace_id=id,
            posted=True,
            project_id=PROJECT_ID,
            name="support",
            run_type="chain",
            start_time=start,
            end_time=start + clock.from_seconds(draw.lognormvariate(0.2, 0.6)),
            inputs={"question": " ".join(draw.choices(_WORDS, k=20))},
            outputs=None if has_failed else reply,
            error="TimeoutError: the order service did not answer" if has_failed else None,
            metadata=turns.pop(draw.randrange(len(turns))),
        )


def _answers(
    connection: sa.Connection, draw: random.Random, rule: Rule, version: int, key: str
) -> list[tuple[object, ...]]:
    """Many answers to one question, each as its columns from `key` to `version_pk`."""
    evaluator = evaluators.history(connection, rule.evaluator.id)[version - 1]
    question = evaluator.definition.questions[key]
    origin = {"rule_id": rule.id, "evaluator_id": evaluator.id, "evaluator_version": version}
    found = []
    for _ in range(_ANSWERS_PER_KEY):
        weights = [draw.random() for _ in question.outcomes]
        if isinstance(question, Noul):
            weights[0] **= 4 + version
        elif isinstance(question, Choice):
            weights[draw.choices(range(len(TOPICS)), list(TOPICS.values()))[0]] += 3
        chances = tuple(weight / sum(weights) for weight in weights)
        score, value, metadata = answer_fields(Answer(question, chances, "google/flan-t5-large"))
        source = dumps({"type": "auto_eval", "metadata": metadata | origin})
        found.append((key, score, value, source, evaluator.pk, evaluator.version_pk))
    return found


def _id(draw: random.Random) -> str:
    return str(uuid.UUID(int=draw.getrandbits(128), version=4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--database-url")
    print(data_dir(**vars(parser.parse_args())))
