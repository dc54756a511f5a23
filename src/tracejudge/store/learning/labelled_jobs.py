"""Jobs that ask a judge about the labelled examples that it has not answered."""

import uuid
from dataclasses import dataclass
from typing import Literal, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import NotFound
from tracejudge.domain.evaluators import Definition
from tracejudge.store import bulk, timers
from tracejudge.store.schema import evaluators, rules
from tracejudge.store.schema.reports import labelled_jobs as jobs

TIMER = "labelled examples"
COMPARISONS_KEPT = 10

Status: TypeAlias = Literal["running", "done", "stopped", "cancelled"]
"""A job that stopped starts again with the next label. A cancelled one waits for a user."""


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    evaluator_pk: int
    definition: Definition | None
    """The unsaved edit of a comparison, without its headers. Otherwise the current version."""
    sealed_headers: str | None
    status: Status
    reason: str | None
    """Why it is waiting, or has stopped."""
    asked: int
    remaining: int
    cost_usd: float
    started_at: clock.Micros
    progressed_at: clock.Micros
    evaluator_id: str


def _afresh() -> dict[str, object]:
    counts = {"asked": 0, "remaining": 0, "cost_usd": 0.0}
    times = dict.fromkeys(("started_at", "progressed_at"), clock.now())
    return {"status": "running", "reason": None, **counts, **times}


def catch_up(connection: Connection, evaluator_pk: int, *, is_asked_for: bool = False) -> None:
    """Unless a user asks for it, nothing is sent while every rule is paused, or after a cancel."""
    owner = sa.select(evaluators.c.id).where(evaluators.c.pk == evaluator_pk)
    if not is_asked_for:
        owner = owner.where(
            sa.exists().where(rules.c.evaluator_pk == evaluator_pk, rules.c.enabled),
            ~sa.exists().where(jobs.c.id == evaluators.c.id, jobs.c.status == "cancelled"),
        )
    if id := connection.scalar(owner):
        insert = bulk.upsert(connection, jobs).values(id=id, evaluator_pk=evaluator_pk, **_afresh())
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["id"], set_=_afresh(), where=jobs.c.status != "running"
            )
        )
        timers.set_for(connection, TIMER, {id: clock.now()})


def compare(
    connection: Connection, evaluator_pk: int, edit: Definition, sealed_headers: str | None
) -> str:
    """Returns the new job's id. The evaluator's oldest comparisons make room for it."""
    own = sa.select(jobs.c.id).where(
        jobs.c.evaluator_pk == evaluator_pk, jobs.c.definition.is_not(None)
    )
    oldest = own.order_by(jobs.c.started_at.desc()).offset(COMPARISONS_KEPT - 1)
    connection.execute(jobs.delete().where(jobs.c.id.in_(connection.scalars(oldest).all())))
    id, text = str(uuid.uuid4()), edit.with_headers({}).model_dump_json()
    row = {"id": id, "evaluator_pk": evaluator_pk, "definition": text}
    connection.execute(jobs.insert().values(**row, sealed_headers=sealed_headers, **_afresh()))
    timers.set_for(connection, TIMER, {id: clock.now()})
    return id


def note_progress(
    connection: Connection,
    id: str,
    status: Status,
    remaining: int,
    *,
    asked: int = 0,
    cost_usd: float = 0.0,
    reason: str | None = None,
) -> bool:
    """Returns whether the job is still wanted."""
    change = jobs.update().where(jobs.c.id == id)
    if asked:
        totals = {"asked": jobs.c.asked + asked, "cost_usd": jobs.c.cost_usd + cost_usd}
        connection.execute(change.values(**totals, progressed_at=clock.now()))
    change = change.where(jobs.c.status != "cancelled")
    standing = change.values(status=status, remaining=remaining, reason=reason)
    return bool(connection.execute(standing).rowcount)


def cancel(connection: Connection, id: str) -> None:
    running = jobs.update().where(jobs.c.id == id, jobs.c.status == "running")
    connection.execute(running.values(status="cancelled", reason=None))


def find(connection: Connection, id: str) -> Job | None:
    return next(iter(_select(connection, jobs.c.id == id)), None)


def comparisons(connection: Connection, evaluator_pk: int) -> list[Job]:
    """Newest first."""
    return _select(connection, jobs.c.evaluator_pk == evaluator_pk, jobs.c.definition.is_not(None))


def comparison(connection: Connection, evaluator_pk: int, id: str) -> Job:
    if (job := find(connection, id)) and job.evaluator_pk == evaluator_pk and job.definition:
        return job
    raise NotFound(f"There is no such comparison. The latest {COMPARISONS_KEPT} are kept.")


def _select(connection: Connection, *where: sa.ColumnElement[bool]) -> list[Job]:
    query = sa.select(jobs, evaluators.c.id).join(evaluators).where(*where)
    return [
        Job(id, pk, text and Definition.model_validate_json(text), *rest)
        for id, pk, text, *rest in connection.execute(query.order_by(jobs.c.started_at.desc()))
    ]
