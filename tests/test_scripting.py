"""The Python API."""

import datetime
import gc
import itertools
import json

import pytest

import tracejudge
from tests.judges.asking import STATE, WIRE_QUESTIONS, compatible
from tests.loopback_jev import UNAUTHORIZED, LoopbackJev, Scripted, answer_for, status
from tracejudge.judges import retry
from tracejudge.scripting import running

NOUL = {"type": "noul", "instructions": "So?"}


@pytest.fixture
def jev(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_PAUSE", 0)
    with LoopbackJev() as server:
        yield server
        tracejudge.close()


def test_three_lines_with_the_bundled_judge(monkeypatch, jev):
    monkeypatch.setenv("TRACEJUDGE_LOCAL_MODEL", "google/flan-t5-small")
    question = {"type": "choice", "instructions": "What is it about?"}
    question["criteria"] = {"football": None, "cooking": None}
    result = tracejudge.judge("The striker scored twice in the cup final.", question)
    assert result["answers"]["answer"]["choice"] == "football"


async def test_it_works_inside_a_running_event_loop_as_in_a_notebook(jev):
    answers = tracejudge.judge(STATE, WIRE_QUESTIONS, compatible(jev))["answers"]
    assert answers == {name: answer_for(STATE, asked) for name, asked in WIRE_QUESTIONS.items()}


def test_rows_may_be_texts_or_mappings_of_any_python_values(jev):
    rows = ["text", {"id": "x", "state": {"on": datetime.date(2027, 1, 2), "s": "\ud800"}}, {}, ""]
    results = list(tracejudge.judge_rows(rows, NOUL, compatible(jev)))
    assert results == [
        {"id": 1, "answers": {"answer": answer_for("text", NOUL)}},
        {"id": "x", "answers": {"answer": answer_for({"on": "2027-01-02", "s": "\ufffd"}, NOUL)}},
        {"id": 3, "error": "Row 3 has no `state`."},
        {"id": 4, "error": "The state is empty."},
    ]


def test_a_table_is_not_mistaken_for_its_column_names_nor_a_gap_for_text(jev):
    with pytest.raises(tracejudge.UserError, match="list of rows"):
        tracejudge.judge_rows({"id": [1], "state": ["Hi"]}, NOUL, compatible(jev))
    results = tracejudge.judge_rows([{"state": float("nan")}], NOUL, compatible(jev))
    assert list(results) == [{"id": 1, "error": "Row 1 has no `state`."}]


def test_records_are_read_as_a_files_rows_are_and_an_odd_one_fails_alone(jev):
    rows = [{"ID": "a", "State": "é".encode()}, {"state": {(1, 2): "x"}}]
    rows.append({"id": float("nan"), "state": 5})
    named, odd, number = tracejudge.judge_rows(rows, NOUL, compatible(jev))
    assert named == {"id": "a", "answers": {"answer": answer_for("é", NOUL)}}
    assert odd["error"].startswith("Row 2: This cannot be written as JSON")
    assert number == {"id": 3, "answers": {"answer": answer_for("5", NOUL)}}


def test_rows_keep_their_order_and_are_read_only_a_little_ahead(jev):
    jev.script(status(429, retry_after_ms=200))
    numbers = itertools.count()
    endless = (f"Row {number}" for number in numbers)
    results = tracejudge.judge_rows(endless, NOUL, compatible(jev, max_in_flight=4))
    for number, result in zip(range(100), results, strict=False):
        assert result["answers"]["answer"] == answer_for(f"Row {number}", NOUL)
    assert next(numbers) <= 100 + 4 * 4


def test_a_failed_question_is_listed_beside_the_answers(jev):
    jev.script(Scripted(200, {"model": "m", "answers": {"a": {"noul": 1}}}))
    assert tracejudge.judge("Hi", {"a": NOUL, "b": NOUL}, compatible(jev)) == {
        "answers": {"a": {"type": "noul", "noul": 1.0}},
        "failures": {"b": "m gave no answer to this question."},
    }


@pytest.mark.parametrize(
    ("outage", "words"),
    [(UNAUTHORIZED, "401"), (status(500), "in a row"), (status(429, retry_after=3600), "in a row")],
)
def test_a_fault_that_every_row_would_meet_stops_the_run(jev, monkeypatch, outage, words):
    monkeypatch.setattr(running, "MOST_UNAVAILABLE", 5)
    jev.outage = outage
    endless = (f"Row {number}" for number in itertools.count())
    with pytest.raises(tracejudge.UserError, match=words):
        list(tracejudge.judge_rows(endless, NOUL, compatible(jev, max_in_flight=2)))


def test_rows_before_an_unreadable_part_are_still_answered(jev, tmp_path):
    readable = b"id,state\na,one\nb,two\n" + b"\n" * 20_000
    (path := tmp_path / "rows.csv").write_bytes(readable + b"c,caf\xe9\n")
    results = tracejudge.judge_rows(path, NOUL, compatible(jev))
    assert [next(results)["id"], next(results)["id"]] == ["a", "b"]
    with pytest.raises(tracejudge.UserError, match="UTF-8"):
        next(results)


def test_an_open_quote_costs_only_its_row(jev, tmp_path):
    (path := tmp_path / "rows.csv").write_text('id,state\na,one\nb,"open\nc,three\n')
    first, broken, last = tracejudge.judge_rows(path, NOUL, compatible(jev))
    assert [(row["id"], list(row["answers"])) for row in (first, last)] == [
        ("a", ["answer"]),
        ("c", ["answer"]),
    ]
    assert broken["error"].startswith("Line 3: The row has a stray or unclosed quote")


@pytest.mark.parametrize(
    ("questions", "names"),
    [
        (NOUL, ["answer"]),
        (NOUL | {"type": "Noul"}, ["answer"]),
        ({"type": NOUL, "questions": NOUL}, ["type", "questions"]),
        ({"model": "jev-latest", "state": "x", "questions": {"q": NOUL}}, ["q"]),
    ],
)
def test_questions_may_be_bare_named_or_in_a_whole_request(jev, questions, names):
    assert list(tracejudge.judge("Hi", questions, compatible(jev))["answers"]) == names


@pytest.mark.parametrize(
    ("questions", "words"),
    [
        ({}, "at least one question"),
        ([NOUL], "Questions are an object"),
        ({"instructions": "So?"}, "'answer': its type must be noul, choice or score"),
        ({"q": {"type": "noul"}}, "'q': a noul needs instructions"),
        ({"q": {"type": "score", "criteria": {"a": 1}}}, "'q': criteria: .*list"),
        ({"q": {"type": "choice", "criteria": {"only": None}}}, "'q'.*2 to 255 options"),
    ],
)
def test_bad_questions_are_named(jev, questions, words):
    with pytest.raises(tracejudge.UserError, match=words):
        tracejudge.judge_rows([], questions, compatible(jev))


def test_a_name_given_twice_in_a_file_is_refused(jev, tmp_path):
    (path := tmp_path / "questions.json").write_text(
        f'{{"q": {json.dumps(NOUL)}, "q": {json.dumps(NOUL)}}}'
    )
    with pytest.raises(tracejudge.UserError, match="'q' is given twice"):
        tracejudge.judge("Hi", path, compatible(jev))


def test_a_bad_setting_is_one_error_and_no_warning(jev, monkeypatch, recwarn):
    monkeypatch.setenv("TRACEJUDGE_REMOTE_CAPACITY", "0")
    with pytest.raises(ValueError, match="remote_capacity"):
        tracejudge.judge("Hi", NOUL, compatible(jev))
    gc.collect()
    assert not [warning for warning in recwarn if "never awaited" in str(warning.message)]
