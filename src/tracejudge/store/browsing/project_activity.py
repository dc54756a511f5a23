"""What projects have been doing lately. The work is bounded, however many runs they have."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.projects import Project
from tracejudge.store.schema import projects, rules, runs
from tracejudge.store.tracing import projects as project_store

DAYS = 7
MOST_COUNTED_A_DAY = 100_000
RUNS_SAMPLED = 500


class Activity(NamedTuple):
    project: Project
    last_run_at: clock.Micros | None
    daily_runs: list[int]
    """For each of the last `DAYS` periods of 24 hours, oldest first."""
    error_rate: float | None
    """This and the latency are of the finished traces among the latest `RUNS_SAMPLED` runs."""
    median_latency: float | None
    rule_count: int

    @property
    def has_uncounted_runs(self) -> bool:
        return MOST_COUNTED_A_DAY in self.daily_runs


_in_project = runs.c.project_pk == sa.bindparam("pk")


def _runs_in_day(day: int) -> sa.ScalarSelect[int]:
    start = sa.bindparam("since", type_=sa.BigInteger) + sa.literal(day * clock.DAY, sa.BigInteger)
    some = sa.select(runs.c.start_time).where(_in_project, runs.c.start_time >= start)
    if day < DAYS - 1:  # the last is open, since senders' clocks run fast
        some = some.where(runs.c.start_time < start + sa.literal(clock.DAY, sa.BigInteger))
    counted = some.limit(MOST_COUNTED_A_DAY).subquery()
    return sa.select(sa.func.count()).select_from(counted).scalar_subquery()


_COUNTS = sa.select(
    sa.select(sa.func.count())
    .where(rules.c.project_pk == sa.bindparam("pk"), rules.c.evaluator_pk.is_not(None))
    .scalar_subquery(),
    *map(_runs_in_day, range(DAYS)),
)
_latest = (
    sa.select(*runs.c["is_root", "posted", "status", "start_time", "end_time"])
    .where(_in_project)
    .order_by(runs.c.start_time.desc())
    .limit(RUNS_SAMPLED)
    .subquery()
)
_LATEST_TRACES = sa.select(
    _latest.c.status, (_latest.c.end_time - _latest.c.start_time).label("latency")
).where(_latest.c.is_root, _latest.c.posted, _latest.c.end_time.is_not(None))


def most_recent(
    connection: Connection, name_contains: str, limit: int, offset: int
) -> list[Activity]:
    """Projects other than experiments, by their latest run or else by their creation."""
    last_run = sa.select(sa.func.max(runs.c.start_time)).where(runs.c.project_pk == projects.c.pk)
    last_run_at = last_run.scalar_subquery()
    query = (
        sa.select(projects.c.pk, last_run_at)
        .where(projects.c.dataset_id.is_(None))
        .where(projects.c.name.icontains(name_contains, autoescape=True))
        .order_by(sa.func.coalesce(last_run_at, projects.c.created_at).desc(), projects.c.pk)
    )
    page: Sequence[tuple[int, int | None]]
    page = connection.execute(query.limit(limit).offset(offset)).all()
    found = project_store.by_pk(connection, {pk for pk, _ in page})
    return [_activity(connection, found[pk], moment) for pk, moment in page if pk in found]


def _activity(connection: Connection, project: Project, last_run_at: int | None) -> Activity:
    since = clock.now() - DAYS * clock.DAY
    rule_count, *daily = connection.execute(_COUNTS, {"pk": project.pk, "since": since}).one()
    traces = connection.execute(_LATEST_TRACES, {"pk": project.pk}).all()
    error_rate = sum(trace.status == "error" for trace in traces) / len(traces) if traces else None
    latency = median(trace.latency for trace in traces) if traces else None
    return Activity(project, last_run_at, daily, error_rate, latency, rule_count)
