"""The metadata keys by which a project's charts can be split."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid
from tracejudge.domain.spelling import did_you_mean
from tracejudge.store.charts import blocks
from tracejudge.store.schema import chart_splits, run_metadata, runs

MAX_SPLITS = 5
MAX_VALUES = 50
SAMPLE = 2000
"""How many of the latest runs are looked at, to see which values a key takes."""


class Split(NamedTuple):
    pk: int
    key: str


def of_project(connection: Connection, project_pk: int) -> list[Split]:
    query = sa.select(*chart_splits.c["pk", "key"]).where(chart_splits.c.project_pk == project_pk)
    return [Split(*row) for row in connection.execute(query.order_by(chart_splits.c.key))]


def recent_keys(connection: Connection, project_pk: int) -> dict[str, int]:
    """The metadata keys of the latest runs, each with how many values it takes there."""
    latest = sa.select(runs.c.pk).where(runs.c.project_pk == project_pk)
    latest = latest.order_by(runs.c.start_time.desc()).limit(SAMPLE)
    query = sa.select(run_metadata.c.key, sa.func.count(run_metadata.c.digest.distinct()))
    query = query.where(run_metadata.c.run_pk.in_(latest)).group_by(run_metadata.c.key)
    return dict(connection.execute(query.order_by(run_metadata.c.key)).all())


def check(connection: Connection, project_pk: int, key: str) -> None:
    found = recent_keys(connection, project_pk)
    if key not in found:
        hint = did_you_mean(key, found)
        raise Invalid(f"No recent run has the metadata key '{key[:100]}'. {hint}".strip())
    if found[key] > MAX_VALUES:
        raise Invalid(
            f"'{key}' takes {found[key]:,} values in the latest runs. A split can have "
            f"{MAX_VALUES}, so choose a key such as a plan, a region or a release."
        )


def declare(connection: Connection, project_pk: int, key: str) -> None:
    declared = [split.key for split in of_project(connection, project_pk)]
    if key in declared:
        return
    if len(declared) >= MAX_SPLITS:
        raise Invalid(f"A project can split by {MAX_SPLITS} keys. Remove one first.")
    insert = chart_splits.insert().values(project_pk=project_pk, key=key)
    pk = connection.execute(insert.returning(chart_splits.c.pk)).scalar_one()
    blocks.mark_all(connection, project_pk, pk)


def remove(connection: Connection, project_pk: int, key: str) -> None:
    """Its counts go block by block, as each is recounted."""
    delete = chart_splits.delete().filter_by(project_pk=project_pk, key=key)
    if pk := connection.scalar(delete.returning(chart_splits.c.pk)):
        blocks.mark_all(connection, project_pk, pk)
