"""`tracejudge worker`."""

from typing import Annotated

import typer

from tracejudge.cli.serve import DatabaseUrl, DataDir, Host, settings_with

Port = Annotated[
    int | None,
    typer.Option(help="Answer health checks and serve metrics here.", show_default="none"),
]


def worker(
    host: Host = None, port: Port = None, data_dir: DataDir = None, database_url: DatabaseUrl = None
) -> None:
    """Share the background work of a server on PostgreSQL, with no API and no pages."""
    from tracejudge.cli import server

    def greet(url: str | None) -> None:
        listening = f", with its health and metrics on {url}" if url else ""
        print(f"tracejudge is working{listening}", flush=True)

    options = {"host": host, "data_dir": data_dir, "database_url": database_url}
    server.run_worker(settings_with(worker_port=port, **options), greet)
