"""What evaluators have learnt."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "fits",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("findings", TEXT, nullable=False),
        sa.Column("problem", TEXT),
        sa.Column("is_kept", sa.Boolean(), nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("duration", INT, nullable=False),
        sa.Column("held_out", TEXT),
        sa.Column("arrays", sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"], ["evaluators.pk"], name="fits_evaluator_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="fits_pkey"),
        sa.UniqueConstraint("id", name="fits_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("fits_by_evaluator", "fits", ["evaluator_pk", "key"])
    op.create_table(
        "students",
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("since", INT, nullable=False),
        sa.Column("refit_at", INT, nullable=False),
        sa.Column("judge_calls", INT, nullable=False),
        sa.Column("cost_usd", sa.Double(), nullable=False),
        sa.Column("calls_saved", INT, nullable=False),
        sa.Column("answers", INT, nullable=False),
        sa.Column("student_answers", INT, nullable=False),
        sa.Column("audit_calls", INT, nullable=False),
        sa.Column("audit_cost_usd", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"],
            ["evaluators.pk"],
            name="students_evaluator_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("evaluator_pk", name="students_pkey"),
    )
    op.create_table(
        "audits",
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("basis", TEXT, nullable=False),
        sa.Column("test", TEXT, nullable=False),
        sa.Column("stepped_back_at", INT),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"], ["evaluators.pk"], name="audits_evaluator_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("evaluator_pk", "key", name="audits_pkey"),
    )
    op.create_table(
        "escalations",
        sa.Column("evaluation_pk", INT, nullable=False),
        sa.Column("verdict", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluation_pk"],
            ["evaluations.pk"],
            name="escalations_evaluation_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("evaluation_pk", name="escalations_pkey"),
    )
