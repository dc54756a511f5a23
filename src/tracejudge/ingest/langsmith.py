"""Runs as the LangSmith SDKs send them in JSON."""

import re

from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.parts import listed
from tracejudge.domain.runs import Attachment, RunWrite
from tracejudge.ingest import values
from tracejudge.ingest.values import as_name, as_object, as_tags, as_time, as_uuid

UNKNOWN_CONTENT = "application/octet-stream"
_UUID_LENGTH = 36
_ADDRESS = re.compile(r"lrn:agents/([^/]+)/environments/([^/]+)")
_LENGTH_PARAMETER = re.compile(r"; ?length=\d+")


def read_batch(body: bytes) -> Batch:
    """The body of `POST /runs/batch`."""
    request = values.parse(body)
    if type(request) is not dict or (request and request.keys().isdisjoint(("post", "patch"))):
        raise Invalid('A batch must be an object such as {"post": [...], "patch": [...]}.')
    batch = Batch()
    for verb in ("post", "patch"):
        records = listed(request.get(verb) or None)
        values.check_count(len(records), "runs")
        for position, record in enumerate(records):
            try:
                add_run(batch, record, is_patch=verb == "patch")
            except Invalid as error:
                run_id = as_name(record.get("id")) if type(record) is dict else None
                name = f"{verb}.{run_id}" if run_id else f"{verb}[{position}]"
                batch.rejections.append(Rejection(name, str(error)))
    return batch


def read_post(body: bytes) -> Batch:
    """The body of `POST /runs`."""
    batch = Batch()
    add_run(batch, values.parse(body), is_patch=False)
    return batch


def read_patch(run_id: str, body: bytes) -> Batch:
    """The body of `PATCH /runs/{run_id}`."""
    batch = Batch()
    add_run(batch, run_object(values.parse(body)) | {"id": run_id}, is_patch=True)
    return batch


def add_run(batch: Batch, record: Json, *, is_patch: bool) -> None:
    run = read_run(run_object(record), is_patch=is_patch)
    batch.runs.append(run)
    if type(attachments := record.get("attachments")) is dict:
        for name, file in attachments.items():
            try:
                batch.attachments.append(_inline_attachment(run.id, name, file))
            except (TypeError, ValueError):
                reason = "An attachment in JSON must be a content type and a list of bytes."
                batch.rejections.append(Rejection(f"attachment.{run.id}.{as_name(name)}", reason))


def run_object(record: Json) -> JsonObject:
    if type(record) is not dict:
        raise Invalid(f"A run must be a JSON object, not {values.shown(record)}.")
    return record


def read_run(record: JsonObject, *, is_patch: bool) -> RunWrite:
    field = record.get
    run_id = as_uuid(field("id"), "id")
    trace_id = as_uuid(field("trace_id"), "trace_id")
    parent_id = as_uuid(field("parent_run_id"), "parent_run_id")
    if not (run_id and trace_id and (parent_id or run_id == trace_id)) and (
        lineage := _lineage(field("dotted_order"))
    ):
        run_id = run_id or lineage[-1]
        trace_id = trace_id or lineage[0]
        parent_id = parent_id or (lineage[-2] if len(lineage) > 1 else None)
    if run_id is None:
        raise Invalid("A run needs an `id`.")

    extra = as_object(field("extra"), "extra")
    metadata = None
    if extra:
        extra = extra.copy()  # other runs may share it
        metadata = extra.pop("metadata", None)
    run_type, error, events = as_name(field("run_type")), field("error"), field("events")
    return RunWrite(
        id=run_id,
        posted=not is_patch,
        patched=is_patch,
        project_name=as_name(field("session_name") or _addressed_project(field("address"))),
        project_id=as_uuid(field("session_id"), "session_id"),
        trace_id=trace_id,
        parent_id=None if parent_id == run_id else parent_id,
        name=as_name(field("name")),
        run_type=run_type and run_type.lower(),
        start_time=as_time(field("start_time"), "start_time"),
        end_time=as_time(field("end_time"), "end_time"),
        example_id=as_uuid(field("reference_example_id"), "reference_example_id"),
        error=as_text(error) if error else None,
        tags=as_tags(field("tags")),
        inputs=as_object(field("inputs"), "input"),
        outputs=as_object(field("outputs"), "output"),
        metadata=as_object(field("metadata") if metadata is None else metadata, "metadata"),
        extra=extra,
        events=events if events is None or type(events) is list else [events],
        serialized=as_object(field("serialized"), "serialized"),
    )


def _addressed_project(address: Json) -> Json:
    """Newer SDKs can name an agent and an environment in place of a project."""
    found = _ADDRESS.fullmatch(address) if type(address) is str else None
    return agent_project(found[1], found[2]) if found else address


def agent_project(agent: str, environment: str) -> str:
    return f"{agent}-{environment.lower()}"


def _lineage(dotted_order: Json) -> list[str | None]:
    """The ids from the root down to the run. Each step is a time followed by an id."""
    if type(dotted_order) is not str:
        return []
    try:
        return [as_uuid(step[-_UUID_LENGTH:], "dotted_order") for step in dotted_order.split(".")]
    except Invalid:
        return []


def _inline_attachment(run_id: str, name: str, file: Json) -> Attachment:
    """The JS SDK writes a byte array as {"0": 137, "1": 80}, and a Buffer as {"data": [...]}."""
    match file:
        case [content_type, data] | {"mimeType": content_type, "data": data}:
            if type(data) is dict:
                data = data.get("data", data.values())
            content = data.encode() if type(data) is str else bytes(iter(data))
            return attachment(run_id, name, content_type, content)
    raise TypeError


def attachment(run_id: str, name: Json, content_type: Json, content: bytes) -> Attachment:
    owner, file_name = as_uuid(run_id, "run id"), as_name(name)
    if not owner or not file_name:
        raise Invalid("An attachment needs a run id and a name.")
    # The JS SDK adds the length to the type.
    media_type = _LENGTH_PARAMETER.sub("", as_name(content_type) or "")
    return Attachment(owner, file_name, media_type or UNKNOWN_CONTENT, content)
