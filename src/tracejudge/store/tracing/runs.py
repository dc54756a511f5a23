"""Reading runs."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import filters
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.jsontext import dumps, load_optional
from tracejudge.domain.rules import Filters
from tracejudge.domain.runs import Attachment, Payload, Run
from tracejudge.store import filter_sql, paging
from tracejudge.store.bulk import AnySelect
from tracejudge.store.schema import attachments, projects, run_payloads, runs

_RUN_FIELDS = [name for name in Run.__struct_fields__ if name != "payload"]
_JSON_FIELDS = [name for name in Payload.__struct_fields__ if name != "error"]


class Position(NamedTuple):
    """A run's place in time order."""

    start_time: Micros
    pk: int

    def __str__(self) -> str:
        return f"{self.start_time}_{self.pk}"

    @classmethod
    def parse(cls, cursor: str) -> "Position":
        parts = cursor.split("_")
        if len(parts) != 2 or not all(part.isdecimal() and len(part) < 19 for part in parts):
            raise Invalid("The cursor is not one that this server gave.")
        return cls(*map(int, parts))


@dataclass(frozen=True, kw_only=True)
class RunQuery:
    project_ids: Collection[str] = ()
    dataset_id: str | None = None
    ids: Collection[str] = ()
    trace_ids: Collection[str] = ()
    example_ids: Collection[str] = ()
    thread_id: str | None = None
    parent_id: str | None = None
    run_type: str | None = None
    is_root: bool | None = None
    has_error: bool | None = None
    text: str | None = None
    min_start: Micros | None = None
    max_start: Micros | None = None
    filters: Filters = field(default_factory=Filters)
    oldest_first: bool = False


def search(
    connection: Connection,
    query: RunQuery,
    limit: int | None,
    after: Position | None = None,
    *,
    with_payload: bool = True,
) -> list[Run]:
    page = sa.select(runs.c.pk).where(*conditions(connection, query))
    page = in_time_order(page, runs, after, oldest_first=query.oldest_first).limit(limit)
    # Payloads are joined to the finished page, not dragged through the sort.
    found = load(connection, runs.c.pk.in_(page.correlate(None)), with_payload=with_payload)
    return found if query.oldest_first else found[::-1]


def conditions(connection: Connection, query: RunQuery) -> list[sa.ColumnElement[bool]]:
    where: list[sa.ColumnElement[bool]] = [runs.c.posted]
    project_pks = None
    if query.project_ids or query.dataset_id:
        wanted: sa.ColumnElement[bool] = projects.c.id.in_(query.project_ids)
        if query.dataset_id:
            wanted |= projects.c.dataset_id == query.dataset_id
        project_pks = connection.scalars(sa.select(projects.c.pk).where(wanted)).all()
        where.append(runs.c.project_pk.in_(project_pks))
    for column, values in (
        (runs.c.id, query.ids),
        (runs.c.trace_id, query.trace_ids),
        (runs.c.example_id, query.example_ids),
    ):
        if values:
            where.append(column.in_(values))
    for column, value in (
        (runs.c.thread_id, query.thread_id),
        (runs.c.parent_id, query.parent_id),
        (runs.c.run_type, query.run_type),
        (runs.c.is_root, query.is_root),
    ):
        if value is not None:
            where.append(column == value)
    if query.parent_id:
        parent = runs.alias("parent")
        trace = sa.select(parent.c.trace_id).where(parent.c.id == query.parent_id)
        where.append(runs.c.trace_id == trace.scalar_subquery())  # which has an index
    if query.has_error is not None:
        where.append((runs.c.status == "error") == query.has_error)
    if query.min_start is not None:
        where.append(runs.c.start_time >= query.min_start)
    if query.max_start is not None:
        where.append(runs.c.start_time <= query.max_start)
    if query.text:
        where.append(filter_sql.matches(filters.parse(f"search({dumps(query.text)})")))
    trees = query.filters.run_trees
    if not project_pks or query.ids or query.trace_ids or query.thread_id or query.parent_id:
        return [*where, filter_sql.matches(*trees)]
    return [*where, filter_sql.matches_in_projects(connection, project_pks, *trees)]


def in_time_order(
    select: AnySelect,
    table: sa.FromClause,
    after: Position | None,
    *,
    oldest_first: bool = False,
) -> AnySelect:
    return paging.past(select, [table.c.start_time, table.c.pk], after, ascending=oldest_first)


def load(
    connection: Connection, *where: sa.ColumnElement[bool], with_payload: bool = True
) -> list[Run]:
    """Oldest first."""
    query = sa.select(*runs.c[*_RUN_FIELDS]).where(runs.c.posted, *where)
    if with_payload:
        query = query.add_columns(run_payloads.c.error, *run_payloads.c[*_JSON_FIELDS])
        query = query.join(run_payloads, run_payloads.c.run_pk == runs.c.pk)
    found = []
    for row in connection.execute(query).all():
        run = Run(**dict(zip(_RUN_FIELDS, row, strict=False)))
        if with_payload:
            values = map(load_optional, row[-len(_JSON_FIELDS) :])
            run.payload = Payload(error=row.error, **dict(zip(_JSON_FIELDS, values, strict=True)))
        found.append(run)
    return sorted(found, key=position)


def position(run: Run) -> Position:
    return Position(run.start_time, run.pk)


def get(connection: Connection, id: str) -> Run:
    if found := load(connection, runs.c.id == id):
        return found[0]
    raise NotFound(f"There is no run with the id {id}.")


def lineages(connection: Connection, ids: Collection[str]) -> dict[str, list[tuple[str, Micros]]]:
    """For each run, the id and start time of its known ancestors from the top, then its own."""
    columns = ("id", "parent_id", "start_time")
    line = sa.select(*runs.c[columns]).where(runs.c.id.in_(ids)).cte(recursive=True)
    parent = runs.alias("parent")
    line = line.union(sa.select(*parent.c[columns]).where(parent.c.id == line.c.parent_id))
    known = {row.id: row for row in connection.execute(sa.select(line)).all()}
    found = {}
    for id in ids:
        upwards: dict[str, Micros] = {}
        row = known.get(id)
        while row and row.id not in upwards:  # a sender can make a cycle
            upwards[row.id] = row.start_time
            row = known.get(row.parent_id)
        found[id] = list(reversed(upwards.items()))
    return found


def attachment_types(connection: Connection, ids: Collection[str]) -> dict[str, dict[str, str]]:
    """Each run's attachments: name to content type."""
    query = sa.select(*attachments.c["run_id", "name", "content_type"])
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for run_id, name, content_type in connection.execute(
        query.where(attachments.c.run_id.in_(ids))
    ):
        found[run_id][name] = content_type
    return found


def attachment(connection: Connection, run_id: str, name: str) -> Attachment:
    query = sa.select(attachments).where(attachments.c.run_id == run_id, attachments.c.name == name)
    if row := connection.execute(query).first():
        return Attachment(*row)
    raise NotFound(f"Run {run_id} has no attachment named '{name}'.")
