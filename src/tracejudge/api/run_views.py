"""Runs as LangSmith's two generations of readers expect them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.api.gate import ATTACHMENT_PATH
from tracejudge.api.routing import time_out
from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.messages import gist
from tracejudge.domain.projects import Project
from tracejudge.domain.runs import Run
from tracejudge.store import feedback_stats, projects, runs

LINK_LIFETIME = clock.HOUR
PREVIEW_LENGTH = 200


@dataclass
class Surroundings:
    """What lies outside a page of runs' own rows. Each part is read only if a field needs it."""

    connection: Connection
    vault: Vault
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

    @cached_property
    def attachments(self) -> dict[str, dict[str, str]]:
        return runs.attachment_types(self.connection, [run.id for run in self.page])

    def link(self, run: Run, name: str) -> str:
        token = self.vault.grant("attachment", [run.id, name], LINK_LIFETIME)
        return f"{ATTACHMENT_PATH}?{urlencode({'token': token})}"


Fields = dict[str, Callable[[Run, Surroundings], Json]]


def preview(value: Json) -> str | None:
    return gist(value)[:PREVIEW_LENGTH] or None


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


def _s3_urls(run: Run, around: Surroundings) -> JsonObject:
    return {
        f"attachment.{name}": {"presigned_url": around.link(run, name), "mime_type": content_type}
        for name, content_type in around.attachments[run.id].items()
    }


_COMMON: Fields = {
    "id": lambda run, _: run.id,
    "name": lambda run, _: run.name,
    "trace_id": lambda run, _: run.trace_id,
    "thread_id": lambda run, _: run.thread_id,
    "is_root": lambda run, _: run.is_root,
    "reference_example_id": lambda run, _: run.example_id,
    "start_time": lambda run, _: time_out(run.start_time),
    "end_time": lambda run, _: time_out(run.end_time),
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
    "dotted_order": _dotted_order,
    "parent_run_ids": _ancestor_ids,
    "feedback_stats": lambda run, around: around.stats.get(run.id),
}

CLASSIC: Fields = _COMMON | {
    "run_type": lambda run, _: run.run_type,
    "status": lambda run, _: run.status,
    "session_id": lambda run, around: around.projects[run.project_pk].id,
    "parent_run_id": lambda run, _: run.parent_id,
    "serialized": lambda run, _: run.payload.serialized,
    "s3_urls": _s3_urls,
}
CLASSIC_REQUIRED = ("id", "name", "run_type", "start_time", "trace_id")

V2: Fields = _COMMON | {
    "run_type": lambda run, _: run.run_type.upper(),
    "status": lambda run, _: run.status.upper(),
    "project_id": lambda run, around: around.projects[run.project_pk].id,
    "reference_dataset_id": lambda run, around: around.projects[run.project_pk].dataset_id,
    "latency_seconds": lambda run, _: run.latency,
    "inserted_at": lambda run, _: time_out(run.received_at),
    "metadata": lambda run, _: run.payload.metadata or {},
    "manifest": lambda run, _: run.payload.serialized,
    "inputs_preview": lambda run, _: preview(run.payload.inputs),
    "outputs_preview": lambda run, _: preview(run.payload.outputs),
    "error_preview": lambda run, _: preview(run.payload.error),
    "attachments": lambda run, around: {
        name: around.link(run, name) for name in around.attachments[run.id]
    },
}


def only(fields: Fields, names: Collection[str], always: Collection[str] = ("id",)) -> Fields:
    """Names that mean nothing here, such as costs, are left out rather than refused."""
    wanted = {name.lower() for name in (*names, *always)}
    return {name: field for name, field in fields.items() if name in wanted}


def show(connection: Connection, vault: Vault, page: list[Run], fields: Fields) -> list[JsonObject]:
    around = Surroundings(connection, vault, page)
    return [{name: field(run, around) for name, field in fields.items()} for run in page]
