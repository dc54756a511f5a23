"""Labels from files, and the answers that judges gave only to be measured against labels."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import (
    Int,
    Text,
    metadata,
    numbered_table,
    owned_by,
    partial_index,
    required,
)

STATE_IDENTITY = ("subject", "project_pk", "revision", "evaluator_pk", "template")


# A state from a file, or one that was made from a labelled run or thread.
labelled_states = numbered_table(
    "labelled_states",
    required("evaluator_pk", Int, owned_by("evaluators.pk")),
    # A digest of the state template. For a file's state it is empty, and the project is 0.
    required("template", Text),
    required("project_pk", Int),
    # A run id, a thread id, or the digest of a file's state.
    required("subject", Text),
    required("revision", Int),
    sa.Column("rule_pk", Int, owned_by("rules.pk")),
    # What a file calls the row, and its thread.
    sa.Column("thread_id", Text),
    sa.Column("row_id", Text),
    # NULL if none could be made.
    sa.Column("state", Text),
    sa.UniqueConstraint(*STATE_IDENTITY, name="labelled_states_once"),
    sa.Index("labelled_states_by_evaluator", "evaluator_pk", "template"),
    partial_index("labelled_states_by_rule", "rule_pk", where="rule_pk IS NOT NULL"),
)

# A label on a run or a thread is feedback. These are the labels of states from files.
uploaded_labels = sa.Table(
    "uploaded_labels",
    metadata,
    sa.Column("state_pk", Int, owned_by("labelled_states.pk"), primary_key=True),
    sa.Column("key", Text, primary_key=True),
    required("outcome", Text),
    # How many levels the score question had that it was given for.
    sa.Column("levels", sa.Integer),
    required("labelled_at", Int),
)

labelled_answers = sa.Table(
    "labelled_answers",
    metadata,
    sa.Column("state_pk", Int, owned_by("labelled_states.pk"), primary_key=True),
    # A digest of the judge and the question.
    sa.Column("asking", Text, primary_key=True),
    sa.Column("probabilities", Text),
    sa.Column("model", Text),
    # Why there are no probabilities.
    sa.Column("problem", Text),
)

# Asking a judge about the labelled states that it has not answered.
labelled_jobs = sa.Table(
    "labelled_jobs",
    metadata,
    # The evaluator's own id, if the job is for its current version.
    sa.Column("id", Text, primary_key=True),
    required("evaluator_pk", Int, owned_by("evaluators.pk")),
    # An edit that has not been saved, for a comparison.
    sa.Column("definition", Text),
    sa.Column("sealed_headers", Text),
    required("status", Text),
    sa.Column("reason", Text),
    required("asked", Int),
    required("remaining", Int),
    required("cost_usd", sa.Double),
    required("started_at", Int),
    required("progressed_at", Int),
)
