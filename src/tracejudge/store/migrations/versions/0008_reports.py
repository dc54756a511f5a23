"""Labels from files, and the answers that are measured against labels."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "labelled_states",
        sa.Column("pk", INT, nullable=False),
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("template", TEXT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("revision", INT, nullable=False),
        sa.Column("rule_pk", INT),
        sa.Column("thread_id", TEXT),
        sa.Column("row_id", TEXT),
        sa.Column("state", TEXT),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"],
            ["evaluators.pk"],
            name="labelled_states_evaluator_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["rule_pk"], ["rules.pk"], name="labelled_states_rule_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="labelled_states_pkey"),
        sa.UniqueConstraint(
            "subject",
            "project_pk",
            "revision",
            "evaluator_pk",
            "template",
            name="labelled_states_once",
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("labelled_states_by_evaluator", "labelled_states", ["evaluator_pk", "template"])
    op.create_index(
        "labelled_states_by_rule",
        "labelled_states",
        ["rule_pk"],
        sqlite_where=sa.text("rule_pk IS NOT NULL"),
        postgresql_where=sa.text("rule_pk IS NOT NULL"),
    )
    op.create_table(
        "uploaded_labels",
        sa.Column("state_pk", INT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("outcome", TEXT, nullable=False),
        sa.Column("levels", sa.Integer()),
        sa.Column("labelled_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["state_pk"],
            ["labelled_states.pk"],
            name="uploaded_labels_state_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("state_pk", "key", name="uploaded_labels_pkey"),
    )
    op.create_table(
        "labelled_answers",
        sa.Column("state_pk", INT, nullable=False),
        sa.Column("asking", TEXT, nullable=False),
        sa.Column("probabilities", TEXT),
        sa.Column("model", TEXT),
        sa.Column("problem", TEXT),
        sa.ForeignKeyConstraint(
            ["state_pk"],
            ["labelled_states.pk"],
            name="labelled_answers_state_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("state_pk", "asking", name="labelled_answers_pkey"),
    )
    op.create_table(
        "labelled_jobs",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("definition", TEXT),
        sa.Column("sealed_headers", TEXT),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("asked", INT, nullable=False),
        sa.Column("remaining", INT, nullable=False),
        sa.Column("cost_usd", sa.Double(), nullable=False),
        sa.Column("started_at", INT, nullable=False),
        sa.Column("progressed_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"],
            ["evaluators.pk"],
            name="labelled_jobs_evaluator_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="labelled_jobs_pkey"),
    )
