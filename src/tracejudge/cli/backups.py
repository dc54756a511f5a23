"""`tracejudge backup`, `restore`, `move` and `replace-key`."""

import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracejudge.cli.output import AsJson, print_json
from tracejudge.cli.serve import DatabaseUrl, DataDir, settings_with

if TYPE_CHECKING:
    from tracejudge.store.copying import Progress


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder to make.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    key: Annotated[bool, typer.Option(help="Include the key to the stored secrets.")] = True,
    as_json: AsJson = False,
) -> None:
    """Copy the database and its encryption key into a folder. The server can go on running."""
    from rich.filesize import decimal

    from tracejudge.backups import transfers

    settings = settings_with(data_dir=data_dir, database_url=database_url)
    with _copying() as progress:
        transfers.back_up(settings, folder, progress, with_key=key)
    size = sum(path.stat().st_size for path in folder.iterdir())
    secrets = "It holds the key to the stored secrets" if key else "Restoring it needs the key"
    said = f"Backed up {decimal(size)} to {folder}. {secrets}."
    _report(said, as_json, folder=str(folder), bytes=size, has_key=key)


def restore(
    folder: Annotated[Path, typer.Argument(help="What `tracejudge backup` made.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    check: Annotated[bool, typer.Option("--check", help="Only check that it is whole.")] = False,
    as_json: AsJson = False,
) -> None:
    """Fill a new data folder, or an empty PostgreSQL database, from a backup of either kind."""
    from tracejudge.backups import transfers

    settings = settings_with(data_dir=data_dir, database_url=database_url)
    with _copying() as progress:
        record = transfers.check(folder) if check else transfers.restore(settings, folder, progress)
    where = "PostgreSQL" if settings.database_url else settings.data_dir
    outcome = "is whole" if check else f"is restored to {where}"
    said = f"The backup of {record.taken_at:%Y-%m-%d %H:%M} UTC {outcome}."
    _report(said, as_json, taken_at=record.taken_at.isoformat(), release=record.release)


def move(
    data_dir: DataDir = None,
    database_url: Annotated[str | None, typer.Option(help="An empty PostgreSQL database.")] = None,
    as_json: AsJson = False,
) -> None:
    """Copy a stopped SQLite installation to PostgreSQL, whole. The SQLite file is left as it is."""
    from tracejudge.backups import transfers

    settings, rows = settings_with(data_dir=data_dir, database_url=database_url), Counter[str]()
    with _copying(rows) as progress:
        transfers.move(settings, progress)
    said = (
        f"Copied {rows.total():,} rows, with {rows['runs']:,} runs. From now on, start every "
        f"process with this database's URL, and with the key in {settings.key_source}."
    )
    _report(said, as_json, rows=rows)


def replace_key(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """After the encryption key is lost, make the present one the installation's."""
    import asyncio
    from contextlib import aclosing

    from tracejudge.access import shared_key
    from tracejudge.backups import transfers
    from tracejudge.rules.workspace import Workspace

    os.umask(0o077)
    settings = settings_with(data_dir=data_dir, database_url=database_url)
    transfers.require_installation(settings)

    async def replace() -> str:
        async with aclosing(Workspace(settings)) as workspace:
            database, vault = workspace.database, workspace.vault
            if shut := await database.read(shared_key.unreadable, vault):
                typer.echo(
                    f"This key cannot read {shut}. Each will have to be saved again.", err=True
                )
            if not yes:
                typer.confirm(
                    "Is every server and worker stopped, and the old key lost?",
                    abort=True,
                    err=True,
                )
            await database.write(shared_key.replace, vault)
            return shut

    shut = asyncio.run(replace())
    _report(f"Every process now needs the key in {settings.key_source}.", as_json, unreadable=shut)


@contextmanager
def _copying(rows: Counter[str] | None = None) -> Iterator["Progress"]:
    from rich.console import Console

    os.umask(0o077)
    # As an exception, so that drafts are removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    copied = Counter[str]() if rows is None else rows
    with Console(stderr=True).status("Copying") as status:

        def progress(table: str, count: int) -> None:
            copied[table] += count
            status.update(f"Copying {table}: {copied[table]:,} rows")

        yield progress


def _report(sentence: str, as_json: bool, **facts: object) -> None:
    if as_json:
        print_json(facts)
    else:
        typer.echo(sentence)
