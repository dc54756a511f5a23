"""Copies of the installation that `settings` describe. None changes its source or overwrites."""

import secrets
from pathlib import Path

from sqlalchemy import Connection

from tracejudge.access import shared_key
from tracejudge.access.vault import Vault, key_from_file
from tracejudge.backups import folder as backup_folder
from tracejudge.backups.folder import DATABASE, KEY, Record
from tracejudge.domain.errors import Conflict, Invalid, NotFound
from tracejudge.settings import Settings
from tracejudge.store import copying, migrations
from tracejudge.store.backends.sqlite import lock_for
from tracejudge.store.copying import Progress
from tracejudge.store.copying.ends import End


def back_up(settings: Settings, folder: Path, progress: Progress, *, with_key: bool) -> None:
    place = _postgres_url(settings) or _existing_file(settings)
    with backup_folder.writing(folder) as draft, copying.reading(place) as source:
        if with_key:
            (draft / KEY).write_text(_key_for(source.connection, settings))
        with copying.copy(source, draft / DATABASE, progress):
            pass


def check(folder: Path) -> Record:
    record = backup_folder.verify(folder)
    with copying.reading(folder / DATABASE) as source:
        migrations.formats(source.connection)
    return record


def restore(settings: Settings, folder: Path, progress: Progress) -> Record:
    record = check(folder)
    with copying.reading(folder / DATABASE) as source:
        saved = key_from_file(folder / KEY) if KEY in record.sha256 else None
        key = _key_for(source.connection, settings, saved)
        if url := _postgres_url(settings):
            _copy_to_postgres(source, url, key, settings, progress)
        else:
            _copy_to_file(source, key, settings, progress)
    return record


def move(settings: Settings, progress: Progress) -> None:
    """From the SQLite file in the data folder to the PostgreSQL database."""
    if not (url := _postgres_url(settings)):
        raise Invalid("Say where to: give --database-url or TRACEJUDGE_DATABASE_URL.")
    file = _existing_file(settings)
    # What a running server took meanwhile would be left behind.
    with lock_for(file), copying.reading(file) as source:
        _copy_to_postgres(source, url, _key_for(source.connection, settings), settings, progress)


def require_installation(settings: Settings) -> None:
    """For a command that would otherwise make a new one where a path or a URL is mistyped."""
    with copying.reading(_postgres_url(settings) or _existing_file(settings)) as source:
        if migrations.formats(source.connection)[0] is None:
            raise NotFound(f"{source.name} holds no tracejudge installation.")


def _copy_to_postgres(
    source: End, url: str, key: str, settings: Settings, progress: Progress
) -> None:
    with copying.copy(source, url, progress) as copy:
        migrations.upgrade(copy)
        shared_key.adopt(copy, Vault(key))
        _keep_key(key, settings)


def _copy_to_file(source: End, key: str, settings: Settings, progress: Progress) -> None:
    file = settings.database_file
    with backup_folder.draft_beside(file) as draft, lock_for(file):
        # SQLite would play another database's log over this one.
        for path in (file, Path(f"{file}-wal")):
            if path.exists():
                raise Conflict(f"{path} exists already. Restore to a new --data-dir.")
        with copying.copy(source, draft / DATABASE, progress):
            _keep_key(key, settings)
        (draft / DATABASE).chmod(0o600)
        backup_folder.put_in_place(draft / DATABASE, file)


def _key_for(connection: Connection, settings: Settings, saved: str | None = None) -> str:
    """The key that a server with these settings would use, once it is known to be the right one."""
    migrations.formats(connection)
    key = _own_key(settings) or saved
    if not shared_key.fits(connection, Vault(key or "")):
        if saved:
            raise Conflict(
                f"The backup's secrets need the key in its own {KEY}, "
                f"and {settings.key_source} has another."
            )
        if key:
            raise shared_key.wrong_key(settings.key_source)
        raise Invalid(
            f"The database's encryption key is needed. Put it in {settings.key_file}, "
            "or set TRACEJUDGE_ENCRYPTION_KEY."
        )
    return key or secrets.token_hex(32)


def _own_key(settings: Settings) -> str | None:
    if settings.encryption_key:
        return settings.encryption_key.get_secret_value()
    return key_from_file(settings.key_file) if settings.key_file.exists() else None


def _keep_key(key: str, settings: Settings) -> None:
    if not _own_key(settings):
        with backup_folder.draft_beside(settings.key_file) as draft:
            (draft / KEY).touch(mode=0o600)
            (draft / KEY).write_text(key)
            backup_folder.put_in_place(draft / KEY, settings.key_file)


def _postgres_url(settings: Settings) -> str | None:
    return settings.database_url.get_secret_value() if settings.database_url else None


def _existing_file(settings: Settings) -> Path:
    if not settings.database_file.exists():
        raise NotFound(f"There is no database in {settings.data_dir}. Give another --data-dir.")
    return settings.database_file
