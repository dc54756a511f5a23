"""A project's feedback in the order of its arrival, for listing it and for counting its charts."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_index("feedback_by_project", "feedback", ["project_pk", "pk"])
