"""`tracejudge serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracejudge.web import setup_lines

if TYPE_CHECKING:
    from tracejudge.cli.server import Started
    from tracejudge.settings import Settings

Host = Annotated[
    str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
]
Port = Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8484")]
DataDir = Annotated[Path | None, typer.Option(help="Where the database and its key are kept.")]
DatabaseUrl = Annotated[str | None, typer.Option(help="PostgreSQL, in place of SQLite.")]
Judging = Annotated[
    bool | None,
    typer.Option(help="On PostgreSQL, judging can be left to workers.", show_default="judging"),
]
Quiet = Annotated[
    bool, typer.Option("--quiet", help="Print no sign-in link, where the output goes to a log.")
]


def serve(
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    judging: Judging = None,
    quiet: Quiet = False,
) -> None:
    """Take traces, judge them, and serve the API and the web UI."""
    from tracejudge.cli import server

    settings = settings_with(
        host=host, port=port, data_dir=data_dir, database_url=database_url, judging=judging
    )

    async def greet(started: "Started") -> None:
        data = "PostgreSQL" if settings.database_url else settings.data_dir
        print(f"tracejudge is listening on {started.url}, with its data in {data}", flush=True)
        if started.new_key:
            print("\nThis admin key is shown once. Keep it.")
        if started.new_key or not quiet:
            print(lines_to_paste(started.url, started.new_key or setup_lines.NO_KEY), flush=True)
        if not quiet:
            print(await invitation(started), flush=True)

    server.run(settings, greet)


def settings_with(**options: Any) -> "Settings":
    from tracejudge.settings import Settings

    return Settings(**{name: value for name, value in options.items() if value is not None})


def lines_to_paste(url: str, key: str) -> str:
    return "\n".join(
        [
            "\nTo trace an application with the LangSmith SDK:\n",
            *(f"  {line}" for line in setup_lines.for_langsmith(url, key)),
            "\nWith OpenTelemetry:\n",
            *(f"  {line}" for line in setup_lines.for_opentelemetry(url, key)),
            "",
        ]
    )


async def invitation(started: "Started", landing: str = "") -> str:
    from tracejudge.access.sign_ins import LINK_LIFETIME
    from tracejudge.web.formats import duration
    from tracejudge.web.sign_in import one_time_link

    link = await one_time_link(started.workspace, started.url, landing)
    return f"Open the web UI. This link works once, within {duration(LINK_LIFETIME)}:\n\n  {link}\n"
