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
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.runs import Attachment
from tracejudge.ingest import values
from tracejudge.ingest.feedback import read_feedback
from tracejudge.ingest.langsmith import UNKNOWN_CONTENT, read_run, run_object


class Part(NamedTuple):
    name: str
    content_type: str
    content: bytes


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
    records: dict[tuple[str, str], JsonObject] = {}
    for name, part_type, content in parts(body, content_type):
        try:
            match name.split(".", 2):
                case ["post" | "patch" as verb, run_id, field]:
                    records.setdefault((verb, run_id), {})[field] = values.parse(content)
                case ["post" | "patch" as verb, run_id]:
                    records[verb, run_id] = run_object(values.parse(content))
                case ["attachment", run_id, file_name]:
                    run_id = values.as_uuid(run_id, "run id")
                    batch.attachments.append(Attachment(run_id, file_name, part_type, content))
                case ["feedback", _]:
                    batch.feedback.append(read_feedback(values.parse(content)))
                case _:
                    raise Invalid("A part must be a post, a patch, an attachment or feedback.")
        except Invalid as error:
            batch.rejections.append(Rejection(name, str(error)))
    for (verb, run_id), record in records.items():
        try:
            batch.runs.append(read_run(record | {"id": run_id}, is_patch=verb == "patch"))
        except Invalid as error:
            batch.rejections.append(Rejection(f"{verb}.{run_id}", str(error)))
    return batch
