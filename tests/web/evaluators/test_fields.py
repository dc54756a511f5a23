"""Whatever the API can store passes through the form's fields unchanged."""

from hypothesis import given

from tests.manifests.test_writing import definitions
from tracejudge.web.evaluators import question_fields, state_fields
from tracejudge.web.evaluators.fields import Fields, flattened


def in_order(questions):
    return [(key, asked.model_dump_json()) for key, asked in questions.items()]


@given(definitions())
def test_untouched_fields_give_back_what_is_stored(stored):
    rows = question_fields.show(stored.questions)["rows"]
    form = Fields(dict(flattened({"questions": rows, "state": state_fields.show(stored.state)})))

    from_rows = question_fields.read(form, stored.questions, None)
    from_json = question_fields.from_json(question_fields.rows_as_json(form, stored.questions))

    assert in_order(from_rows) == in_order(from_json) == in_order(stored.questions)
    assert state_fields.read(form, stored.state) == stored.state
    assert form.mistakes == {}
