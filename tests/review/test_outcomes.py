import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracejudge.domain.errors import Invalid
from tracejudge.domain.labels import blank, fields_of, outcome_in, outcome_of
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.domain.review import RubricItem, Scale
from tracejudge.review import prompts

NOUL = Noul(instructions="Upset?")
TOPIC = Choice(criteria=dict.fromkeys(["card_arrival", "Refund", "7", "-7", "US", "us"]))
MOOD = Score(criteria=["calm", "Rather cross", "furious"])
STARS = Score(criteria=["1", "2", "3"])


@pytest.mark.parametrize(
    ("question", "spellings", "outcome"),
    [
        (NOUL, [True, "TRUE", " Yes ", "y", 1, 1.0, "1,0", "\uff11", "\uff39es"], 0),
        (NOUL, [False, "False", "no", 0, "0.0"], 1),
        (TOPIC, ["card_arrival", "Card Arrival", " card-arrival"], 0),
        (TOPIC, [7, 7.0, "7"], 2),
        (TOPIC, ["us"], 5),
        (MOOD, [1, 1.0, "1", "rather  cross"], 1),
        (STARS, [0, "1", "1.0"], 0),
    ],
)
def test_a_label_is_read_as_people_write_it(question, spellings, outcome):
    assert {outcome_of(question, spelling) for spelling in spellings} == {outcome}


@pytest.mark.parametrize(
    ("question", "typed", "message"),
    [
        (NOUL, 0.7, "neither yes nor no"),
        (TOPIC, "refnud", "Did you mean 'Refund'"),
        (TOPIC, "Us", "could mean 'US' or 'us'"),
        (MOOD, 3, "from 0 to 2"),
        (MOOD, 1.5, "from 0 to 2"),
        (MOOD, True, "from 0 to 2"),
        (STARS, "0", "not one of 1, 2, 3"),
    ],
)
def test_what_is_no_outcome_is_refused_with_the_reason(question, typed, message):
    with pytest.raises(Invalid, match=message):
        outcome_of(question, typed)


@given(st.lists(st.text(min_size=1), min_size=2, max_size=6, unique=True))
def test_a_stored_label_reads_back_as_its_outcome(names):
    for question in (NOUL, Choice(criteria=dict.fromkeys(names)), Score(criteria=names)):
        for outcome in range(len(question.outcomes)):
            assert outcome_in(question, *fields_of(question, outcome)) == outcome


def test_each_category_of_a_rubric_is_stored_as_itself():
    codes = [{"value": 4000001, "label": "late"}, {"value": 4000002, "label": "lost"}]
    scale = Scale(type="categorical", categories=codes)
    prompt = prompts.of_rubric(RubricItem(feedback_key="code"), scale)

    label = prompt.answered(blank("code", "run", None, None), prompt.options[1].id)

    assert (label.score, label.value) == (4000002, "lost")
    with pytest.raises(ValueError, match="of its own"):
        Scale(type="categorical", categories=[codes[0], codes[1] | {"value": 4000001}])
