"""Whatever the manual names exists: pages, files, commands, options, settings and routes."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
import typer

from tests import needs
from tests.docs import manual
from tests.docs.manual import ROOT
from tracejudge.cli.checkup.environment import _GROUPS
from tracejudge.cli.main import app
from tracejudge.domain import filters

# The changelog rightly names what is gone.
CURRENT = [page for page in manual.PAGES if page != "CHANGELOG.md"]
OPTIONS = {
    name: {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}
    for name, command in typer.main.get_command(app).commands.items()
}
FIELDS = {
    group.model_config["env_prefix"] + name.upper(): field
    for group in _GROUPS
    for name, field in group.model_fields.items()
}
SETTINGS = {*FIELDS, "TRACEJUDGE_SECRET_HOSTS"}


def leads_somewhere(target, page):
    path, _, anchor = target.partition("#")
    path = os.path.normpath(Path(page).parent / path) if path else page
    return (ROOT / path).exists() and (not anchor or anchor in manual.anchors(path))


def named(pattern):
    """Each match in the manual's inline code, with its page."""
    return [
        (page, found)
        for page in CURRENT
        for code in manual.inline_code(page)
        for found in re.findall(pattern, code)
    ]


def variables_in(page):
    return set(re.findall(r"TRACEJUDGE_[A-Z_]*[A-Z]\b", (ROOT / page).read_text()))


@cache
def options_of_tools():
    files = [*ROOT.glob("benchmarks/**/*.py"), ROOT / "tests/conftest.py"]
    return {flag for file in files for flag in re.findall(r'"(--[\w-]+)"', file.read_text())}


@pytest.mark.parametrize("page", manual.PAGES)
def test_links_lead_to_files_and_headings(page):
    local = [target for target in manual.links(page) if not target.startswith("https://")]
    assert [target for target in local if not leads_somewhere(target, page)] == []


def test_the_readme_links_to_every_page():
    linked = {target.partition("#")[0] for target in manual.links("README.md")}
    assert set(CURRENT) - linked == {"README.md"}


def test_pages_that_other_files_mention_exist():
    needs.require((ROOT / ".git").exists(), "needs a git clone")
    search = ["grep", "-IoE", r"\bdocs/[a-z/-]+\.md(#[a-z0-9-]+)?", "--", ":!*.md"]
    found = subprocess.check_output([needs.program("git"), *search], cwd=ROOT, text=True).split()
    assert [each for each in found if not leads_somewhere(each.partition(":")[2], "")] == []


def test_source_files_and_benchmarks_exist():
    folders = [ROOT, ROOT / "src/tracejudge", ROOT / "src/tracejudge/web"]
    paths = named(r"^(?:[a-z_]+/)+(?:\w+\.(?:py|html|css|js))?$")
    for page, name in named(r"-m benchmarks\.(\w+)"):
        is_package = (ROOT / "benchmarks" / name).is_dir()
        paths.append((page, f"benchmarks/{name}{'/__main__' if is_package else ''}.py"))
    assert len(paths) > 30
    assert [each for each in paths if not any((top / each[1]).exists() for top in folders)] == []


def test_commands_and_their_options_exist():
    for page, (command, rest) in named(
        rf"^(?:tracejudge |(?=(?:{'|'.join(OPTIONS)}) -))([a-z-]+)(.*)"
    ):
        if (command, rest) != ("does", " not support"):
            assert command in OPTIONS, page
            assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= OPTIONS[command], page

    known = options_of_tools().union(*OPTIONS.values(), {"--no-", "--build-arg"})
    assert [each for each in named(r"^--[\w-]+") if each[1] not in known] == []


def test_every_command_is_listed():
    listed = " ".join(manual.inline_code("docs/reference/commands.md")).split()
    assert OPTIONS.keys() <= set(listed)


def test_the_settings_named_are_those_that_exist():
    assert variables_in("docs/configuration.md") == SETTINGS
    assert set().union(*map(variables_in, CURRENT)) <= SETTINGS


def test_the_defaults_given_are_the_real_ones():
    page = (ROOT / "docs/configuration.md").read_text()
    row = r"^\| `(TRACEJUDGE_\w+)` \|(?: \|| `[^`]*--[^`]*` \|)?+ `([^`]+)` \|"
    given = dict(re.findall(row, page, re.MULTILINE))
    assert len(given) > 15
    real = {name: str(FIELDS[name].default).removesuffix(".0").lower() for name in given}
    assert real == {name: default.lower() for name, default in given.items()}


def test_routes_exist(server):
    def plain(path):
        return re.sub(r"\{.*?\}", "{}", re.sub(r"^(/api)?/v1|\?.*", "", path))

    paths = server.call("GET", "/openapi.json")["paths"]
    routes = {(method.upper(), plain(path)) for path in paths for method in paths[path]}
    found = named(r"^(GET|POST|PUT|PATCH|DELETE) (/\S*)$")
    assert len(found) > 50
    assert [each for each in found if (each[1][0], plain(each[1][1])) not in routes] == []


def test_the_filters_in_the_table_of_operators_parse():
    page = (ROOT / "docs/reference/syntax.md").read_text()
    table = page.partition("### Operators")[2].partition("\n#")[0]
    pairs = re.findall(r"^\| .*? \| `(.*?)`.*? \| `(.*?)`", table, re.MULTILINE)
    assert len(pairs) > 10
    assert all(filters.parse(text) for pair in pairs for text in pair)
