"""Datasets, examples and experiments."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from tracejudge.api.reference.shapes import Shape
from tracejudge.api.reference.shapes.traces import FileLink, Object, Run, RunStats, RunV2, Stats


class Dataset(Shape):
    id: UUID
    tenant_id: UUID
    name: str
    description: str | None
    data_type: Literal["kv", "llm", "chat"]
    metadata: Object | None
    inputs_schema_definition: Object | None
    outputs_schema_definition: Object | None
    created_at: datetime
    modified_at: datetime
    example_count: int
    session_count: int
    last_session_start_time: datetime | None


class DatasetVersion(Shape):
    as_of: datetime
    tags: list[str]


class Difference(Shape):
    examples_added: list[UUID]
    examples_modified: list[UUID]
    examples_removed: list[UUID]


class Example(Shape):
    id: UUID
    dataset_id: UUID
    inputs: Object
    outputs: Object | None
    metadata: Object | None
    source_run_id: UUID | None
    created_at: datetime
    modified_at: datetime
    attachment_urls: dict[str, FileLink]


class SavedExamples(Shape):
    count: int
    example_ids: list[UUID]
    as_of: datetime | None = None


class ExampleStatus(Shape):
    id: UUID
    status: Literal["UPDATED", "NOT_FOUND"]


class ExampleStatuses(Shape):
    statuses: list[ExampleStatus]


class Result(Example):
    runs: list[Run]


class ResultV2(Example):
    runs: list[RunV2]


class Experiment(RunStats):
    id: UUID
    name: str
    session_feedback_stats: Stats
