"""Remembering what was erased. A file or a far project still has it, and is read again."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.connections import digest
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.schema.connections import erased_runs
from tracejudge.store.tracing.ingest import NO_PROJECT


def note(connection: Connection, removed: Iterable[AnyRow]) -> None:
    ids = {(run.project_pk, id) for run in removed for id in (run.id, run.trace_id)}
    rows = sorted((pk, digest(id)) for pk, id in ids if pk != NO_PROJECT)
    bulk.insert_rows(connection, erased_runs, ("project_pk", "digest"), rows, skip_existing=True)


def among(connection: Connection, project_pk: int, ids: Iterable[str | None]) -> set[str]:
    """Those ids, of runs or of traces, that were erased from the project."""
    query = sa.select(erased_runs.c.digest).where(erased_runs.c.project_pk == project_pk)
    if connection.scalar(query.limit(1)) is None:
        return set()
    by_digest = {digest(id): id for id in ids if id}
    return {
        by_digest[found]
        for chunk in bulk.chunks(by_digest)
        for found in connection.scalars(query.where(erased_runs.c.digest.in_(chunk)))
    }
