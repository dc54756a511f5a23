"""Datasets, examples and experiments."""

from typing import Literal

from tracejudge.api.replies import Id, Object, Shape, Time
from tracejudge.api.replies.traces import FileLink, Run, RunStats, RunV2, Stats


class Dataset(Shape):
    id: Id
    tenant_id: Id
    name: str
    description: str | None
    data_type: Literal["kv", "llm", "chat"]
    metadata: Object | None
    inputs_schema_definition: Object | None
    outputs_schema_definition: Object | None
    created_at: Time
    modified_at: Time
    example_count: int
    session_count: int
    last_session_start_time: Time | None


class DatasetVersion(Shape):
    as_of: Time
    tags: list[str]


class Difference(Shape):
    examples_added: list[Id]
    examples_modified: list[Id]
    examples_removed: list[Id]


class Example(Shape):
    id: Id
    dataset_id: Id
    inputs: Object
    outputs: Object | None
    metadata: Object | None
    source_run_id: Id | None
    created_at: Time
    modified_at: Time
    attachment_urls: dict[str, FileLink]


class SavedExamples(Shape):
    count: int
    example_ids: list[Id]
    as_of: Time | None = None


class ExampleStatus(Shape):
    id: Id
    status: Literal["UPDATED", "NOT_FOUND"]


class ExampleStatuses(Shape):
    statuses: list[ExampleStatus]


class Result(Example):
    runs: list[Run]


class ResultV2(Example):
    runs: list[RunV2]


class Experiment(RunStats):
    id: Id
    name: str
    session_feedback_stats: Stats
