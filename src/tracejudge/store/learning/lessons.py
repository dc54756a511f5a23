"""What a judge has said of the states in an evaluator's log, for a student to learn from."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from heapq import merge
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import jsontext
from tracejudge.domain.clock import Micros
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.schema import evaluations, feedback, rules, runs

_PAGE = 250


class Lesson(NamedTuple):
    pk: int
    state: str
    thread: str
    version_pk: int
    judged_at: Micros
    said: dict[str, JsonObject]
    """Each feedback's metadata, by key."""


def newest_first(
    connection: Connection, evaluator_pk: int, version_pks: Collection[int]
) -> Iterator[Lesson]:
    """The evaluations for which the judge was called. They are read as they are wanted."""
    rule_pks = connection.scalars(sa.select(rules.c.pk).where(rules.c.evaluator_pk == evaluator_pk))
    walks = [
        _walk(connection, rule_pk, status, version_pks)
        for rule_pk in rule_pks.all()
        for status in ("done", "partial", "queued")
    ]
    for page in bulk.chunks(merge(*walks, key=lambda row: -row.pk), _PAGE):
        said = _feedback_of(connection, page)
        for row in page:
            thread = row.subject if row.revision else row.thread_id
            yield Lesson(
                row.pk,
                row.state,
                thread or row.trace_id,
                row.version_pk,
                row.finished_at or row.queued_at,
                said[row.pk, row.version_pk],
            )


def _walk(
    connection: Connection, rule_pk: int, status: str, version_pks: Collection[int]
) -> Iterator[AnyRow]:
    names = "pk", "subject", "revision", "project_pk", "trace_id", "version_pk", "state"
    query = (
        sa.select(*evaluations.c[*names, "queued_at", "finished_at"], runs.c.thread_id)
        .outerjoin_from(evaluations, runs, runs.c.id == evaluations.c.subject)
        .where(evaluations.c.rule_pk == rule_pk, evaluations.c.status == status)
        .where(evaluations.c.version_pk.in_(version_pks))
        .where(evaluations.c.state.is_not(None), evaluations.c.duration.is_not(None))
        .order_by(evaluations.c.pk.desc())
        .limit(_PAGE)
    )
    page = connection.execute(query).all()
    while page:
        yield from page
        page = connection.execute(query.where(evaluations.c.pk < page[-1].pk)).all()


def _feedback_of(
    connection: Connection, page: Sequence[AnyRow]
) -> defaultdict[tuple[int, int], dict[str, JsonObject]]:
    """By evaluation and version. Feedback is indexed by what it is about."""
    on_runs = feedback.c.run_id.in_({row.subject for row in page if not row.revision})
    on_threads = sa.and_(
        feedback.c.project_pk.in_({row.project_pk for row in page}),
        feedback.c.thread_id.in_({row.subject for row in page if row.revision}),
    )
    query = sa.select(*feedback.c["evaluation_pk", "version_pk", "key", "source"]).where(
        feedback.c.evaluation_pk.in_([row.pk for row in page])
    )
    found: defaultdict[tuple[int, int], dict[str, JsonObject]] = defaultdict(dict)
    for about in (on_runs, on_threads):
        for pk, version_pk, key, source in connection.execute(query.where(about)):
            found[pk, version_pk][key] = jsontext.loads(source)["metadata"]
    return found
