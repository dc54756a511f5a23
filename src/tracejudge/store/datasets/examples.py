"""Examples. An edit adds a row and closes the last, so that any past version can be read."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.datasets import Example, File, FileRef
from tracejudge.domain.errors import NotFound
from tracejudge.domain.filters import Filter
from tracejudge.domain.jsontext import JsonObject, dump_optional, dumps, load_optional
from tracejudge.domain.runs import Run
from tracejudge.store import bulk
from tracejudge.store.bulk import AnySelect
from tracejudge.store.filter_sql import examples as example_filters
from tracejudge.store.schema import example_files, examples

_NEVER = 2**62
"""When a current version is replaced. Not NULL, so that an id can have only one such row."""
_JS_ROUNDING = 999
"""The JS SDK drops the microseconds of the version that it reports."""

_read_refs = msgspec.json.Decoder(dict[str, FileRef]).decode


@dataclass(frozen=True, kw_only=True)
class ExampleQuery:
    dataset_id: str | None = None
    ids: Collection[str] = ()
    as_of: clock.Micros | None = None
    splits: Sequence[str] = ()
    """In any of these."""
    metadata: JsonObject | None = None
    filter: Filter | None = None


class Difference(NamedTuple):
    added: list[str]
    modified: list[str]
    removed: list[str]


def held_at(moment: clock.Micros | None) -> sa.ColumnElement[bool]:
    """Picks each example's version at that time. None means the current one."""
    if moment is None:
        return examples.c.replaced_at == _NEVER
    return (examples.c.modified_at <= moment) & (examples.c.replaced_at > moment)


def inputs_digest(inputs: str) -> int:
    return zlib.crc32(inputs.encode())


def add(connection: Connection, versions: Iterable[Example]) -> None:
    columns = tuple(examples.c.keys())[1:]
    rows = [
        (
            new.id, new.dataset_id, new.ordinal, new.source_run_id, new.created_at,
            new.modified_at, _NEVER, inputs_digest(inputs := dumps(new.inputs)),
            _listed(new.splits), dumps(new.attachments), dumps(new.metadata), inputs,
            dump_optional(new.outputs),
        )
        for new in versions
    ]  # fmt: skip
    bulk.insert_rows(connection, examples, columns, rows)


def close(connection: Connection, ids: Iterable[str], moment: clock.Micros) -> None:
    """End their current versions. Unless new ones are added, that deletes them."""
    for chunk in bulk.chunks(ids):
        current = examples.update().where(examples.c.id.in_(chunk), held_at(None))
        connection.execute(current.values(replaced_at=moment))


def erase(connection: Connection, ids: Collection[str]) -> None:
    """Remove every version of these examples, and their files."""
    connection.execute(examples.delete().where(examples.c.id.in_(ids)))
    connection.execute(example_files.delete().where(example_files.c.example_id.in_(ids)))


def add_file(connection: Connection, example_id: str, file: File) -> FileRef:
    ref, columns = file.ref, tuple(example_files.c.keys())
    row = (example_id, ref.digest, file.content)
    bulk.insert_rows(connection, example_files, columns, [row], skip_existing=True)
    return ref


def file_content(connection: Connection, example_id: str, digest: str) -> bytes:
    query = sa.select(example_files.c.content).where(
        example_files.c.example_id == example_id, example_files.c.digest == digest
    )
    if (content := connection.scalar(query)) is None:
        raise NotFound(f"The example {example_id} no longer has this attachment.")
    return bytes(content)


def last_ordinal(connection: Connection, dataset_id: str) -> int:
    query = sa.select(sa.func.max(examples.c.ordinal)).where(examples.c.dataset_id == dataset_id)
    return connection.scalar(query) or 0


def owners(connection: Connection, ids: Iterable[str]) -> dict[str, str]:
    """The dataset of each of these examples that exists, or has existed."""
    found: dict[str, str] = {}
    for chunk in bulk.chunks(ids):
        query = sa.select(*examples.c["id", "dataset_id"]).where(examples.c.id.in_(chunk))
        found.update(connection.execute(query).all())
    return found


def current(connection: Connection, ids: Iterable[str]) -> dict[str, Example]:
    return {
        example.id: example
        for chunk in bulk.chunks(ids)
        for example in search(connection, ExampleQuery(ids=chunk))
    }


def search(
    connection: Connection, query: ExampleQuery, limit: int | None = None, offset: int = 0
) -> list[Example]:
    """In the order they were added, so that paging by offset is stable while more arrive."""
    order = examples.c["dataset_id", "ordinal"]
    page = sa.select(examples.c.pk).where(*_conditions(query)).order_by(*order)
    chosen = examples.c.pk.in_(page.limit(limit).offset(offset).correlate(None))
    return _read(connection, sa.select(examples).where(chosen).order_by(*order))


def count(connection: Connection, query: ExampleQuery) -> int:
    counted = sa.select(sa.func.count()).select_from(examples).where(*_conditions(query))
    return connection.execute(counted).scalar_one()


def splits(connection: Connection, dataset_id: str, as_of: clock.Micros | None) -> list[str]:
    query = sa.select(examples.c.splits).where(examples.c.dataset_id == dataset_id)
    lists = connection.scalars(query.where(held_at(as_of)).distinct())
    return sorted({load_optional(line) for text in lists for line in text.split("\n") if line})


def difference(
    connection: Connection, dataset_id: str, start: clock.Micros, end: clock.Micros
) -> Difference:
    query = sa.select(*examples.c["id", "pk"]).where(examples.c.dataset_id == dataset_id)
    query = query.order_by(examples.c.ordinal)
    before: dict[str, int] = dict(connection.execute(query.where(held_at(start))).all())
    after: dict[str, int] = dict(connection.execute(query.where(held_at(end))).all())
    return Difference(
        added=[id for id in after if id not in before],
        modified=[id for id in after if before.get(id, after[id]) != after[id]],
        removed=[id for id in before if id not in after],
    )


def answered_by(connection: Connection, runs: Collection[Run]) -> dict[str, Example]:
    """By run id, the version of its example that each run was given, whatever has changed since."""
    histories = defaultdict(list)
    for ids in bulk.chunks({run.example_id for run in runs if run.example_id}):
        query = sa.select(examples).where(examples.c.id.in_(ids)).order_by(examples.c.modified_at)
        for version in _read(connection, query):
            histories[version.id].append(version)
    found = {}
    for run in runs:
        if history := histories.get(run.example_id or ""):
            given_at = _given_at(run)
            earlier = [version for version in history if version.modified_at <= given_at]
            found[run.id] = earlier[-1] if earlier else history[0]
    return found


def _given_at(run: Run) -> clock.Micros:
    """`evaluate()` notes the example's version on the run. Otherwise, when the run came."""
    with suppress(TypeError, ValueError):
        noted = datetime.fromisoformat((run.payload.metadata or {}).get("example_version", ""))
        return clock.from_datetime(noted) + _JS_ROUNDING
    return run.finished_at or run.received_at


def _listed(splits: Iterable[str]) -> str:
    """Each name between line breaks, which its JSON cannot hold."""
    return "".join(f"\n{dumps(name)}\n" for name in splits)


def _conditions(query: ExampleQuery) -> list[sa.ColumnElement[bool]]:
    metadata = examples.c.metadata
    where = [held_at(query.as_of)]
    if query.dataset_id:
        where.append(examples.c.dataset_id == query.dataset_id)
    if query.ids:
        where.append(examples.c.id.in_(query.ids))
    if query.splits:
        # Both databases have `replace`, and unlike LIKE it always minds case.
        without = (sa.func.replace(examples.c.splits, _listed([name]), "") for name in query.splits)
        where.append(sa.or_(*(rest != examples.c.splits for rest in without)))
    where.append(example_filters.contains(metadata, query.metadata or {}))
    return [*where, example_filters.matches(metadata, query.filter)]


def _read(connection: Connection, query: AnySelect) -> list[Example]:
    return [
        Example(
            id=row.id,
            dataset_id=row.dataset_id,
            ordinal=row.ordinal,
            source_run_id=row.source_run_id,
            created_at=row.created_at,
            modified_at=row.modified_at,
            attachments=_read_refs(row.attachments),
            metadata=load_optional(row.metadata),
            inputs=load_optional(row.inputs),
            outputs=load_optional(row.outputs),
        )
        for row in connection.execute(query).all()
    ]
