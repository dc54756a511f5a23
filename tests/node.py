"""Runs scripts that use the real JavaScript SDKs."""

import functools
import os
import subprocess
from pathlib import Path

from filelock import FileLock

from tests import needs

FOLDER = Path(__file__).parent / "js"


def run_node(script, env):
    """Returns what the script printed. It is in tests/js, or is a whole path."""
    node, script = needs.program("node"), FOLDER / script
    _install_packages(script.parent)
    done = subprocess.run(
        [node, script], env=os.environ | env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@functools.cache
def _install_packages(folder):
    install = [needs.program("npm"), "install", "--no-package-lock", "--no-audit", "--no-fund"]
    with FileLock(FOLDER / "install.lock"):
        if not (folder / "node_modules").exists():
            subprocess.run(install, cwd=folder, check=True, capture_output=True)
