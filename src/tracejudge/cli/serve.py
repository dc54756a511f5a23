"""`tracejudge serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from tracejudge.cli.server import Started
    from tracejudge.settings import Settings

Host = Annotated[
    str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
]
Port = Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8484")]
DataDir = Annotated[Path | None, typer.Option(help="Where the database and its key are kept.")]
DatabaseUrl = Annotated[str | None, typer.Option(help="PostgreSQL, in place of SQLite.")]


def serve(
    host: Host = None, port: Port = None, data_dir: DataDir = None, database_url: DatabaseUrl = None
) -> None:
    """Take traces, judge them, and serve the API."""
    from tracejudge.cli import server

    settings = settings_with(host=host, port=port, data_dir=data_dir, database_url=database_url)

    async def greet(started: "Started") -> None:
        print(f"tracejudge is listening on {started.url}, with its data in {settings.data_dir}")
        if started.new_key:
            print("\nThis admin key is shown once. Keep it.")
        print(lines_to_paste(started.url, started.new_key or "<your key>"), flush=True)

    server.run(settings, greet)


def settings_with(**options: Any) -> "Settings":
    from tracejudge.settings import Settings

    return Settings(**{name: value for name, value in options.items() if value is not None})


def lines_to_paste(url: str, key: str) -> str:
    return f"""
To trace an application with the LangSmith SDK:

  export LANGSMITH_TRACING=true
  export LANGSMITH_ENDPOINT={url}
  export LANGCHAIN_BASE_URL={url}
  export LANGSMITH_API_KEY={key}

With OpenTelemetry:

  export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={url}/v1/traces
  export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf
  export OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-api-key={key}
"""
