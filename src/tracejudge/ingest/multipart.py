"""The body of `POST /runs/multipart`, in which a run is spread over several parts.

post.<run id>, patch.<run id>       the small fields
post.<run id>.<field>, patch...     one bulky field, such as `inputs`
attachment.<run id>.<name>          a file
feedback.<feedback id>              one piece of feedback
"""

import functools
import re
from collections.abc import Callable, Iterator

import msgspec

from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json
from tracejudge.domain.runs import RunWrite
from tracejudge.ingest import values
from tracejudge.ingest.feedback import read_feedback
from tracejudge.ingest.langsmith import UNKNOWN_CONTENT, attachment, read_run, run_object
from tracejudge.ingest.values import MAX_NAME_LENGTH, as_name

_find_boundary = re.compile(r'boundary="?([^";]+)', re.IGNORECASE).search
# The name is read to the end of the line, because the SDKs do not escape quotes in it.
_find_name = re.compile(rb'name=(?<!filename=)"?([^\r]*)').search
_find_type = re.compile(rb"\ncontent-type:([^\r]*)", re.IGNORECASE).search


class Part(msgspec.Struct, gc=False):
    name: str
    headers: bytes
    content: bytes

    @property
    def content_type(self) -> str:
        found = _find_type(self.headers)
        return found[1].decode(errors="replace").strip() if found else UNKNOWN_CONTENT


class _Record(msgspec.Struct, gc=False):
    verb: str
    id: str
    parts: dict[str, bytes]
    """By field name. The run's own part has the empty name."""

    def rejected(self, error: Invalid) -> Rejection:
        return Rejection(f"{self.verb}.{self.id}"[:MAX_NAME_LENGTH], str(error))


def delimiter_in(content_type: str) -> bytes:
    boundary = _find_boundary(content_type)
    if not boundary:
        raise Invalid("The Content-Type must be multipart/form-data, with a boundary.")
    return b"--" + boundary[1].strip().encode(errors="replace")


def parts(body: bytes, content_type: str) -> Iterator[Part]:
    """The parts of a `multipart/form-data` body. Raises `Invalid` if it is cut short.

    A run makes nine parts and the body is already in memory, so it is simply split. A streaming
    parser takes several times as long, and gives up on the whole body at one odd header.
    """
    delimiter = delimiter_in(content_type)
    pieces = body.split(b"\r\n" + delimiter, values.MAX_RECORDS + 1)
    values.check_count(len(pieces) - 1, "parts")
    if body.startswith(delimiter):
        pieces[0] = pieces[0][len(delimiter) :]
    else:
        del pieces[0]  # a preamble
    if not pieces or not pieces.pop().startswith(b"--"):
        raise Invalid("The multipart body does not end with its boundary. It may be cut short.")
    for piece in pieces:
        headers, _, content = piece.partition(b"\r\n\r\n")
        found = _find_name(headers)
        name = found[1].decode(errors="replace") if found else ""
        if "; filename" in name:
            name = name.partition("; filename")[0]
        yield Part(name.removesuffix('"'), headers, content)


def read_multipart(body: bytes, content_type: str) -> Batch:
    batch = Batch()
    records: list[_Record] = []
    latest: dict[tuple[str, str], _Record] = {}
    for part in parts(body, content_type):
        kind, _, rest = part.name.partition(".")
        owner, _, field = rest.partition(".")
        if kind in ("post", "patch", "feedback"):
            record = latest.get((kind, owner))
            # One request can hold several patches to a run.
            if record is None or field in record.parts or kind == "feedback":
                records.append(record := _Record(kind, owner, {}))
                latest[kind, owner] = record
            record.parts[field] = part.content
            continue
        try:
            if kind != "attachment":
                raise Invalid("A part must be a post, a patch, an attachment or feedback.")
            batch.attachments.append(attachment(owner, field, part.content_type, part.content))
        except Invalid as error:
            batch.rejections.append(Rejection(as_name(part.name) or "unnamed part", str(error)))
    if len(body) > values.MAX_VALUES:
        records = _without_too_many_values(records, batch)

    # Half the parts repeat another, such as the `extra` that is sent with every post and patch.
    parse_field = functools.cache(_parse_field)
    for record in records:
        try:
            if record.verb == "feedback":
                batch.feedback.append(_feedback(record.id, values.parse(*record.parts.values())))
            else:
                batch.runs.append(_run(record, parse_field))
        except Invalid as error:
            batch.rejections.append(record.rejected(error))
    return batch


def _without_too_many_values(records: list[_Record], batch: Batch) -> list[_Record]:
    kept = []
    for record in records:
        try:
            values.check_values(record.parts.values())
            kept.append(record)
        except Invalid as error:
            batch.rejections.append(record.rejected(error))
    values.check_values([text for record in kept for text in record.parts.values()])
    return kept


def _run(record: _Record, parse_field: Callable[[bytes], Json]) -> RunWrite:
    main = record.parts.pop("", None)
    if main is None:
        raise Invalid("Fields of this run came without the run's own part.")
    fields = run_object(values.parse(main))
    fields["id"] = record.id or fields.get("id")
    for name, content in record.parts.items():
        fields[name] = parse_field(content)
    return read_run(fields, is_patch=record.verb == "patch")


def _parse_field(content: bytes) -> Json:
    try:
        return values.parse(content)
    except Invalid:
        return content.decode(errors="replace") or None


def _feedback(feedback_id: str, data: Json) -> Feedback:
    if type(data) is dict and not data.get("id"):
        data["id"] = feedback_id
    return read_feedback(data)
