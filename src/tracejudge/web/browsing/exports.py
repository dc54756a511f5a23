"""Everything that a table's filters select, streamed as CSV or JSON Lines."""

import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Literal

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.jsontext import Json, as_text
from tracejudge.store import bulk
from tracejudge.store.browsing import feedback_columns, listed
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.browsing.listing import Listing, places
from tracejudge.store.database import Database
from tracejudge.store.metadata import storable
from tracejudge.web.browsing import addresses, documents, downloads, rows
from tracejudge.web.browsing.conditions import Subject
from tracejudge.web.browsing.rows import Row
from tracejudge.web.routing import TheDatabase, TheProject, new_router

FOUND_AT_ONCE = 1000
WRITTEN_AT_ONCE = 200
LONGEST_CELL = 32_000
"""In UTF-16 units. Excel spills a cell of over 32,767 into the rows below it."""
CUT = "… [cut: export JSON Lines for all of it]"

# Some spreadsheets skip spaces first, and some take the full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")

router = new_router()


def _utc(moment: clock.Micros) -> str:
    """As spreadsheets read a time."""
    return clock.to_datetime(moment).replace(tzinfo=None).isoformat(" ", "seconds")


def _seconds(row: Row) -> float | None:
    return None if row.duration is None else row.duration / clock.SECOND


_RUN_FIELDS: dict[str, Callable[[Row], Json]] = {
    "id": lambda row: row.last.id,
    "trace_id": lambda row: row.last.trace_id,
    "thread_id": lambda row: row.last.thread_id,
    "name": lambda row: row.last.name,
    "run_type": lambda row: row.last.run_type,
    "status": lambda row: row.last.status,
    "start_time_utc": lambda row: _utc(row.last.start_time),
    "latency_seconds": _seconds,
    "total_tokens": lambda row: row.tokens,
    "input": lambda row: row.texts.input,
    "output": lambda row: row.texts.output,
    "error": lambda row: row.texts.error,
    "tags": lambda row: row.texts.tags,
    "metadata": lambda row: row.texts.metadata,
}
_THREAD_FIELDS: dict[str, Callable[[Row], Json]] = {
    "thread_id": lambda row: row.last.thread_id,
    "turns": lambda row: len(row.runs),
    "failed_turns": lambda row: row.failures,
    "start_time_utc": lambda row: _utc(row.runs[0].start_time),
    "last_turn_utc": lambda row: _utc(row.last.start_time),
    "duration_seconds": _seconds,
    "total_tokens": lambda row: row.tokens,
    "first_input": lambda row: row.texts.input,
    "last_output": lambda row: row.texts.output,
}


@router.get("/projects/{project_id}/{subject}/export.{format}")
async def export(
    request: Request,
    database: TheDatabase,
    project: TheProject,
    subject: Subject,
    format: Literal["csv", "jsonl"],
) -> Response:
    listing = addresses.listing_of(request, project, subject)
    write, media_type = (_csv, "text/csv") if format == "csv" else (_jsonl, "application/jsonl")
    headers = downloads.saved_as(f"{project.name[:100]}-{subject}.{format}")
    return StreamingResponse(write(database, listing), headers=headers, media_type=media_type)


async def _steps(database: Database, listing: Listing) -> AsyncIterator[list[int]]:
    """Each is a read of its own, so a slow download holds no connection."""
    after = None
    while found := await database.read(places, listing, FOUND_AT_ONCE, after):
        for pks in bulk.chunks((place.run_pk for place in found), WRITTEN_AT_ONCE):
            yield pks
        if len(found) < FOUND_AT_ONCE:
            return
        after = found[-1].cursor


async def _jsonl(database: Database, listing: Listing) -> AsyncIterator[bytes]:
    def lines(connection: Connection, pks: list[int]) -> bytes:
        items = listed.load(connection, listing, pks, with_payload=True).values()
        describe = documents.of_thread if listing.of_threads else documents.of_run
        return msgspec.json.Encoder().encode_lines(map(describe, items))

    async for pks in _steps(database, listing):
        for batch in await database.read(listed.batches, listing, pks):
            yield await database.read(lines, batch)


async def _csv(database: Database, listing: Listing) -> AsyncIterator[str]:
    fields = _THREAD_FIELDS if listing.of_threads else _RUN_FIELDS
    parts = await database.read(_feedback_parts, listing)

    def line(row: Row) -> list[Json]:
        latest = {column: entries[-1] for column, entries in row.cells.items()}
        feedback = (getattr(latest.get(column), part, None) for column, part in parts)
        return [*(field(row) for field in fields.values()), *feedback]

    def lines(connection: Connection, pks: list[int]) -> str:
        return as_csv(map(line, rows.load(connection, listing, pks, LONGEST_CELL + 1)))

    # Without the byte order mark, Excel does not read the file as UTF-8.
    yield "\ufeff" + as_csv([[*fields, *(f"{c.kind}.{c.key}.{part}" for c, part in parts)]])
    async for pks in _steps(database, listing):
        yield await database.read(lines, pks)


def _feedback_parts(connection: Connection, listing: Listing) -> list[tuple[Column, str]]:
    pk = listing.project.pk
    tests = {"score": feedback_columns.has_scores, "value": feedback_columns.has_values}
    return [
        (column, part)
        for column in feedback_columns.of_project(connection, pk, on_threads=listing.of_threads)
        for part, has_some in tests.items()
        if has_some(connection, pk, column)
    ]


def as_csv(lines: Iterable[Sequence[Json]]) -> str:
    written = io.StringIO()
    writer = csv.writer(written, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_cell(value) for value in line] for line in lines)
    return written.getvalue()


def _cell(value: Json) -> str | int | float:
    if type(value) is int or type(value) is float:
        return value
    text = "" if value is None else storable(as_text(value))
    if len(text) > LONGEST_CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
        text = units[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + CUT
    return f"'{text}" if _FORMULA.match(text) else text
