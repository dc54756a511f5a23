"""Adding, changing and deleting examples. One call makes one version of the dataset, or nothing."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec.structs import replace
from pydantic import BaseModel, BeforeValidator
from sqlalchemy import Connection

from tracejudge.datasets.uploads import AttachmentOperations, Upload
from tracejudge.domain import clock
from tracejudge.domain.datasets import DEFAULT_SPLIT, SPLITS_KEY, Dataset, Example, File, FileRef
from tracejudge.domain.errors import Conflict, Invalid, NotFound
from tracejudge.domain.jsontext import Json, JsonObject, dumps
from tracejudge.store import bulk
from tracejudge.store.datasets import datasets, examples
from tracejudge.store.tracing import runs


class Saved(NamedTuple):
    examples: list[Example]
    as_of: clock.Micros


class MetadataOperation(BaseModel):
    key: str
    operation: Annotated[
        Literal["set", "array_add", "array_remove"], BeforeValidator(lambda word: str(word).lower())
    ]
    value: Json = None
    values: list[str] = []

    def applied_to(self, metadata: JsonObject) -> JsonObject:
        items = metadata[self.key] if isinstance(metadata.get(self.key), list) else []
        results = {
            "set": self.value,
            "array_add": items + [item for item in dict.fromkeys(self.values) if item not in items],
            "array_remove": [item for item in items if item not in self.values],
        }
        return _with_splits(metadata | {self.key: results[self.operation]})


def create(connection: Connection, dataset_id: str, uploads: Sequence[Upload]) -> Saved:
    dataset = datasets.lock(connection, dataset_id)
    ids = [upload.fields.id or str(uuid.uuid4()) for upload in uploads]
    _refuse_repeats(ids)
    # A deleted example can come back, but only where its earlier versions are.
    owners = examples.owners(connection, ids)
    elsewhere = [id for id, owner in owners.items() if owner != dataset_id]
    if taken := elsewhere or list(examples.current(connection, owners)):
        raise Conflict(f"An example with the id {taken[0]} already exists.")
    if not uploads:
        return Saved([], dataset.modified_at)
    now = datasets.start_version(connection, dataset)
    first = examples.last_ordinal(connection, dataset_id) + 1
    created = []
    for ordinal, (id, upload) in enumerate(zip(ids, uploads, strict=True), first):
        fields = upload.fields
        inputs, outputs, files = _content(connection, id, upload)
        example = Example(
            id=id,
            dataset_id=dataset_id,
            ordinal=ordinal,
            source_run_id=fields.source_run_id,
            created_at=clock.from_datetime(fields.created_at) if fields.created_at else now,
            modified_at=now,
            attachments=_store_files(connection, id, files),
            metadata=_with_splits(fields.metadata or {}, fields.split),
            inputs=inputs,
            outputs=outputs,
        )
        created.append(example)
    examples.add(connection, created)
    return Saved(created, now)


def update(connection: Connection, dataset_id: str, uploads: Sequence[Upload]) -> Saved:
    """What is given replaces what was there. The splits stay unless they are given too."""
    dataset = datasets.lock(connection, dataset_id)
    ids = [upload.fields.id or "" for upload in uploads]
    _refuse_repeats(ids)
    edits = []
    for before, upload in zip(_members(connection, dataset, ids), uploads, strict=True):
        fields = upload.fields
        metadata = before.metadata if fields.metadata is None else fields.metadata
        kept = _kept_files(before, fields.attachments_operations)
        after = replace(
            before,
            source_run_id=fields.source_run_id or before.source_run_id,
            inputs=before.inputs if fields.inputs is None else fields.inputs,
            outputs=before.outputs if fields.outputs is None else fields.outputs,
            metadata=_with_splits(
                metadata | {SPLITS_KEY: metadata.get(SPLITS_KEY, before.splits)}, fields.split
            ),
            attachments=kept | _store_files(connection, before.id, upload.files),
        )
        edits.append((before, after))
    return _revise(connection, dataset, edits)


def change_metadata(
    connection: Connection,
    dataset_id: str,
    ids: Sequence[str],
    operations: Sequence[MetadataOperation],
) -> Saved:
    """Ids that are not in the dataset are passed over."""
    dataset = datasets.lock(connection, dataset_id)
    edits = []
    for before in examples.current(connection, ids).values():
        if before.dataset_id != dataset_id:
            continue
        metadata = before.metadata
        for operation in operations:
            metadata = operation.applied_to(metadata)
        edits.append((before, replace(before, metadata=metadata)))
    return _revise(connection, dataset, edits)


def delete(connection: Connection, ids: Collection[str], *, from_all_versions: bool) -> None:
    for dataset_id, members in by_dataset(connection, ids).items():
        now = datasets.start_version(connection, datasets.lock(connection, dataset_id))
        if from_all_versions:
            for chunk in bulk.chunks(members):
                examples.erase(connection, chunk)
        else:
            examples.close(connection, members, now)


def by_dataset(connection: Connection, ids: Collection[str]) -> dict[str, list[str]]:
    owners, members = examples.owners(connection, ids), defaultdict(list)
    for id in ids:
        if id not in owners:
            raise NotFound(f"There is no example with the id {id}.")
        members[owners[id]].append(id)
    return members


def _content(
    connection: Connection, id: str, upload: Upload
) -> tuple[JsonObject, JsonObject | None, dict[str, File]]:
    """A new example's inputs, outputs and files. Its own outrank those of its source run."""
    fields = upload.fields
    inputs, outputs, files = fields.inputs, fields.outputs, dict(upload.files)
    if fields.use_source_run_io or fields.use_source_run_attachments:
        if not fields.source_run_id:
            raise Invalid(f"The example {id} needs a `source_run_id` to copy from.")
        run = runs.get(connection, fields.source_run_id)
        if fields.use_source_run_io:
            inputs = inputs or run.payload.inputs or {}
            outputs = outputs or run.payload.outputs
        for name in fields.use_source_run_attachments or ():
            attachment = runs.attachment(connection, run.id, name)
            files.setdefault(name, File(attachment.content_type, attachment.content))
    if inputs is None and not files:
        raise Invalid(f"The example {id} needs `inputs`.")
    return inputs or {}, outputs, files


def _with_splits(metadata: JsonObject, split: str | list[str] | None = None) -> JsonObject:
    given = split or metadata.get(SPLITS_KEY) or DEFAULT_SPLIT
    splits = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) for name in splits):
        raise Invalid(f"`{SPLITS_KEY}` must be a list of names.")
    return metadata | {SPLITS_KEY: list(dict.fromkeys(splits))}


def _store_files(connection: Connection, id: str, files: Mapping[str, File]) -> dict[str, FileRef]:
    return {name: examples.add_file(connection, id, file) for name, file in files.items()}


def _kept_files(example: Example, operations: AttachmentOperations | None) -> dict[str, FileRef]:
    if operations is None:
        return dict(example.attachments)
    names = {name: name for name in operations.retain} | operations.rename
    if unknown := [name for name in names if name not in example.attachments]:
        raise Invalid(f"The example {example.id} has no attachment named '{unknown[0]}'.")
    if len(set(names.values())) < len(names):
        raise Invalid(f"Two attachments of the example {example.id} would have one name.")
    return {new: example.attachments[old] for old, new in names.items()}


def _refuse_repeats(ids: Sequence[str]) -> None:
    for id, times in Counter(ids).most_common(1):
        if times > 1:
            raise Invalid(f"The example {id} is given twice.")


def _members(connection: Connection, dataset: Dataset, ids: Sequence[str]) -> list[Example]:
    found = examples.current(connection, ids)
    for id in ids:
        if id not in found or found[id].dataset_id != dataset.id:
            raise NotFound(f"The dataset '{dataset.name}' has no example with the id {id}.")
    return [found[id] for id in ids]


def _revise(
    connection: Connection, dataset: Dataset, edits: Sequence[tuple[Example, Example]]
) -> Saved:
    # Compared as JSON, in which 1 is not true.
    changed = {after.id for before, after in edits if dumps(before) != dumps(after)}
    now = datasets.start_version(connection, dataset) if changed else dataset.modified_at
    saved = [replace(new, modified_at=now) if new.id in changed else new for _, new in edits]
    examples.close(connection, changed, now)
    examples.add(connection, (example for example in saved if example.id in changed))
    return Saved(saved, now)
