import subprocess
from urllib.parse import urlencode

import pytest
from fastapi import Request
from hypothesis import given
from hypothesis import strategies as st

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.web import sdk_links, setup_lines, time_ranges
from tracejudge.web.formats import FILTERS
from tracejudge.web.time_ranges import TimeRange


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("number", {1234567: "1,234,567", 0.876: "0.88", None: "–"}),
        ("compact", {999: "999", 12_345: "12.3K", 999_999: "1M"}),
        ("percent", {0: "0%", 0.001: "<1%", 0.256: "26%", 0.999: ">99%", 1: "100%"}),
        ("money", {0: "$0.00", 0.000042: "$0.000042", 0.0042: "$0.0042", 1234.5: "$1,234.50"}),
        ("duration", {-5: "0 ms", 40: "<1 ms", 340e3: "340 ms", 999_900: "1 s", 1.25e6: "1.25 s"}),
        ("duration", {59.99e6: "1 min", 200e6: "3 min 20 s", 3601e6: "1 h", 9e10: "1 d 1 h"}),
    ],
)
def test_figures_read_well(name, shown):
    assert {value: FILTERS[name](value) for value in shown} == shown


def range_in(default="all", **params):
    request = Request({"type": "http", "query_string": urlencode(params).encode()})
    return time_ranges.of(request, default)


def test_a_preset_counts_back_from_now_and_stays_open():
    earliest = clock.now() - 7 * clock.DAY

    week = range_in(default="7d")

    assert earliest <= week.start <= clock.now() - 7 * clock.DAY
    assert (week.end, week.params) == (None, {"range": "7d"})
    assert range_in(default="7d", range="all") == TimeRange(None, None, "all")


def test_a_time_is_read_in_its_own_zone_or_else_utc():
    assert range_in(to="1970-01-01T02:00:01+02:00").end == clock.SECOND
    assert range_in(to="1970-01-02").end == clock.DAY


@given(st.integers(-(10**15), 10**16), st.integers(1, 10**15))
def test_a_range_survives_its_url(start, length):
    for chosen in (TimeRange(start, start + length), TimeRange(start, None)):
        assert range_in(**chosen.params) == chosen


@pytest.mark.parametrize(
    "params",
    [
        {"range": "fortnight"},
        {"from": "yesterday"},
        {"from": "0001-01-01T00:00+05:00"},
        {"from": "2027-01-02", "to": "2027-01-01"},
    ],
)
def test_a_bad_range_is_a_users_mistake(params):
    with pytest.raises(Invalid):
        range_in(**params)


def test_a_pasted_project_name_stays_text_in_the_shell():
    name = 'it\'s $(echo a) `echo b`; "c"'
    lines = setup_lines.for_langsmith("http://127.0.0.1:8484", setup_lines.NO_KEY, name)

    script = "\n".join([*lines, 'printf %s "$LANGSMITH_PROJECT"'])

    assert subprocess.check_output(["sh", "-c", script], text=True) == name


@pytest.mark.parametrize(
    ("link", "page"),
    [
        ("/projects/p/p1/r/r1?poll=true", "/ui/runs/r1"),
        ("/projects/p/p1", "/ui/projects/p1/runs"),
        ("/datasets/d1/e/e1", "/ui/datasets/d1/examples/e1"),
        (
            "/datasets/d1/compare?selectedSessions=a%2Cb",
            "/ui/datasets/d1/compare?experiment=a&experiment=b",
        ),
        ("/prompts/x", None),
    ],
)
def test_the_sdks_links_have_a_page(link, page):
    path, _, query = link.partition("?")

    assert sdk_links.page_for(f"/o/tenant{path}", query) == page
