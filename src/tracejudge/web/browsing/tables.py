"""A project's Runs and Threads tabs."""

from dataclasses import dataclass

from fastapi import Request, Response
from sqlalchemy import Connection

from tracejudge.domain.projects import Project
from tracejudge.store.browsing import feedback_columns
from tracejudge.store.browsing import listing as listings
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.browsing.listing import Cursor, Listing
from tracejudge.store.database import Database
from tracejudge.store.judging import rules
from tracejudge.web import time_ranges
from tracejudge.web.browsing import addresses, readings, rows
from tracejudge.web.browsing.conditions import Subject
from tracejudge.web.pages import render
from tracejudge.web.routing import TheDatabase, TheProject, new_router

PAGE_SIZE = 50
PREVIEW_LENGTH = 240
MOST_COLUMNS = 40

router = new_router()


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[rows.Row]
    columns: list[Column]
    has_more_columns: bool
    scored: set[Column]
    """The columns that can be sorted by."""
    previous: Cursor | None
    next: Cursor | None


@router.get("/projects/{project_id}/runs")
async def list_runs(request: Request, database: TheDatabase, project: TheProject) -> Response:
    return await _show(request, database, project, "runs")


@router.get("/projects/{project_id}/threads")
async def list_threads(request: Request, database: TheDatabase, project: TheProject) -> Response:
    return await _show(request, database, project, "threads")


async def _show(request: Request, database: Database, project: Project, tab: Subject) -> Response:
    texts = addresses.filter_texts(request, tab)
    listing = table = None
    if not (mistakes := addresses.mistakes_in(texts)):
        listing = addresses.listing_of(request, project, tab)
        after, before = (request.query_params.get(side) for side in ("after", "before"))
        cursor = Cursor.parse(text) if (text := before or after) else None
        table = await database.read(_read_table, listing, cursor, backwards=bool(before))
    return render(
        request,
        f"browsing/{tab}.html",
        status=422 if mistakes else 200,
        project=project,
        tab=tab,
        has_runs=await database.read(listings.has_runs, project.pk),
        is_judged=bool(
            project.dataset_id or await database.read(rules.search, project_id=project.id)
        ),
        texts=texts,
        mistakes=mistakes,
        period=time_ranges.of(request),
        sort=listing and listing.sort,
        table=table,
        read=readings.of_feedback,
    )


def _read_table(
    connection: Connection, listing: Listing, cursor: Cursor | None, *, backwards: bool
) -> Table:
    found = listings.places(connection, listing, PAGE_SIZE + 1, cursor, backwards=backwards)
    has_more, shown = len(found) > PAGE_SIZE, found[:PAGE_SIZE]
    if backwards and not has_more:
        return _read_table(connection, listing, None, backwards=False)
    if backwards:
        shown.reverse()
    project_pk = listing.project.pk
    columns = feedback_columns.of_project(
        connection, project_pk, on_threads=listing.of_threads, limit=MOST_COLUMNS + 1
    )
    return Table(
        rows.load(connection, listing, [place.run_pk for place in shown], PREVIEW_LENGTH),
        columns[:MOST_COLUMNS],
        len(columns) > MOST_COLUMNS,
        {c for c in columns if feedback_columns.has_scores(connection, project_pk, c)},
        previous=shown[0].cursor if cursor and shown else None,
        next=shown[-1].cursor if has_more else None,
    )
