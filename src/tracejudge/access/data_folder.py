"""The data folder, which no other user may read."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def make_private(folder: Path, *files: Path) -> None:
    """Also a folder that was there before, and `files` with whatever SQLite keeps beside them.

    A folder that belongs to everyone, such as /tmp, is left as it is.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ours = [found for file in files for found in folder.glob(f"{file.name}*")]
    for path in (folder, *ours):
        # A volume can be read-only, or have no modes at all.
        with suppress(OSError):
            status = path.stat()
            is_own = status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX
            if is_own and status.st_mode & 0o077:
                path.chmod(stat.S_IMODE(status.st_mode) & ~0o077)
