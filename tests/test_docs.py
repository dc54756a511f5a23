"""The manual's first examples run as they are written, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import eventually

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_that_exist(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_creates_an_evaluator_that_judges_a_trace(server):
    (code,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    pasted = {
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_ENDPOINT": server.url,
        "LANGCHAIN_BASE_URL": server.url,
        "LANGSMITH_API_KEY": server.key,
    }

    subprocess.run([sys.executable, "-c", code], env=server.env | pasted, check=True)

    (project,) = server.call("GET", "/sessions", name="my-bot")
    found = eventually(lambda: server.call("GET", "/feedback", session=project["id"]), 120)
    assert [entry["key"] for entry in found] == ["refused", "topic"]
