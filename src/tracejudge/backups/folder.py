"""A backup on disk: a data folder, with a record of its checksums that is written last."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tracejudge.domain.errors import Conflict, Invalid

DATABASE = "tracejudge.db"
KEY = "encryption.key"
_RECORD = "backup.json"


class Record(BaseModel):
    release: str
    taken_at: datetime
    sha256: dict[str, str]


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """Yields a draft to fill, which becomes `folder` once all of it is on the disk."""
    folder = folder.resolve()  # a rename does not follow a link
    if folder.exists() and (not folder.is_dir() or folder.is_mount() or any(folder.iterdir())):
        raise Conflict(f"{folder} exists already. Name a new folder for each backup.")
    taken_at = datetime.now(UTC)
    with draft_beside(folder) as draft:
        yield draft
        sums = {path.name: _sha256(path) for path in draft.iterdir()}
        record = Record(release=version("tracejudge"), taken_at=taken_at, sha256=sums)
        (draft / _RECORD).write_text(record.model_dump_json(indent=2))
        for path in draft.iterdir():
            path.chmod(0o600)
            _sync(path)
        put_in_place(draft, folder)


def verify(folder: Path) -> Record:
    try:
        record = Record.model_validate_json((folder / _RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise Invalid(
            f"{folder} is not a whole backup: it has no valid {_RECORD}. "
            "Give a folder that `tracejudge backup` made."
        ) from None
    for name in (DATABASE, KEY):
        found = _sha256(folder / name) if (folder / name).exists() else None
        if name in record.sha256 and found != record.sha256[name]:
            fault = "has been damaged or changed since" if found else "is missing from"
            raise Invalid(f"{folder / name} {fault} the backup.")
    return record


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """A private folder on the same disk. It is hidden, in case a killed process leaves it."""
    path = path.absolute()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(".unfinished", f".{path.name}.", path.parent))
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def put_in_place(draft: Path, path: Path) -> None:
    _sync(draft)
    draft.rename(path)
    _sync(path.absolute().parent)


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
