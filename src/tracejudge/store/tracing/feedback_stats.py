"""Feedback summed up by key, in the shape of LangSmith's `feedback_stats`."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.bulk import AnyRow, AnySelect
from tracejudge.store.schema import feedback, runs

Stats: TypeAlias = dict[str, JsonObject]

_score = feedback.c.score
_SUMS = sa.select(
    feedback.c.key,
    feedback.c.value,
    sa.func.count().label("entries"),
    sa.func.count(_score).label("scores"),
    sa.func.sum(_score).label("total"),
    sa.func.sum(_score * _score).label("squares"),
    sa.func.min(_score).label("least"),
    sa.func.max(_score).label("most"),
    sa.func.count(feedback.c.thread_id).label("on_threads"),
    # A label restates an answer, so counting both would count the run twice.
).where(~feedback.c.superseded, feedback.c.kind != "label")


def of_runs(connection: Connection, ids: Collection[str]) -> dict[str, Stats]:
    return _grouped(connection, feedback.c.run_id, ids)


def of_threads(connection: Connection, project_pk: int, ids: Collection[str]) -> dict[str, Stats]:
    return _grouped(connection, feedback.c.thread_id, ids, feedback.c.project_pk == project_pk)


def of_examples(connection: Connection, project_pk: int, ids: Collection[str]) -> dict[str, Stats]:
    """Over an experiment's answers to each example, its repetitions together."""
    answers = (runs.c.project_pk == project_pk, runs.c.is_root, feedback.c.run_id == runs.c.id)
    return _grouped(connection, runs.c.example_id, ids, *answers)


def of_whole_project(connection: Connection, pk: int) -> Stats:
    """Feedback on the project itself, such as an experiment's summary scores."""
    on_no_part = (feedback.c.run_id.is_(None), feedback.c.thread_id.is_(None))
    return _grouped(connection, feedback.c.project_pk, [pk], *on_no_part).get(pk, {})


def of_selection(connection: Connection, run_ids: AnySelect) -> Stats:
    everything = sa.literal(0)
    return _grouped(connection, everything, [0], feedback.c.run_id.in_(run_ids)).get(0, {})


def _grouped(
    connection: Connection,
    owner: sa.ColumnElement[Any],
    owners: Collection[Any],
    *where: sa.ColumnElement[bool],
) -> dict[Any, Stats]:
    query = _SUMS.add_columns(owner.label("owner")).where(owner.in_(owners), *where)
    query = query.group_by("owner", feedback.c.key, feedback.c.value)
    groups: defaultdict[tuple[Any, str], list[AnyRow]] = defaultdict(list)
    for row in connection.execute(query).all():
        groups[row.owner, row.key].append(row)
    stats: defaultdict[Any, Stats] = defaultdict(dict)
    for (owner_id, key), rows in groups.items():
        stats[owner_id][key] = _summary(rows)
    return stats


def _summary(rows: list[AnyRow]) -> JsonObject:
    summary: JsonObject = {
        "n": sum(row.entries for row in rows),
        "values": {row.value: row.entries for row in rows if row.value is not None},
        "contains_thread_feedback": any(row.on_threads for row in rows),
        "avg": None,
    }
    if scored := [row for row in rows if row.scores]:
        count = sum(row.scores for row in scored)
        mean = sum(row.total for row in scored) / count
        summary |= {
            "avg": mean,
            "stdev": math.sqrt(max(0.0, sum(row.squares for row in scored) / count - mean**2)),
            "min": min(row.least for row in scored),
            "max": max(row.most for row in scored),
        }
    return summary
