"""What a client says about an example, as JSON or spread over the parts of a multipart body.

<example id>                         metadata, splits and the source run
<id>.inputs, <id>.outputs            JSON
<id>.attachment.<name>               a file
<id>.attachments_operations          which of its earlier files an update keeps
"""

import re
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from tracejudge.domain.datasets import File
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.projects import check_name
from tracejudge.domain.validation import describe
from tracejudge.ingest import multipart, values

_Id = Annotated[str, AfterValidator(lambda text: str(uuid.UUID(text)))]
_JSON_PARTS = ("inputs", "outputs", "attachments_operations")
_LENGTH_PARAMETER = re.compile(r";\s*length=\d+")


class AttachmentOperations(BaseModel):
    """Earlier attachments that are named in neither are removed."""

    retain: list[str] = []
    rename: dict[str, Annotated[str, AfterValidator(check_name)]] = {}


class ExampleFields(BaseModel):
    """In an update, null means unchanged. A misspelt field is refused, since it would be lost."""

    model_config = ConfigDict(extra="forbid")

    id: _Id | None = None
    dataset_id: _Id | None = None
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = Field(
        default=None, validation_alias=AliasChoices("outputs", "reference_outputs")
    )
    metadata: dict[str, Any] | None = None
    split: str | list[str] | None = None
    created_at: datetime | None = None
    source_run_id: _Id | None = None
    use_source_run_io: bool = False
    use_source_run_attachments: list[str] | None = None
    attachments_operations: AttachmentOperations | None = None
    attachments: None = None

    @field_validator("attachments", mode="before")
    @classmethod
    def _refuse_files(cls, given: Json) -> None:
        if given:
            raise Invalid("Send files as multipart, to /v1/platform/datasets/{id}/examples.")


@dataclass(slots=True)
class Upload:
    fields: ExampleFields
    files: dict[str, File] = field(default_factory=dict)


def read_multipart(body: bytes, content_type: str) -> list[Upload]:
    said: defaultdict[str, JsonObject] = defaultdict(dict)
    files: defaultdict[str, dict[str, File]] = defaultdict(dict)
    seen = set()
    for part in multipart.parts(body, content_type):
        if part.name in seen:
            raise Invalid(f"The part {values.shown(part.name)} is given twice.")
        seen.add(part.name)
        id, _, name = part.name.partition(".")
        fields = said[id]
        if name.startswith("attachment."):
            file = File(_LENGTH_PARAMETER.sub("", part.content_type), part.content)
            files[id][check_name(name.removeprefix("attachment."))] = file
        elif name in _JSON_PARTS:
            fields[name] = values.parse(part.content)
        elif not name and isinstance(own := values.parse(part.content), dict):
            said[id] = own | fields
        else:
            raise Invalid(f"The part {values.shown(part.name)} is not a piece of an example.")
    return [Upload(_validated(id, fields), files[id]) for id, fields in said.items()]


def _validated(id: str, fields: JsonObject) -> ExampleFields:
    try:
        return ExampleFields.model_validate(fields | {"id": id})
    except ValidationError as error:
        raise Invalid(f"In the example {values.shown(id)}: {describe(error.errors())}") from None
