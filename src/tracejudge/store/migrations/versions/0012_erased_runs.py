"""What has been erased, so that no import or connection brings it back."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "erased_runs",
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("digest", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["project_pk"], ["projects.pk"], name="erased_runs_project_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("project_pk", "digest", name="erased_runs_pkey"),
        sqlite_with_rowid=False,
    )
