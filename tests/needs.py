"""What some tests need from the machine. Missing, it skips them; under CI it fails them."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def require(present, reason):
    if present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def shared_data(path):
    require((SHARED_DATA / path).exists(), f"needs ../shared/data/{path}")
    return SHARED_DATA / path


def program(name):
    found = shutil.which(name)
    require(found, f"needs {name} on PATH")
    return found


def module(name, extra):
    require(importlib.util.find_spec(name), f"needs the {extra} extra")
