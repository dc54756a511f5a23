"""Datasets and their examples."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import (
    Int,
    Text,
    metadata,
    numbered_table,
    partial_index,
    required,
)

datasets = numbered_table(
    "datasets",
    required("id", Text, unique=True),
    required("name", Text, unique=True),
    sa.Column("description", Text),
    # Whatever else LangSmith's clients say about it: data type, schemas, metadata.
    sa.Column("extra", Text),
    required("created_at", Int),
    required("modified_at", Int),
)

# One row for each version of an example, which holds from `modified_at` until `replaced_at`.
examples = numbered_table(
    "examples",
    required("id", Text),
    required("dataset_id", Text, sa.ForeignKey("datasets.id")),
    # Its place in the dataset, which edits do not change.
    required("ordinal", Int),
    sa.Column("source_run_id", Text),
    required("created_at", Int),
    required("modified_at", Int),
    required("replaced_at", Int),
    # For finding examples that were copied from a run without naming it.
    required("inputs_digest", Int),
    # Repeated from the metadata, so that listing a split parses no JSON.
    required("splits", Text),
    required("attachments", Text),
    required("metadata", Text),
    required("inputs", Text),
    sa.Column("outputs", Text),
    sa.UniqueConstraint("id", "replaced_at"),
    sa.Index("examples_by_dataset", "dataset_id", "ordinal", "replaced_at", "modified_at"),
    sa.Index("examples_by_inputs", "inputs_digest"),
    partial_index("examples_by_source", "source_run_id", where="source_run_id IS NOT NULL"),
)

# The bytes of examples' attachments, which their versions share.
example_files = sa.Table(
    "example_files",
    metadata,
    sa.Column("example_id", Text, primary_key=True),
    sa.Column("digest", Text, primary_key=True),
    required("content", sa.LargeBinary),
)

dataset_tags = sa.Table(
    "dataset_tags",
    metadata,
    sa.Column("dataset_id", Text, sa.ForeignKey("datasets.id"), primary_key=True),
    sa.Column("tag", Text, primary_key=True),
    required("as_of", Int),
)
