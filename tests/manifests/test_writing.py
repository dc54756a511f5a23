"""Whatever an evaluator holds, writing it and reading it back gives the same evaluator."""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tracejudge.api.rule_bodies import EvaluatorFields
from tracejudge.manifests import writing
from tracejudge.manifests.loading import load
from tracejudge.manifests.reading import read

AWKWARD = [
    *("yes", "No", "null", "~", "<<", "=", "007", "1.10", "1e3", "2027-01-15", "---", "...", "- a"),
    *("a: b", "a #b", "*a", "&a", "!a", "|", "'", '"', "\\", "退款", "😀", "x" * 130),
    *(" ", "\n", "\n\n", "\r\n", "\t", "\x85", "\u2028", "\ufeff", "\xa0", "\0"),
    *("\u3000", "\u200d"),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=4).map("".join)
filled = texts.filter(lambda text: text.strip("\ufeff \x1c\x1d\x1e\x1f").strip())
keys = filled.map(str.strip).filter(lambda text: min(text) >= " " and len(text) < 150)
asked = {"instructions": filled, "combine": st.sampled_from([None, "any", "last"])}
questions = st.one_of(
    st.fixed_dictionaries(
        {"type": st.just("noul"), **asked, "yes": filled, "no": st.none() | filled}
    ),
    st.fixed_dictionaries(
        {
            "type": st.just("choice"),
            **asked,
            "options": st.dictionaries(filled, st.none() | texts, min_size=2, max_size=4),
        }
    ),
    st.fixed_dictionaries(
        {"type": st.just("score"), **asked, "levels": st.lists(texts, min_size=2, max_size=4)}
    ),
)
prose = texts.map(lambda text: text.replace("{", "").replace("}", ""))


@st.composite
def definitions(draw):
    """Made as the API makes them."""
    style, variable = draw(st.sampled_from([("mustache", "{{x}}"), ("f-string", "{x}")]))
    message = st.tuples(st.just("human") | texts, st.tuples(prose, prose).map(variable.join))
    return EvaluatorFields(
        questions=draw(st.dictionaries(keys, questions, min_size=1, max_size=3)),
        prompt=draw(st.lists(message, max_size=3)),
        template_format=style,
        variable_mapping={"x": "input.问题"},
        mask=draw(st.sampled_from([False, True, ["email"]])),
        model=draw(st.none() | texts),
        timeout_seconds=draw(st.sampled_from([None, 1e-7, 2.5, 30])),
    ).definition()


@settings(max_examples=150)
@given(definitions())
def test_an_evaluator_survives_the_round_trip(definition):
    text = writing.to_file({"evaluators": {"e": writing.evaluator_fields(definition, {})}})
    read_back = load(text.encode()).manifest.evaluators["e"].definition
    assert read_back.model_dump_json() == definition.model_dump_json()


@settings(max_examples=200)
@given(
    st.dictionaries(texts, st.dictionaries(texts, texts | st.lists(texts, max_size=2), max_size=2))
)
def test_other_parsers_read_an_export_as_we_do(entries):
    sections = {"first": entries, "second": list(entries.values())}
    text = writing.to_file(sections)
    document, problems = read(text.encode())
    assert (document.value, problems) == (sections, [])
    assert yaml.safe_load(text) == sections
