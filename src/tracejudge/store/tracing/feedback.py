"""Feedback: writing, changing and listing it. It may arrive before its run."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import product
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, Invalid, NotFound
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import as_text, dump_optional, load_optional
from tracejudge.store import bulk, schema, timers
from tracejudge.store.bulk import AnyRow
from tracejudge.store.lists import is_among
from tracejudge.store.schema import feedback, runs
from tracejudge.store.tracing import changes, projects

PLACING_TIMER = "early feedback"
_MOST_SHORTLISTED = 5000
_ANSWERS_STAY = "An evaluator's answer cannot be overwritten. Send a `correction` instead."
_is_early = feedback.c.subject_start.is_(None)

# Most feedback comes one entry at a time, and building a statement costs more than running it.
_ids: sa.BindParameter[list[str]] = sa.bindparam("ids", expanding=True)
_is_chosen = feedback.c.id.in_(_ids)
_EARLY = sa.select(feedback.c.id).where(_is_chosen, _is_early)
_EVALUATIONS = sa.select(feedback.c.evaluation_pk).where(_is_chosen)
_TRACES_OF_RUNS = sa.select(runs.c.id, runs.c.trace_id).where(runs.c.id.in_(_ids))
_PLACE = (
    feedback.update()
    .where(_is_early, feedback.c.run_id == runs.c.id, runs.c.posted)
    .values(project_pk=runs.c.project_pk, trace_id=runs.c.trace_id, subject_start=runs.c.start_time)
)
_PLACE_IN_TRACES = _PLACE.where(is_among(runs.c.trace_id, "trace_ids"))
_PLACE_CHOSEN = _PLACE.where(_is_chosen)
_CHANGED_TRACES = sa.union_all(
    sa.select(runs.c.project_pk, runs.c.trace_id).where(_is_chosen, runs.c.id == feedback.c.run_id),
    sa.select(runs.c.project_pk, sa.func.max(runs.c.trace_id))
    .where(_is_chosen, runs.c.project_pk == feedback.c.project_pk)
    .where(runs.c.thread_id == feedback.c.thread_id)
    .group_by(runs.c.project_pk, runs.c.thread_id),
)


def save(connection: Connection, entries: Sequence[Feedback]) -> None:
    """Sending an id again replaces the entry, unless that is newer, an answer or a label."""
    for chunk in bulk.chunks({entry.id: entry for entry in entries}.values()):
        rows = [
            _content(entry)
            | {"id": entry.id, "key": entry.key, "kind": entry.kind, "superseded": False}
            | {"run_id": entry.run_id, "thread_id": entry.thread_id, "trace_id": entry.trace_id}
            | {"project_pk": _project_pk(connection, entry), "created_at": entry.created_at}
            | {"subject_start": None if entry.run_id else entry.created_at}
            for entry in chunk
        ]
        connection.execute(_upsert(bulk.is_sqlite(connection), tuple(rows[0])), rows)
        ids = [entry.id for entry in chunk]
        place(connection, ids)
        if not bulk.is_sqlite(connection):
            # Its run may be committing at this moment, with neither able to see the other.
            early = connection.scalars(_EARLY, {"ids": ids})
            due = dict.fromkeys(early, clock.now() + clock.SECOND)
            timers.set_for(connection, PLACING_TIMER, due)
        # Where neither the run nor its trace is known yet, the run's id stands for the trace.
        if extended := {e.run_id: e.trace_id or e.run_id for e in chunk if e.extends_retention}:
            extended.update(connection.execute(_TRACES_OF_RUNS, {"ids": list(extended)}).all())
            extend_retention(connection, filter(None, extended.values()))


@cache
def _upsert(is_sqlite: bool, columns: tuple[str, ...]) -> sa.Insert:
    insert = sqlite.insert(feedback) if is_sqlite else postgresql.insert(feedback)
    return insert.on_conflict_do_update(
        index_elements=["id"],
        set_={name: insert.excluded[name] for name in columns if name != "id"},
        where=feedback.c.evaluation_pk.is_(None)
        & (feedback.c.kind != "label")
        & (feedback.c.modified_at <= insert.excluded.modified_at),
    )


def place(connection: Connection, ids: list[str]) -> dict[str, clock.Micros]:
    """Also the timer's job, which never runs again: a later run places its own feedback."""
    connection.execute(_PLACE_CHOSEN, {"ids": ids})
    _note_changes(connection, ids)
    return {}


def check_target(connection: Connection, entry: Feedback) -> None:
    """For feedback sent on its own, whose sender can be told. A batch keeps what it is given."""
    if not entry.run_id:
        if not entry.project_id:
            raise Invalid("Feedback needs a `run_id`, or the `session_id` of a project.")
        projects.get(connection, entry.project_id)
    if _is_answer(connection, entry.id):
        raise Conflict(_ANSWERS_STAY)


def _is_answer(connection: Connection, id: str) -> bool:
    return bool(connection.scalar(_EVALUATIONS, {"ids": [id]}))


def extend_retention(connection: Connection, trace_ids: Iterable[str]) -> None:
    rows = [(trace_id,) for trace_id in sorted(set(trace_ids))]
    bulk.insert_rows(connection, schema.extended_traces, ("trace_id",), rows, skip_existing=True)


def place_in_traces(connection: Connection, trace_ids: Collection[str]) -> None:
    """Give feedback its run's project, trace and start time, once the run is there."""
    connection.execute(_PLACE_IN_TRACES, {"trace_ids": trace_ids})


def update(connection: Connection, /, id: str, **fields: Any) -> Feedback:
    before = get(connection, id)
    after = msgspec.structs.replace(before, **fields, modified_at=clock.now())
    if (after.score, after.value) != (before.score, before.value) and _is_answer(connection, id):
        raise Invalid(_ANSWERS_STAY)
    connection.execute(feedback.update().where(feedback.c.id == id).values(_content(after)))
    _note_changes(connection, [id])
    return after


def delete(connection: Connection, id: str) -> None:
    get(connection, id)
    _note_changes(connection, [id])
    connection.execute(feedback.delete().where(feedback.c.id == id))


def get(connection: Connection, id: str) -> Feedback:
    if found := search(connection, ids=[id], include_superseded=True):
        return found[0]
    raise NotFound(f"There is no feedback with the id {id}.")


def search(
    connection: Connection,
    *,
    ids: Collection[str] = (),
    run_ids: Collection[str] = (),
    thread_ids: Collection[str] = (),
    project_ids: Collection[str] = (),
    keys: Collection[str] = (),
    source_types: Collection[str] = (),
    min_created: clock.Micros | None = None,
    max_created: clock.Micros | None = None,
    include_superseded: bool = False,
    limit: int | None = None,
    offset: int = 0,
    newest_first: bool = False,
) -> list[Feedback]:
    project = schema.projects
    query = (
        sa.select(feedback, project.c.id.label("project_id"))
        .outerjoin(project, project.c.pk == feedback.c.project_pk)
        .order_by(feedback.c.pk.desc() if newest_first else feedback.c.pk)
        .limit(limit)
        .offset(offset)
    )
    for column, wanted in (
        (feedback.c.id, ids),
        (feedback.c.run_id, run_ids),
        (feedback.c.thread_id, thread_ids),
        (project.c.id, project_ids),
        (feedback.c.key, keys),
    ):
        if wanted:
            query = query.where(column.in_(wanted))
    if keys and not (ids or run_ids or thread_ids):
        query = query.where(_shortlist(connection, keys, project_ids))
    if source_types:
        starts = [f'{{"type":{dump_optional(source_type)}' for source_type in source_types]
        is_from = [feedback.c.source.startswith(start, autoescape=True) for start in starts]
        unsaid = [feedback.c.source.is_(None)] if "api" in source_types else []
        query = query.where(sa.or_(*is_from, *unsaid))
    if min_created or max_created:
        query = query.where(
            feedback.c.created_at.between(min_created or 0, max_created or clock.LATEST)
        )
    if not include_superseded:
        query = query.where(~feedback.c.superseded)
    return [_from_row(row) for row in connection.execute(query).all()]


def _shortlist(
    connection: Connection, keys: Collection[str], project_ids: Collection[str]
) -> sa.ColumnElement[bool]:
    """Reading in order soon fills a page with a common key, but reads all for a rare one."""
    pks: list[int] = []
    project = schema.projects.c
    owners = sa.select(project.pk).where(project.id.in_(project_ids) if project_ids else sa.true())
    places = [feedback.c.project_pk.in_(owners), feedback.c.project_pk.is_(None)]
    for place, key in product(places, keys):
        # The order is the index's. Without it, PostgreSQL may scan in the hope of early matches.
        query = sa.select(feedback.c.pk).where(place, feedback.c.key == key)
        query = query.order_by(*feedback.c["project_pk", "key", "subject_start"])
        pks += connection.scalars(query.limit(_MOST_SHORTLISTED + 1))
        if len(pks) > _MOST_SHORTLISTED:
            return sa.true()
    return feedback.c.pk.in_(pks)


def _content(entry: Feedback) -> dict[str, Any]:
    # The type comes first, which lets `search` find it without parsing.
    source = entry.source and {"type": entry.source.get("type")} | entry.source
    return {
        "score": entry.score,
        "value": None if entry.value is None else as_text(entry.value),
        "value_is_json": not isinstance(entry.value, str | None),
        "comment": entry.comment,
        "correction": dump_optional(entry.correction),
        "source": dump_optional(source),
        "extra": dump_optional(entry.extra),
        "modified_at": entry.modified_at,
    }


def _from_row(row: AnyRow) -> Feedback:
    return Feedback(
        id=row.id,
        key=row.key,
        kind=row.kind,
        score=row.score,
        value=load_optional(row.value) if row.value_is_json else row.value,
        comment=row.comment,
        correction=load_optional(row.correction),
        source=load_optional(row.source),
        extra=load_optional(row.extra),
        run_id=row.run_id,
        trace_id=row.trace_id,
        thread_id=row.thread_id,
        revision=row.revision or None,
        project_id=row.project_id,
        created_at=row.created_at,
        modified_at=row.modified_at,
        superseded=row.superseded,
    )


def _project_pk(connection: Connection, entry: Feedback) -> int | None:
    """Feedback on a run takes the run's project; other feedback has to name one."""
    if entry.run_id or not entry.project_id:
        return None
    return projects.pk_for_runs(connection, entry.project_id, None)


def _note_changes(connection: Connection, ids: list[str]) -> None:
    traces = connection.execute(_CHANGED_TRACES, {"ids": ids}).all()
    changes.append(connection, map(tuple, traces), is_feedback=True)
