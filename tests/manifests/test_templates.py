import json
from dataclasses import asdict

import pytest

from benchmarks.templates import TEST_SETS, subject_of
from tracejudge.domain.judges import Limits
from tracejudge.manifests import templates
from tracejudge.manifests.loading import load


def definition(entry):
    return load(f"evaluators: {{e: {entry}}}".encode()).manifest.evaluators["e"].definition


@pytest.fixture
def measurements(tmp_path, monkeypatch):
    monkeypatch.setattr(templates, "MEASUREMENTS", tmp_path / "measurements.json")
    templates.catalogue.cache_clear()
    yield templates.MEASUREMENTS
    templates.catalogue.cache_clear()


def test_every_template_can_be_used_as_it_is():
    names = [template.name for template in templates.catalogue()]
    assert names == [*TEST_SETS, "frustration", "task-resolved"]
    subject = subject_of({"input": "Who?", "context": "Ada did.", "output": "Ada."})
    for template in templates.catalogue():
        assert definition(f"{{template: {template.name}}}") == template.definition
        Limits().check(template.definition.questions, "local")
        assert template.definition.state.render(subject)


def test_what_the_templates_show_the_judge():
    subject = subject_of({"input": "Who?", "context": "Ada did.", "output": "Ada."})
    states = {each.name: each.definition.state.render(subject) for each in templates.catalogue()}
    assert states["refusal"] == "User: Who?\nAssistant: Ada."
    assert states["user-intent"] == "User: Who?"
    context, answer = states["groundedness"].split("\n\n")
    assert ("Ada did." in context, answer) == (True, "Answer: Ada.")


def test_overrides_change_only_what_they_name():
    shipped = templates.get("groundedness").definition
    changed = definition(
        "{template: groundedness, judge: semif, variables: {context: input.docs},"
        " questions: {grounded: {no: Made up.}, short: Is it short}}"
    )
    assert changed.judge.model == "semif"
    assert changed.state.prompt == shipped.state.prompt
    assert changed.state.variable_mapping["context"] == "input.docs"
    assert list(changed.questions) == ["grounded", "short"]
    meanings = shipped.questions["grounded"].outcomes | {"false": "Made up."}
    assert changed.questions["grounded"].outcomes == meanings
    assert list(definition("{template: refusal, questions: {refusal: , q: x}}").questions) == ["q"]
    assert definition("{template: groundedness}") == shipped


def test_a_figure_is_shown_only_for_the_wording_that_was_measured(measurements):
    measurements.write_text("{}")
    wording = templates.fingerprint(templates.get("refusal").definition)
    templates.catalogue.cache_clear()
    figures = {
        "refusal": templates.Measurement(0.75, 0.5, "a set", 8, "a model", wording),
        "groundedness": templates.Measurement(0.9, 0.5, "a set", 8, "a model", "older wording"),
    }
    measurements.write_text(json.dumps({name: asdict(each) for name, each in figures.items()}))
    assert templates.get("refusal").accuracy.startswith("75% on 8 rows of a set with a model")
    assert templates.get("groundedness").accuracy == "unmeasured"
