"""Totals over the runs that a query matches, under LangSmith's names for them."""

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.schema import runs
from tracejudge.store.tracing import feedback_stats
from tracejudge.store.tracing.runs import RunQuery, conditions


def summarise(connection: Connection, query: RunQuery) -> JsonObject:
    where = conditions(connection, query)
    count, ended, errors, latest, *tokens = connection.execute(
        sa.select(
            sa.func.count(),
            sa.func.count(runs.c.end_time),
            sa.func.count().filter(runs.c.status == "error"),
            sa.func.max(runs.c.start_time),
            *map(sa.func.sum, runs.c["input_tokens", "output_tokens", "total_tokens"]),
        ).where(*where)
    ).one()
    duration = runs.c.end_time - runs.c.start_time
    durations = sa.select(duration).where(*where, runs.c.end_time.is_not(None)).order_by(duration)

    def latency(share: float) -> float | None:
        micros = connection.scalar(durations.offset(int(ended * share)).limit(1))
        return None if micros is None else max(0, micros) / clock.SECOND

    names = ("prompt_tokens", "completion_tokens", "total_tokens")
    return {
        "run_count": count,
        "error_rate": errors / count if count else None,
        "last_run_start_time": None if latest is None else clock.to_datetime(latest),
        "latency_p50": latency(0.5),
        "latency_p99": latency(0.99),
        **{name: int(total or 0) for name, total in zip(names, tokens, strict=True)},
        "feedback_stats": feedback_stats.of_selection(
            connection, sa.select(runs.c.id).where(*where)
        ),
    }
