"""Runs and feedback in LangSmith's shapes, which the API returns and webhooks carry."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeAlias

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.projects import Project
from tracejudge.domain.runs import Run
from tracejudge.store.tracing import feedback_stats, projects, runs


@dataclass
class Surroundings:
    """What lies outside a page of runs' own rows. Each part is read only if a field needs it."""

    connection: Connection
    page: list[Run]

    @cached_property
    def projects(self) -> dict[int, Project]:
        return projects.by_pk(self.connection, {run.project_pk for run in self.page})

    @cached_property
    def lineages(self) -> dict[str, list[tuple[str, Micros]]]:
        return runs.lineages(self.connection, [run.id for run in self.page])

    @cached_property
    def stats(self) -> dict[str, feedback_stats.Stats]:
        return feedback_stats.of_runs(self.connection, [run.id for run in self.page])


Fields: TypeAlias = dict[str, Callable[[Run, Surroundings], Json]]


def _time(moment: Micros | None) -> datetime | None:
    return None if moment is None else clock.to_datetime(moment)


def _dotted_order(run: Run, around: Surroundings) -> str:
    return ".".join(
        f"{clock.to_datetime(start):%Y%m%dT%H%M%S%f}Z{id}" for id, start in around.lineages[run.id]
    )


def _ancestor_ids(run: Run, around: Surroundings) -> list[str]:
    known = [id for id, _ in around.lineages[run.id][:-1]]
    return known or ([run.parent_id] if run.parent_id and not run.is_root else [])


def _first_token_time(run: Run, _: Surroundings) -> Json:
    events = (event for event in run.payload.events or () if isinstance(event, dict))
    return next((event.get("time") for event in events if event.get("name") == "new_token"), None)


COMMON: Fields = {
    "id": lambda run, _: run.id,
    "name": lambda run, _: run.name,
    "trace_id": lambda run, _: run.trace_id,
    "thread_id": lambda run, _: run.thread_id,
    "is_root": lambda run, _: run.is_root,
    "reference_example_id": lambda run, _: run.example_id,
    "start_time": lambda run, _: _time(run.start_time),
    "end_time": lambda run, _: _time(run.end_time),
    "first_token_time": _first_token_time,
    "prompt_tokens": lambda run, _: run.input_tokens,
    "completion_tokens": lambda run, _: run.output_tokens,
    "total_tokens": lambda run, _: run.total_tokens,
    "inputs": lambda run, _: run.payload.inputs or {},
    "outputs": lambda run, _: run.payload.outputs,
    "error": lambda run, _: run.payload.error,
    "tags": lambda run, _: run.payload.tags or [],
    "events": lambda run, _: run.payload.events or [],
    "extra": lambda run, _: (run.payload.extra or {}) | {"metadata": run.payload.metadata or {}},
    "app_path": lambda run, _: f"/ui/runs/{run.id}",
    "dotted_order": _dotted_order,
    "parent_run_ids": _ancestor_ids,
    "feedback_stats": lambda run, around: around.stats.get(run.id),
}

CLASSIC: Fields = COMMON | {
    "run_type": lambda run, _: run.run_type,
    "status": lambda run, _: run.status,
    "session_id": lambda run, around: around.projects[run.project_pk].id,
    "parent_run_id": lambda run, _: run.parent_id,
    "serialized": lambda run, _: run.payload.serialized,
}


def feedback_entry(entry: Feedback) -> JsonObject:
    return {
        "id": entry.id,
        "key": entry.key,
        "kind": entry.kind,
        "score": entry.score,
        "value": entry.value,
        "comment": entry.comment,
        "correction": entry.correction,
        "feedback_source": entry.source or {"type": "api"},
        "extra": entry.extra,
        "run_id": entry.run_id,
        "trace_id": entry.trace_id,
        "session_id": entry.project_id,
        "feedback_thread_id": entry.thread_id,
        "created_at": _time(entry.created_at),
        "modified_at": _time(entry.modified_at),
        "superseded": entry.superseded,
    }
