"""What students have done and saved, and how their audits stand."""

from collections.abc import Collection
from dataclasses import asdict, fields
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.learning import Tally
from tracejudge.store import bulk
from tracejudge.store.schema.learning import audits, students

_TALLIED = tuple(field.name for field in fields(Tally))


class AuditState(NamedTuple):
    basis: str
    test: str
    """The sequential test's numbers, as JSON."""
    stepped_back_at: clock.Micros | None


def add(connection: Connection, evaluator_pk: int, tally: Tally) -> bool:
    """Returns whether this made a refit due. Other transactions now wait to touch this student."""
    insert = bulk.upsert(connection, students).values(
        evaluator_pk=evaluator_pk, since=clock.now(), refit_at=0, **asdict(tally)
    )
    sums = {name: students.c[name] + insert.excluded[name] for name in _TALLIED}
    upsert = insert.on_conflict_do_update(index_elements=["evaluator_pk"], set_=sums)
    calls, refit_at = connection.execute(
        upsert.returning(*students.c["judge_calls", "refit_at"])
    ).one()
    return bool(calls - tally.judge_calls < refit_at <= calls)


def is_refit_due(connection: Connection, evaluator_pk: int) -> bool:
    own = students.c.evaluator_pk == evaluator_pk
    is_early = students.c.judge_calls < students.c.refit_at
    return not connection.scalar(sa.select(sa.exists().where(own, is_early)))


def refit_after(connection: Connection, evaluator_pk: int, judge_calls: int) -> None:
    add(connection, evaluator_pk, Tally())
    own = students.update().where(students.c.evaluator_pk == evaluator_pk)
    connection.execute(own.values(refit_at=students.c.judge_calls + judge_calls))


def tally(connection: Connection, evaluator_pk: int) -> tuple[Tally, clock.Micros | None]:
    """With the moment that the count began."""
    query = sa.select(students.c.since, *students.c[_TALLIED])
    row = connection.execute(query.where(students.c.evaluator_pk == evaluator_pk)).first()
    return (Tally(*row[1:]), row.since) if row else (Tally(), None)


def audit_states(
    connection: Connection, evaluator_pk: int, bases: Collection[tuple[str, str]]
) -> dict[str, AuditState]:
    """By key. `bases` pairs each key with its basis: an earlier wording's audit does not count."""
    query = sa.select(audits.c.key, *audits.c[AuditState._fields])
    rows = connection.execute(query.where(audits.c.evaluator_pk == evaluator_pk))
    return {row.key: AuditState(*row[1:]) for row in rows if (row.key, row.basis) in bases}


def save_audit(connection: Connection, evaluator_pk: int, key: str, state: AuditState) -> None:
    insert = bulk.upsert(connection, audits).values(
        evaluator_pk=evaluator_pk, key=key, **state._asdict()
    )
    connection.execute(
        insert.on_conflict_do_update(index_elements=["evaluator_pk", "key"], set_=state._asdict())
    )
