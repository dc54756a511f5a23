"""The database, the disk under it, and the key to its secrets."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal
from sqlalchemy.exc import DBAPIError

from tracejudge.access import shared_key
from tracejudge.access.vault import Vault, key_from_file
from tracejudge.cli.checkup.findings import Finding
from tracejudge.domain.errors import Conflict, Invalid, UserError
from tracejudge.settings import Settings
from tracejudge.store import migrations
from tracejudge.store.access import sealed
from tracejudge.store.backends import health
from tracejudge.store.database import Database

NEEDED_BYTES = 100 * 10**6
COMFORTABLE_BYTES = 10**9
LARGEST_READ_WHOLE = 2 * 10**9

_RESTORE = "Stop the server, and restore the data folder from a backup."
_RESTORE_KEY = (
    "Restore encryption.key or TRACEJUDGE_ENCRYPTION_KEY. "
    "If it is lost, run `tracejudge replace-key` and save the secrets again."
)


class Opened(NamedTuple):
    finding: Finding
    database: Database | None = None
    is_current: bool = False


async def open_database(settings: Settings) -> Opened:
    url, file = settings.database_url, settings.database_file
    if not url and not file.exists():
        return Opened(Finding("database", "ok", f"None yet. `tracejudge serve` makes {file}."))
    name = "PostgreSQL" if url else f"{file} ({decimal(file.stat().st_size)})"
    database = None
    try:
        database = health.ReadOnlyDatabase(url.get_secret_value() if url else file)
        current, latest = await database.read(migrations.formats)
        message = f"{name} is in format {current}."
        if current != latest:
            state = f"is in format {current}" if current else "is empty"
            message = f"{name} {state}. The next start brings it to {latest}."
        if not url:
            message += await _check_file(database, file.stat().st_size)
        return Opened(Finding("database", "ok", message), database, current == latest)
    except (UserError, DBAPIError) as error:
        if database:
            database.close()
        reason = str(error.orig if isinstance(error, DBAPIError) else error)
        fix = "Check TRACEJUDGE_DATABASE_URL, and that PostgreSQL is running." if url else _RESTORE
        if isinstance(error, Conflict):
            fix = "Upgrade tracejudge."
        elif not url and not os.access(file, os.R_OK):
            fix = "Run as the user who owns the data folder."
        return Opened(Finding("database", "problem", f"{name}: {' '.join(reason.split())}", fix))


async def _check_file(database: Database, size: int) -> str:
    if size > LARGEST_READ_WHOLE:
        return " It is too large to check for damage quickly."
    if fault := await database.read(health.damage):
        raise Invalid(f"It is damaged: {fault}")
    return " It is intact."


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


def check_disk(settings: Settings) -> Finding:
    folder = nearest_existing(settings.data_dir)
    if not folder.is_dir():
        return Finding("disk", "problem", f"{folder} is not a folder.", "Give another --data-dir.")
    for path in (folder, settings.database_file):
        if path.exists() and not os.access(path, os.W_OK):
            fix = "Run as the user who owns it, or give another --data-dir."
            return Finding("disk", "problem", f"{path} cannot be written to.", fix)
    free = shutil.disk_usage(folder).free
    message = f"{decimal(free)} free in {folder}."
    if free >= COMFORTABLE_BYTES or settings.database_url:
        return Finding("disk", "ok", message)
    fix = "Free some space, or turn retention on. On a full disk, new traces are refused."
    return Finding("disk", "warning" if free >= NEEDED_BYTES else "problem", message, fix)


async def check_encryption(
    settings: Settings, database: Database | None
) -> tuple[str | None, Finding]:
    """The key, and whether it opens all that is stored encrypted."""
    given, file = settings.encryption_key, settings.key_file
    try:
        key = given.get_secret_value() if given else key_from_file(file) if file.exists() else None
    except (OSError, ValueError) as error:
        return None, Finding("secrets", "problem", f"Cannot read {file}: {error}", _RESTORE_KEY)
    source, vault = settings.key_source, Vault(key or "")
    stored = await database.read(sealed.values) if database else {}
    fault = "is missing" if key is None else "is not the key that was used"
    if database and (counts := await database.read(shared_key.unreadable, vault)):
        message = f"{source} {fault}, so some secrets cannot be read: {counts}."
        return key, Finding("secrets", "problem", message, _RESTORE_KEY)
    if database and not await database.read(shared_key.fits, vault):
        return key, Finding("secrets", "problem", f"{source} {fault}.", _RESTORE_KEY)
    if key is None:
        return key, Finding("secrets", "ok", "None are stored, and the first start makes the key.")
    if not given and os.name == "posix" and file.stat().st_mode & 0o077:
        return key, Finding("secrets", "warning", f"Others can read {file}.", f"chmod 600 {file}")
    count = sum(map(len, stored.values()))
    return key, Finding("secrets", "ok", f"{source} opens all that are stored ({count}).")
