"""The body of `POST /runs/multipart`, in which a run is spread over several parts.

post.<run id>, patch.<run id>       the small fields
post.<run id>.<field>, patch...     one bulky field, such as `inputs`
attachment.<run id>.<name>          a file
feedback.<feedback id>              one piece of feedback
"""

from collections.abc import Iterator
from typing import NamedTuple

import multipart

from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json
from tracejudge.domain.runs import RunWrite
from tracejudge.ingest import values
from tracejudge.ingest.feedback import read_feedback
from tracejudge.ingest.langsmith import UNKNOWN_CONTENT, attachment, read_run, run_object
from tracejudge.ingest.values import MAX_NAME_LENGTH


class Part(NamedTuple):
    name: str
    content_type: str
    content: bytes


class _Record(NamedTuple):
    verb: str
    run_id: str
    parts: dict[str, bytes]
    """By field name. The run's own part has the empty name."""


def parts(body: bytes, content_type: str) -> Iterator[Part]:
    """The parts of a `multipart/form-data` body. Raises `Invalid` if it is cut short."""
    boundary = multipart.parse_options_header(content_type)[1].get("boundary")
    if not boundary:
        raise Invalid("The Content-Type must be multipart/form-data, with a boundary.")
    try:
        with multipart.PushMultipartParser(boundary) as parser:
            for event in parser.parse(body):
                if isinstance(event, multipart.MultipartSegment):
                    segment, content = event, b""
                elif event:
                    content += event
                else:
                    yield Part(segment.name or "", segment.content_type or UNKNOWN_CONTENT, content)
    except multipart.MultipartError as error:
        raise Invalid(f"Not a valid multipart body: {error}.") from None


def read_multipart(body: bytes, content_type: str) -> Batch:
    batch = Batch()
    records: list[_Record] = []
    latest: dict[tuple[str, str], _Record] = {}
    for name, part_type, content in parts(body, content_type):
        kind, _, rest = name.partition(".")
        owner, _, field = rest.partition(".")
        if kind in ("post", "patch"):
            record = latest.get((kind, owner))
            # One request can hold several patches to a run.
            if record is None or field in record.parts:
                records.append(record := _Record(kind, owner, {}))
                latest[kind, owner] = record
            record.parts[field] = content
            continue
        try:
            if kind == "attachment":
                batch.attachments.append(attachment(owner, field, part_type, content))
            elif kind == "feedback":
                batch.feedback.append(_feedback(owner, values.parse(content)))
            else:
                raise Invalid("A part must be a post, a patch, an attachment or feedback.")
        except Invalid as error:
            batch.rejections.append(Rejection(name[:MAX_NAME_LENGTH], str(error)))

    for record in records:
        try:
            batch.runs.append(_run(record))
        except Invalid as error:
            name = f"{record.verb}.{record.run_id}"
            batch.rejections.append(Rejection(name[:MAX_NAME_LENGTH], str(error)))
    return batch


def _run(record: _Record) -> RunWrite:
    main = record.parts.pop("", None)
    if main is None:
        raise Invalid("Fields of this run came without the run's own part.")
    fields = run_object(values.parse(main))
    fields["id"] = record.run_id or fields.get("id")
    for name, content in record.parts.items():
        try:
            fields[name] = values.parse(content)
        except Invalid:
            fields[name] = content.decode(errors="replace") or None
    return read_run(fields, is_patch=record.verb == "patch")


def _feedback(feedback_id: str, data: Json) -> Feedback:
    if type(data) is dict and not data.get("id"):
        data["id"] = feedback_id
    return read_feedback(data)
