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
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.messages import gist
from tracejudge.domain.runs import Run
from tracejudge.rules import wire
from tracejudge.store.tracing import runs

LINK_LIFETIME = clock.HOUR
PREVIEW_LENGTH = 200


@dataclass
class Surroundings(wire.Surroundings):
    vault: Vault

    @cached_property
    def attachments(self) -> dict[str, dict[str, str]]:
        return runs.attachment_types(self.connection, [run.id for run in self.page])

    def link(self, run: Run, name: str) -> str:
        token = self.vault.grant("attachment", [run.id, name], LINK_LIFETIME)
        return f"{ATTACHMENT_PATH}?{urlencode({'token': token})}"


Fields = dict[str, Callable[[Run, Surroundings], Json]]


def preview(value: Json) -> str | None:
    return gist(value)[:PREVIEW_LENGTH] or None


def _s3_urls(run: Run, around: Surroundings) -> JsonObject:
    return {
        f"attachment.{name}": {"presigned_url": around.link(run, name), "mime_type": content_type}
        for name, content_type in around.attachments[run.id].items()
    }


CLASSIC: Fields = {**wire.CLASSIC, "s3_urls": _s3_urls}
CLASSIC_REQUIRED = ("id", "name", "run_type", "start_time", "trace_id")

V2: Fields = {
    **wire.COMMON,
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
    around = Surroundings(connection, page, vault)
    return [{name: field(run, around) for name, field in fields.items()} for run in page]
