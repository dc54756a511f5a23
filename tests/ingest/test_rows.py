import csv
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.ingest import tables
from tracejudge.ingest.rows import BadRow, Row, rows_in

EXPECTED = [Row("007", 'Late, "again";\nwhy?'), Row("b", "我的包裹")]
QUOTED = '"Late, ""again"";\nwhy?"'


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "rows"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(rows_in(path))

    return read


@pytest.mark.parametrize(
    "content",
    [
        f"id,state\n007,{QUOTED}\nb,我的包裹\n",
        f"\ufeffID;State\r\n007;{QUOTED}\r\n;\r\nb;我的包裹",
        f'"state"\t"id"\tnote\r{QUOTED}\t007\t\r我的包裹\tb\tx\r',
        f"Export, by state\n\n id , state ,\n007, {QUOTED},\n\nid,state,\n b , 我的包裹 ,\n",
        f"```csv\nsep=|\nid|state\n007|{QUOTED}\nb|我的包裹\n```\n",
        "\ufeff# Exported\n"
        + "\r\n\r\n".join(json.dumps({"Id": r.id, "STATE": r.state}) for r in EXPECTED),
        f"Tickets by city, state\nid,state\n007,{QUOTED}\nb,我的包裹\n",
        "May's export\n" + "\n".join(json.dumps({"id": r.id, "state": r.state}) for r in EXPECTED),
    ],
    ids=["plain", "excel", "tabs", "padding", "sep line", "json", "title", "json under a title"],
)
def test_files_as_people_save_them_give_the_same_rows(read, content):
    assert read(content) == EXPECTED


def test_rows_without_ids_are_numbered(read):
    assert read("state\nfirst\n\nsecond\n") == [Row(1, "first"), Row(2, "second")]
    assert read('{"state": ["a"], "label": true}\n{"id": 0, "state": 5}') == [
        Row(1, ["a"], label=True),
        Row(0, "5"),
    ]


def test_a_bad_line_is_a_bad_row_and_the_rest_are_read(read):
    first, second, third, fourth = read('{"state": "cut\n\n[1]\n{"id": "x"}\n{"state": "fine"}')
    assert first.reason.startswith("Line 1: Not valid JSON")
    assert second == BadRow(2, "Line 3 is not a JSON object.")
    assert third == BadRow("x", "Line 4 has no `state`.")
    assert fourth == Row(4, "fine")


def test_a_first_row_that_was_cut_is_not_taken_for_a_title(read):
    cut, whole = read('te": "a"}\n{"state": "b"}')
    assert cut.reason.startswith("Line 1: Not valid JSON")
    assert whole == Row(2, "b")


def test_an_unclosed_quote_costs_only_its_own_row(read):
    first, broken, last = read('id,state\na,fine\nb,"open\nc,not swallowed\n')
    assert (first.state, last.state) == ("fine", "not swallowed")
    assert broken.reason.startswith("Line 3: The row has a stray or unclosed quote")


def test_an_unquoted_separator_does_not_cut_a_state_short(read):
    (row,) = read("id,state\na,Hello, where is it?\n")
    assert row.id == "a"
    assert row.reason.startswith("Line 2 has 3 cells under 2 columns")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,text\na,b\n", "`state` column"),
        ("state,State\na,b\n", "more than one `state`"),
        ('[\n{"state": "a"}\n]', "one object on each line"),
        ("id,state\na,é\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, content, words):
    with pytest.raises(Invalid, match=words):
        read(content)


def test_a_missing_file_is_refused_before_the_first_row(tmp_path):
    with pytest.raises(Invalid, match="No such file"):
        rows_in(tmp_path / "missing")


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "LONGEST_ROW", 100)
    with pytest.raises(TooLarge):
        read("state\n" + "x" * 101)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.text().map(str.strip), max_size=4), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path, states, separator):
    path = tmp_path / "rows.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "state"), *enumerate(states)])
    assert list(rows_in(path)) == [Row(str(n), state) for n, state in enumerate(states)]
