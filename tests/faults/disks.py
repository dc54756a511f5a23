"""A folder that can run out of space, without the machine's own disk ever filling."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests import needs


class SmallDisk:
    """A filesystem of its own, in memory."""

    def __init__(self, path):
        self.path = path

    @contextlib.contextmanager
    def full(self, _writer_pid):
        assert self.path.is_mount()
        ballast = self.path / "ballast"
        with ballast.open("wb", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(2**20))
        try:
            yield
        finally:
            ballast.unlink()


class LimitedFiles:
    """Where nothing can be mounted: the processes that write may write to no file."""

    def __init__(self, path):
        self.path = path
        self._prlimit = needs.program("prlimit")

    @contextlib.contextmanager
    def full(self, writer_pid):
        self._limit(writer_pid, 0)
        try:
            yield
        finally:
            self._limit(writer_pid, "unlimited")

    def _limit(self, pid, size):
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            owner = {"user": parent.uids().real, "group": parent.gids().real}
            for process in (parent, *parent.children()):
                command = [self._prlimit, f"--pid={process.pid}", f"--fsize={size}:"]
                subprocess.run(command, capture_output=True, **owner if os.geteuid() == 0 else {})


@contextlib.contextmanager
def disk(*, may_mount=True):
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=400m,mode=700", "tmpfs", folder]
        can_try = may_mount and shutil.which("mount")
        if not can_try or subprocess.run(mount, capture_output=True).returncode:
            yield LimitedFiles(Path(folder))
            return
        try:
            yield SmallDisk(Path(folder))
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
