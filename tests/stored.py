"""Looking behind a running server, at what its database really holds."""

import contextlib

import sqlalchemy as sa


@contextlib.contextmanager
def database_of(server):
    url = server.env.get("TRACEJUDGE_DATABASE_URL", f"sqlite:///{server.data_dir}/tracejudge.db")
    url = url.replace("postgresql:", "postgresql+psycopg:")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def tables_holding(server, *texts):
    """The tables, whichever exist, in which some value contains one of the texts."""
    found = set()
    with database_of(server) as connection:
        for table in sa.inspect(connection).get_table_names():
            everything = repr([*map(tuple, connection.exec_driver_sql(f"SELECT * FROM {table}"))])
            if any(text in everything for text in texts):
                found.add(table)
    return found


def files_holding(server, text):
    files = [path for path in server.data_dir.iterdir() if path.is_file()] + [server.log]
    return [path.name for path in files if text.encode() in path.read_bytes()]
