"""Runs the scripts in tests/js, which use the real JavaScript SDKs."""

import functools
import os
import subprocess
from pathlib import Path

from filelock import FileLock

from tests import needs

FOLDER = Path(__file__).parent / "js"


def run_node(script, env):
    """Returns what the script printed."""
    node = needs.program("node")
    _install_packages()
    done = subprocess.run(
        [node, FOLDER / script], env=os.environ | env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@functools.cache
def _install_packages():
    install = [needs.program("npm"), "install", "--no-package-lock", "--no-audit", "--no-fund"]
    with FileLock(FOLDER / "install.lock"):
        if not (FOLDER / "node_modules").exists():
            subprocess.run(install, cwd=FOLDER, check=True, capture_output=True)
