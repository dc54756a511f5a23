"""Alembic migrations. A revision's id is the number that starts its file's name."""

from pathlib import Path

import sqlalchemy as sa

from tracejudge.domain.errors import Conflict

FOLDER = Path(__file__).parent


def formats(connection: sa.Connection) -> tuple[str | None, str]:
    """The database's format, if it has one, and the latest."""
    known = sorted(path.name.partition("_")[0] for path in FOLDER.glob("versions/[0-9]*.py"))
    current = None
    if sa.inspect(connection).has_table("alembic_version"):
        current = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if current is not None and current not in known:
        raise Conflict(
            f"The database has format {current}, from a newer release of tracejudge. "
            f"This one knows formats up to {known[-1]}."
        )
    return current, known[-1]


def upgrade(connection: sa.Connection, to: str | None = None) -> None:
    """To the latest format, unless another is named."""
    current, latest = formats(connection)
    if current == (to or latest):
        return  # without importing Alembic, which would slow every start

    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(settings, to or "head")
