"""A user's first minutes: install into a clean environment, far from the checkout, and run."""

import os
import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
import requests

from tests import needs
from tests.servers import Server
from tracejudge.cli import samples

ROOT = Path(__file__).parents[1]
PACKAGE = "src/tracejudge"


def uv(*arguments):
    """Its cache and hard links make a whole environment in about a second."""
    done = subprocess.run([sys.executable, "-m", "uv", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Both ways of installing share the dependencies and their bytecode, and nothing else."""
    needs.module("uv", "dev")
    folder = tmp_path_factory.mktemp("home")
    uv("venv", "--python", sys.executable, folder / "env")
    return folder


@pytest.fixture(params=["wheel", "git"])
def command(request, home):
    git = needs.program("git")
    needs.require((ROOT / ".git").exists(), "needs a git clone")
    if request.param == "wheel":
        uv("build", "--wheel", "--out-dir", home, ROOT)
        (source,) = home.glob("*.whl")
        listing = ["ls-files"]
    else:
        source = f"git+{ROOT.as_uri()}"
        listing = ["ls-tree", "-r", "--name-only", "HEAD"]
    uv("pip", "install", "--python", home / "env", source)

    tracked = subprocess.check_output([git, *listing, "--", PACKAGE], cwd=ROOT, text=True)
    (installed,) = home.glob("env/lib/*/site-packages/tracejudge")
    files = (Path(name).relative_to(PACKAGE) for name in tracked.splitlines())
    assert [file for file in files if not (installed / file).exists()] == []
    yield home / "env" / "bin" / "tracejudge"
    uv("pip", "uninstall", "--python", home / "env", "tracejudge")


def test_the_demo_judges_and_serves_its_pages(command, home, tmp_path):
    # The model is converted anew, so that this too is done with no more than the default install.
    settings = {"TRACEJUDGE_LOCAL_CACHE_DIR": home / "cache", "TRACEJUDGE_API_KEY": None}
    env = Server(tmp_path, COLUMNS=200, PYTHONPATH=None, **settings).env | {"PATH": os.defpath}
    arguments = [command, "demo", "--port", "0", "--data-dir", tmp_path]
    with (
        subprocess.Popen(arguments, env=env, cwd=home, stdout=subprocess.PIPE, text=True) as demo,
        requests.Session() as browser,
    ):
        try:
            printed = "".join(takewhile(lambda line: "Still serving" not in line, demo.stdout))
            url = re.search(r"LANGSMITH_ENDPOINT=(\S+)", printed)[1]
            landing = browser.get(re.search(r"\S+/ui/sign-in\S+", printed)[0], timeout=60).text
            tabs_and_files = r'(?:href|src)="(/ui/(?:static|projects)/[^"?]+)"'
            trace = re.search(r'href="(/ui/runs/[^"?]+)', landing)[1]
            paths = {trace, *re.findall(tabs_and_files, landing)}
            statuses = {path: browser.get(url + path, timeout=60).status_code for path in paths}
        finally:
            demo.terminate()

    assert demo.returncode == 0
    assert f"the demo's data in {tmp_path}" in printed
    assert "downloaded the first time" in printed
    assert f"<h1>{samples.PROJECT}</h1>" in landing
    assert "/ui/static/ui.js" in statuses
    assert statuses == dict.fromkeys(paths, 200)
    answers = re.findall(r" ([01]\.\d\d) +([a-z]+) +([012]\.\d\d)", printed)
    assert len(answers) == samples.TURN_COUNT
    options = samples.EVALUATOR["questions"]["topic"]["options"]
    assert {topic for _, topic, _ in answers} <= set(options)
