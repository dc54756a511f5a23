"""`tracejudge import`. The server reads each file as it is sent."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from tracejudge.cli.output import AsJson, Status, inert, print_json

if TYPE_CHECKING:
    from rich.progress import Progress

    from tracejudge.cli.client import Client

_PIECE = 2**18


class Dates(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


def import_files(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="LangSmith runs, OTLP JSON, transcripts or CSV, plain or gzipped; - is stdin.",
        ),
    ],
    project: Annotated[str, typer.Option(metavar="NAME", help="It is created if need be.")],
    judge: Annotated[
        bool, typer.Option("--judge", help="Run its evaluators and automations on what is new.")
    ] = False,
    dates: Annotated[
        Dates | None, typer.Option(help="Whether 01/02/2027 has the day or the month first.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the traces in files to a project. Exits with 3 if some rows were left out."""
    from tracejudge.cli.client import Client
    from tracejudge.domain.projects import check_name

    client = Client()
    options = {"project": check_name(project), "judge": judge} | ({"dates": dates} if dates else {})
    # A wrong key is better found before a gigabyte has been sent.
    client.call("GET", "/api/v1/info")
    receipts = []
    for path in files:
        receipts.append({"file": str(path)} | _send(client, path, options))
        if not as_json:
            _print(receipts[-1])

    ids = [receipt["project_id"] for receipt in receipts if receipt.get("project_id")]
    url = f"{client.url}/ui/projects/{ids[0]}/runs" if ids else None
    if as_json:
        print_json({"project": project, "url": url, "files": receipts})
    elif url:
        typer.echo(f"See them at {url}")
        if not judge and any(receipt.get("added") for receipt in receipts):
            typer.echo("They have not been judged. To do that, backfill an evaluator.")
    if any("error" in receipt or _is_all_bad(receipt) for receipt in receipts):
        raise typer.Exit(Status.REJECTED)
    if any(receipt["bad_count"] for receipt in receipts):
        raise typer.Exit(Status.SOME_ROWS_LEFT_OUT)


def _is_all_bad(receipt: dict[str, Any]) -> bool:
    return bool(receipt["bad_count"]) and not receipt["project_id"]


def _send(client: "Client", path: Path, options: dict[str, Any]) -> dict[str, Any]:
    from tracejudge.cli.client import Rejected

    opened = nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    with opened as file, _progress_bar() as bar:
        pieces = _pieces(file, bar, inert(path.name))
        headers = {"Content-Type": "application/octet-stream"}
        try:
            reply = client.send("POST", "/api/v1/imports", pieces, headers, **options)
        except Rejected as error:
            return {"error": str(error)}
    receipt: dict[str, Any] = json.loads(reply)
    return receipt


def _pieces(file: BinaryIO, bar: "Progress", name: str) -> Iterator[bytes]:
    task = bar.add_task(name, total=os.fstat(file.fileno()).st_size if file.seekable() else None)
    while piece := file.read(_PIECE):
        yield piece
        bar.advance(task, len(piece))


def _progress_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )


def _print(receipt: dict[str, Any]) -> None:
    name = receipt["file"]
    if "error" in receipt:
        typer.echo(inert(f"{name}: {receipt['error']}"), err=True)
        return
    for row in receipt["bad_rows"]:
        place = f"{name}:{row['line']}" if row["line"] else name
        typer.echo(inert(f"{place}: {row['reason']}"), err=True)
    if unlisted := receipt["bad_count"] - len(receipt["bad_rows"]):
        typer.echo(inert(f"{name}: and {unlisted:,} more."), err=True)
    counts = [f"{_counted(receipt['added'], 'run')} added"]
    if receipt["known"]:
        counts.append(f"{receipt['known']:,} there already")
    if receipt["bad_count"]:
        counts.append(f"{_counted(receipt['bad_count'], 'row')} left out")
    formats = f" ({', '.join(receipt['formats'])})" if receipt["formats"] else ""
    typer.echo(inert(f"{name}{formats}: {', '.join(counts)}."))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
