"""All that a database holds, read through SQLAlchemy and so not as the copying reads it."""

from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from tracejudge.store import schema
from tracejudge.store.backends.postgres import engine_for

AWKWARD = ["", "tab\t, \\N and \\.\r\n", "naïve 日本語 🙂", "'; --"]
_FLOATS = [0.1 + 0.2, -1e-300, 1.7976931348623157e308, 3.0]
_BYTES = [b"", bytes(range(256)), b"\\x00", b"\0" * 70_000]


@contextmanager
def connected(place):
    is_file = isinstance(place, Path)
    engine = sa.create_engine(f"sqlite:///{place}") if is_file else engine_for(place)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def contents(place, but=("installation",)):
    """The witness in `installation` is sealed anew by each process."""
    with connected(place) as connection:
        assert set(sa.inspect(connection).get_table_names()) == {
            "alembic_version",
            *schema.metadata.tables,
        }
        return {
            name: connection.execute(sa.select(table).order_by(*table.primary_key)).all()
            for name, table in schema.metadata.tables.items()
            if name not in but
        }


def fill_empty_tables(place):
    """With awkward values, so that a table or a type that is added later is copied here too."""
    with connected(place) as connection:
        for table in schema.metadata.sorted_tables:
            if not connection.execute(sa.select(table).limit(1)).first():
                rows = [{c.name: _value(connection, c, n) for c in table.c} for n in range(4)]
                connection.execute(table.insert().prefix_with("OR IGNORE"), rows)


def _value(connection, column, n):
    for key in column.foreign_keys:
        known = connection.scalars(sa.select(key.column)).all()
        return known[n % len(known)]
    if column.nullable and n == 0:
        return None
    kinds = {
        sa.Boolean: [True, False] * 2,
        sa.BigInteger: [1, 2, 2**40, 2**62],
        sa.Integer: [0, 1, 2, 3],
        sa.Float: _FLOATS,
        sa.LargeBinary: _BYTES,
        schema.Text: AWKWARD,
    }
    return next(values[n] for kind, values in kinds.items() if isinstance(column.type, kind))
