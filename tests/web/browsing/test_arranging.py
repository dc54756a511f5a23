"""Trees, readings and cells, without a server."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import Run
from tracejudge.web.browsing import exports, readings, trees
from tracejudge.web.browsing.contents import content_of


def runs_with(parents):
    return [
        Run(pk=n, id=str(n), project_pk=1, trace_id="t", parent_id=None if p is None else str(p))
        for n, p in enumerate(parents)
    ]


@given(st.lists(st.none() | st.integers(0, 12), max_size=10))
def test_any_parents_give_a_tree_of_every_run(parents):
    nodes = trees.arrange(runs_with(parents))

    assert sorted(node.run.pk for node in nodes) == list(range(len(parents)))
    path = []
    for run, depth, flaw in nodes:
        path[depth:] = [run.id]
        if depth:
            assert (run.parent_id, flaw) == (path[depth - 1], None)
        else:
            assert (flaw is None) == (run.parent_id is None)
            assert (flaw == "orphan") == (int(run.parent_id or 0) >= len(parents))


def test_a_cycle_is_opened_at_one_of_its_own_runs():
    nodes = trees.arrange(runs_with([1, 2, 1]))

    assert [(node.run.id, node.depth, node.flaw) for node in nodes] == [
        ("1", 0, "cycle"),
        ("0", 1, None),
        ("2", 1, None),
    ]


def test_a_chain_deeper_than_the_stack():
    assert trees.arrange(runs_with([None, *range(5000)]))[-1].depth == 5000


@pytest.mark.parametrize(
    ("chance", "word"), [(0, "no"), (0.39, "no"), (0.4, "unsure"), (0.6, "unsure"), (0.61, "yes")]
)
def test_a_noul_reads_as_a_word(chance, word):
    assert readings.of_answer({"type": "noul", "noul": chance}).word == word


@pytest.mark.parametrize(
    "details",
    [
        "text",
        {"typesafe": [1]},
        {"typesafe": {"type": "choice", "choice": "a", "probabilities": {"a": "most"}}},
        {"typesafe": {"type": "noul", "noul": 0.9}},
    ],
)
def test_feedback_that_only_looks_like_an_answer_shows_its_own_score(details):
    source = {"metadata": details}
    entry = Feedback(id="1", key="k", score=0.1, source=source, created_at=0, modified_at=0)

    assert readings.of_feedback(entry) == readings.Reading(score=0.1)


def test_fields_beside_a_chat_are_kept():
    found = content_of({"messages": [{"role": "user", "content": "Hi"}], "context": "Open at 9"})

    assert found == ([{"role": "user", "content": "Hi"}], {"context": "Open at 9"})


def cells(*values):
    text = io.StringIO(exports.as_csv([values]), newline="")
    return next(csv.reader(text, quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize(
    "formula", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1"]
)
def test_a_formula_is_text(formula):
    assert cells(formula) == [f"'{formula}"]


def test_other_cells_are_as_they_were():
    assert cells(-0.5, 'a,"b"\n=c;=d', None, {"a": 1}) == [-0.5, 'a,"b"\n=c;=d', "", '{"a":1}']


@pytest.mark.parametrize("character", ["a", "😀"])
def test_a_cell_fits_in_a_spreadsheet_and_says_that_it_was_cut(character):
    [cell] = cells("x" + character * 40_000)

    assert len(cell.encode("utf-16-le")) // 2 < 32_767
    assert cell.endswith(character + exports.CUT)
