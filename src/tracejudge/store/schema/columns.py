"""What the tables are built from."""

from typing import Any

import sqlalchemy as sa

from tracejudge.store.metadata import storable

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
    }
)

Int = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Text(sa.TypeDecorator[str]):
    """Text that both databases accept, and sort bytewise."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[str]:
        return sa.Text(collation="C" if dialect.name == "postgresql" else None)

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return storable(value) if isinstance(value, str) else value


def required(name: str, kind: Any, *args: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *args, nullable=False, **options)


def owned_by(target: str) -> sa.ForeignKey:
    """The row is deleted with the one that it refers to."""
    return sa.ForeignKey(target, ondelete="CASCADE")


def numbered_table(name: str, *items: sa.schema.SchemaItem) -> sa.Table:
    pk = sa.Column("pk", Int, primary_key=True)
    return sa.Table(name, metadata, pk, *items, sqlite_autoincrement=True)


def partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def lease_columns(table: str, lane: str) -> list[sa.schema.SchemaItem]:
    """What makes a table a queue for `store.leases`. Work is claimed within one `lane` value."""
    return [
        # When the row may next be claimed; while it is held, when the lease ends. NULL once done.
        sa.Column("due_at", Int),
        required("priority", sa.SmallInteger, server_default="0"),
        required("attempts", sa.Integer, server_default="0"),
        required("crashes", sa.Integer, server_default="0"),
        sa.Column("token", Text),
        partial_index(f"{table}_pending", lane, "priority", "due_at", where="due_at IS NOT NULL"),
        partial_index(f"{table}_held", "due_at", where="token IS NOT NULL"),
    ]
