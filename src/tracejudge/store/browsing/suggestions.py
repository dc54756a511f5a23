"""Keys and values from a project's latest runs, to offer to someone who is building a filter."""

from typing import TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.store.schema import feedback, run_metadata, run_tags, runs

RUNS_SAMPLED = 500
MOST_KEYS = 100
MOST_VALUES = 30
LONGEST_VALUE = 100

Seen: TypeAlias = dict[str, dict[str, list[str]]]
"""Values by filter field and then by key, which is blank for a field that takes none."""


def recent_values(connection: Connection, project_pk: int) -> Seen:
    latest = sa.select(*runs.c["pk", "id", "name", "run_type"])
    latest = latest.where(runs.c.project_pk == project_pk, runs.c.posted)
    sample = latest.order_by(runs.c.start_time.desc()).limit(RUNS_SAMPLED).subquery()
    no_key, no_value = sa.literal(""), sa.cast(sa.null(), sa.Text)
    on_run = feedback.c.run_id == sample.c.id
    sources = {
        "name": (no_key, sample.c.name, sa.true()),
        "run_type": (no_key, sample.c.run_type, sa.true()),
        "tags": (no_key, run_tags.c.tag, run_tags.c.run_pk == sample.c.pk),
        "metadata_value": (*run_metadata.c["key", "value"], run_metadata.c.run_pk == sample.c.pk),
        "feedback": (feedback.c.key, no_value, on_run),
        "feedback_score": (feedback.c.key, no_value, on_run & feedback.c.score.is_not(None)),
        "feedback_value": (*feedback.c["key", "value"], on_run & feedback.c.value.is_not(None)),
    }
    seen: Seen = {}
    for field, (key, value, where) in sources.items():
        query = sa.select(key, sa.func.substr(value, 1, LONGEST_VALUE + 1)).where(where).distinct()
        by_key: dict[str, list[str]] = {}
        for name, text in connection.execute(query):
            values = by_key.setdefault(name, [])
            if text and len(text) <= LONGEST_VALUE:
                values.append(text)
        seen[field] = {
            name: sorted(by_key[name])[:MOST_VALUES] for name in sorted(by_key)[:MOST_KEYS]
        }
    return seen
