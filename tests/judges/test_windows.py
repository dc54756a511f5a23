import base64
import random
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.judges.protocol import Skipped
from tracejudge.judges.windows import Reading, estimate_tokens, read

FACTS = [f"Fact number {number} is true." for number in range(200)]
LONG = " ".join(FACTS)
IMAGE = base64.b64encode(random.Random(0).randbytes(30_000)).decode()


def words(text):
    return len(text.split())


def test_a_state_that_fits_is_left_as_it_is():
    state = {"input": "Hello {there}", "turns": [1, None]}
    assert read(state, 100) == Reading([state], {})


@pytest.mark.parametrize(
    "state",
    [
        f"Context: {LONG}\nUser: Is it so?\nAssistant: It is so.",
        f"User: Is it so?\nContext: {LONG}\nAssistant: It is so.",
        f"Context: {LONG}\nUser: Hello\nAssistant: Hi\nUser: Is it so?\nAssistant: It is so.",
        f"Context: see\nNote: a\nNote: {LONG}\nUser: Is it so?\nAssistant: It is so.\nNote: b",
        f"## Context\n{LONG}\n## Question\nIs it so?\n## Answer\nIt is so.",
        f"<context>{LONG}</context>\n<user>Is it so?</user>\n<reply>It is so.</reply>",
        f"{LONG}\n\nQuestion: Is it so?\nAnswer: It is so.",
        {"context": LONG, "input": "Is it so?", "output": "It is so."},
        {"run": {"documents": FACTS, "input": "Is it so?"}, "output": "It is so."},
    ],
    ids=range(9),
)
def test_short_fields_are_in_every_window_and_every_sentence_is_in_one(state):
    reading = read(state, 120, words)
    assert reading.notes == {"windows": len(reading.windows)}
    assert 8 <= len(reading.windows) <= 13
    for window in reading.windows:
        assert "Is it so?" in window
        assert "It is so." in window
        assert words(window) <= 120
    assert all(any(fact in window for window in reading.windows) for fact in FACTS)


def test_windows_overlap_keep_their_order_and_repeat_the_label():
    windows = read({"context": LONG}, 120, words).windows
    numbers = [[int(number) for number in re.findall(r"\d+", window)] for window in windows]
    assert all(window.startswith("context: ") for window in windows)
    for earlier, later in pairwise(numbers):
        assert earlier[0] <= later[0] <= earlier[-1] < later[-1]


def test_a_narrow_part_makes_small_windows_unless_a_long_reply_is_kept():
    assert max(map(words, read(LONG, 300, words, part=50).windows)) <= 50
    reply = "Yes. " * 150
    windows = read({"context": LONG, "output": reply}, 300, words, part=50).windows
    assert all(reply.strip() in window and words(window) <= 300 for window in windows)
    assert len(windows) < 10


def test_a_long_conversation_is_read_in_order_and_its_last_window_is_full():
    turns = [f"{('User', 'Assistant')[n % 2]}: {fact}" for n, fact in enumerate(FACTS)]
    windows = read("\n".join(turns), 120, words).windows
    assert windows[0].startswith(turns[0])
    assert windows[-1].endswith("\n".join(turns[-18:]))
    assert turns[-1] not in windows[0]


texts = st.lists(
    st.sampled_from(["User: ", "Note: ", "\n", " ", ". ", "word", "x" * 90, "。", "## A\n"])
    | st.text(max_size=20),
    max_size=60,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(texts, texts, st.integers(40, 200), st.booleans())
def test_no_window_overflows_and_no_character_is_lost(first, second, room, as_object):
    marks = [chr(0x4E00 + number) for number in range(len(first) + 1)]
    text = "".join(mark + part for mark, part in zip(marks, [*first, "!"], strict=True))
    state = {"a": text, "b" * room: "".join(second)} if as_object else text + "".join(second)
    windows = read(state, room, ceiling=10**6).windows
    if windows != [state]:
        assert max(map(estimate_tokens, windows)) <= room
        assert set("".join(text.split())) <= set("".join(windows))


@pytest.mark.parametrize(
    "state", ["", " \n", {}, [], {"input": "", "more": [None, {}]}, "User: \nAssistant:"]
)
def test_an_empty_state_is_skipped(state):
    with pytest.raises(Skipped, match="empty"):
        read(state, 100)


@pytest.mark.parametrize("state", [{"count": 0}, [False], "?", "User: no"])
def test_a_small_state_is_not_empty(state):
    assert read(state, 100).windows == [state]


def test_a_state_past_the_ceiling_is_skipped_and_a_huge_one_is_not_even_counted():
    with pytest.raises(Skipped, match="longer than the 999 tokens"):
        read(LONG, 100, words, ceiling=999)
    with pytest.raises(Skipped, match="1,600 tokens"):
        read(LONG * 100, 100, count=None)


def test_media_becomes_a_placeholder_before_the_state_is_measured():
    state = {"input": f"See data:image/png;base64,{IMAGE} here", "parts": [{"data": IMAGE}]}
    assert read(state, 100) == Reading(
        [{"input": "See [image omitted] here", "parts": [{"data": "[file omitted]"}]}],
        {"media_replaced": 2},
    )
    with pytest.raises(Skipped, match="only media"):
        read(f"User: data:audio/wav;base64,{IMAGE}", 100)


@pytest.mark.parametrize("text", ["ACGT" * 200, "0123456789abcdef" * 50, f"key={IMAGE[:100]}"])
def test_other_long_words_are_not_taken_for_media(text):
    assert read(text, 1000) == Reading([text], {})


NOUL = Noul(instructions="Is it?"), [(0.2, 0.8), (0.9, 0.1), (0.1, 0.9), (0.4, 0.6)]
CHOICE = Choice(criteria=dict.fromkeys("abc")), [(0.8, 0.1, 0.1), (0.3, 0.6, 0.1)]
SCORE = Score(criteria=list("abc")), [(0.5, 0.5, 0), (0, 0.2, 0.8), (0.1, 0.8, 0.1)]


@pytest.mark.parametrize(
    ("case", "combine", "noted", "expected"),
    [
        (NOUL, None, "any", (0.9, 0.1)),
        (NOUL, "all", "all", (0.1, 0.9)),
        (NOUL, "mean", "mean", (0.4, 0.6)),
        (NOUL, "last", "last", (0.4, 0.6)),
        (CHOICE, None, "mean", (0.55, 0.35, 0.1)),
        (CHOICE, "any", "any", (8 / 15, 6 / 15, 1 / 15)),
        (CHOICE, "all", "all", (0.6, 0.2, 0.2)),
        (SCORE, None, "mean", (0.2, 0.5, 0.3)),
        (SCORE, "any", "any", (0, 0.2, 0.8)),
        (SCORE, "all", "all", (0.5, 0.5, 0)),
    ],
)
def test_each_question_chooses_how_its_windows_combine(case, combine, noted, expected):
    question, rows = case[0].model_copy(update={"combine": combine}), case[1]
    verdicts = [
        Verdict({"q": Answer(question, row, "m", reported={"score": 9})}, 10) for row in rows
    ]
    verdict = Reading(["text"] * len(rows), {"windows": len(rows)}).merge(verdicts)
    answer = verdict.results["q"]
    assert answer.probabilities == pytest.approx(expected)
    assert answer.notes == {"windows": len(rows), "combine": noted}
    assert answer.reported == {}
    assert verdict.input_tokens == 10 * len(rows)


def test_a_failure_in_one_window_fails_that_question_alone():
    answer = Answer(NOUL[0], (0.3, 0.7), "m")
    verdicts = [Verdict({"a": answer, "b": answer}), Verdict({"a": Failure("No."), "b": answer})]
    results = Reading(["one", "two"], {}).merge(verdicts).results
    assert results["a"] == Failure("No.")
    assert results["b"].probabilities == (0.3, 0.7)
