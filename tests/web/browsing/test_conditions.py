import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracejudge.domain import filters
from tracejudge.domain.errors import Invalid
from tracejudge.web.browsing import conditions
from tracejudge.web.browsing.conditions import EXPRESSION, FIELDS, Condition

AWKWARD = ["or", "NOT", "-x", "a.score", "*", 'say "hi"', "a b", "50%", "\\", "x:y", "(", "é"]
texts = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=8).filter(str.strip)
TEXT_FIELDS = ["name", "tags", "*", "inputs", "feedback", "feedback_value", "metadata_value"]


@st.composite
def rows(draw):
    name = draw(st.sampled_from(TEXT_FIELDS))
    field = FIELDS["runs"][name]
    operator = draw(st.sampled_from([op for op in field.operators if op[0] not in "gl"]))
    value = "" if operator.endswith("exists") else draw(texts)
    return Condition(name, operator, value, draw(texts) if field.path else "")


@given(st.lists(rows(), max_size=4))
def test_rows_come_back_from_their_text(written):
    assert conditions.read(conditions.write(written, "runs"), "runs") == written


@pytest.mark.parametrize(
    "text",
    [
        'name:doc* latency:>200ms is_root:true -error:* "late refund"',
        "status:error (name:a OR name:b) start_time:>2027-01-01",
        "feedback.tone.score:[0.2 TO 0.8} feedback.topic.value:billing",
        'and(eq(metadata_key, "env"), neq(metadata_value, "prod"), in(name, ["a", "b"]))',
        'and(eq(feedback_key, "a"), gt(feedback_score, 1), eq(feedback_key, "b"))',
        'and(eq(name, ""), eq(metadata_value, "prod"))',
    ],
)
def test_opening_the_builder_and_applying_keeps_a_filter_s_meaning(text):
    again = conditions.write(conditions.read(text, "runs"), "runs")

    assert filters.clauses(filters.parse(again)) == filters.clauses(filters.parse(text))


def test_rows_are_written_as_a_person_would():
    written = [
        Condition("turn_count", "gt", "2"),
        Condition("feedback_score", "lt", "0.5", "is solved"),
    ]

    assert conditions.write(written, "threads") == 'turn_count:>2 feedback."is solved".score:<0.5'


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (Condition("latency", "gt", "soon"), "Condition 2: 'latency' takes seconds"),
        (Condition("feedback_score", "gt", "1"), "Condition 2: Name a key"),
        (Condition("name", "eq", " "), "Condition 2: Give a value"),
        (Condition("name", "gt", "a"), "Condition 2: Choose a field"),
        (Condition(EXPRESSION, value="(a"), "Condition 2: A bracket is not closed"),
    ],
)
def test_a_mistake_names_its_row(row, message):
    with pytest.raises(Invalid, match=message):
        conditions.write([Condition("name", "eq", "a"), row], "runs")
