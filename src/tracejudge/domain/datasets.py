"""Datasets and their examples. Every change makes a version, which is named by its time."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import msgspec

from tracejudge.domain.clock import Micros
from tracejudge.domain.jsontext import JsonObject

THREAD_KEY = "source_thread_id"
"""In the metadata of an example that holds a whole thread."""
SPLITS_KEY = "dataset_split"
"""An example's splits are a list under this key of its metadata, where the SDKs look for them."""
DEFAULT_SPLIT = "base"
LATEST = "latest"
"""The tag that always names a dataset's current version."""


@dataclass(frozen=True, slots=True)
class Dataset:
    pk: int
    id: str
    name: str
    description: str | None
    extra: JsonObject
    """Its `data_type`, `metadata` and schemas, as its client gave them."""
    created_at: Micros
    modified_at: Micros
    """The time of its current version."""


class FileRef(msgspec.Struct, frozen=True):
    content_type: str
    digest: str


class File(NamedTuple):
    content_type: str
    content: bytes

    @property
    def ref(self) -> FileRef:
        return FileRef(self.content_type, sha256(self.content).hexdigest())


class Example(msgspec.Struct, frozen=True, kw_only=True):
    """One version of an example."""

    id: str
    dataset_id: str
    ordinal: int
    source_run_id: str | None
    created_at: Micros
    modified_at: Micros
    attachments: Mapping[str, FileRef]
    metadata: JsonObject
    inputs: JsonObject
    outputs: JsonObject | None
    """The reference outputs."""

    @property
    def splits(self) -> list[str]:
        return list(self.metadata[SPLITS_KEY])
