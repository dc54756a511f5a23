"""Reading a file: what it means, and how its mistakes are reported."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests import needs
from tracejudge.domain.questions import Noul
from tracejudge.domain.rules import ROOT_RUNS
from tracejudge.manifests.loading import json_schema, load
from tracejudge.manifests.problems import BadManifest

SAMPLE = Path(__file__).with_name("sample.yaml").read_text()
WORDS = [
    "yes",
    "no",
    "true",
    "False",
    "on",
    "null",
    "~",
    "1.10",
    "007",
    "0x1F",
    "2027-01-15",
    "1:30",
]


def manifest(text):
    return load(text.encode()).manifest


def definition(body):
    return manifest(f"evaluators:\n  e:\n    {body}").evaluators["e"].definition


def rule(fields=""):
    return manifest(f"rules: [{{evaluator: e, project: p, {fields}}}]").rules[0]


def problems(content):
    with pytest.raises(BadManifest) as caught:
        load(content.encode() if isinstance(content, str) else content)
    return [f"{p.line}:{p.column} {p.message}" for p in caught.value.problems]


def test_the_sample_means_what_it_says():
    read = manifest(SAMPLE)
    support = read.evaluators["support"].definition
    assert support.state.prompt == [("human", "Customer: {{question}}\nAgent: {{answer}}\n")]
    assert support.state.mask == ["email", "card"]
    assert support.questions["polite"] == Noul(instructions="Is the agent polite?")
    assert support.questions["resolved"].outcomes["false"] == "It is not."
    assert [asked.type for asked in support.questions.values()][2:] == ["choice", "score"]
    assert [each.policy.sampling_rate for each in read.rules] == [1, 0.25, 1]
    assert [each.paused for each in read.rules] == [False, False, True]


def test_unquoted_words_and_numbers_stay_as_they_were_written():
    listed, keyed = ", ".join(WORDS), ", ".join(f"{word} : {word}!" for word in WORDS)
    questions = definition(
        f"""questions:
      no: {{instructions: no, options: [{listed}]}}
      1.10: {{instructions: 1.10, options: {{{keyed}}}}}
      null: {{instructions: x, levels: [{listed}]}}
      on: {{instructions: x, true: yes, no: 007}}"""
    ).questions
    assert list(questions["no"].outcomes) == WORDS
    assert questions["1.10"].outcomes == {word: f"{word}!" for word in WORDS}
    assert questions["null"].criteria == WORDS
    assert questions["on"].outcomes == {"true": "yes", "false": "007"}


def test_real_booleans_and_numbers_still_work():
    read = rule(
        "threads: yes, paused: off, extend_retention: False, sampling_rate: 1e-1, name: 007"
    )
    assert (read.threads, read.paused, read.extend_retention) == (True, False, False)
    assert (read.sampling_rate, read.name) == (0.1, "007")
    assert definition("{mask: on, questions: {q: x}}").state.mask is True


@pytest.mark.parametrize("text", ["2027-01-15", "20270115", "2027-01-15 02:00:00+02:00"])
def test_a_date_is_a_date(text):
    assert rule(f"backfill_from: {text}").backfill_from == datetime(2027, 1, 15, tzinfo=UTC)


def test_the_default_filter_is_root_runs_and_an_empty_one_is_every_run():
    assert (rule().policy.filter, rule('filter: ""').policy.filter) == (ROOT_RUNS, None)


def test_anchors_and_merges():
    first, second = manifest(
        "rules:\n- &r {evaluator: e, project: a, sampling_rate: 0.5}\n- {<<: *r, project: b}"
    ).rules
    assert (first.project, second.project, second.sampling_rate) == ("a", "b", 0.5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    saved = ("---\n" + SAMPLE + "---\n").replace("\n", "\r\n").encode(encoding)
    assert load(saved).manifest == manifest(SAMPLE)


def test_every_mistake_is_reported_at_once_with_its_place():
    text = SAMPLE
    for right, wrong in {
        "template: personal-data": "template: personal_data",
        "{{answer}}": "{{anser}}",
        "[email, card]": "[email, crad]",
        "no: It is not.": "yes: It is not.",
        "levels:": "level:",
        "has(tags": "has(tgas",
        "0.25": "25",
        "2027-01-01": "01/02/2027",
        "paused: true": "is_enabled: false",
    }.items():
        text = text.replace(right, wrong)
    expected = [
        ("3:15", "Did you mean 'personal-data'?"),
        ("6:12", "Did you mean 'answer'?"),
        ("12:19", "Did you mean 'card'?"),
        ("18:9", "'yes' is given twice, here and on line 17."),
        ("27:9", "`level` is not a known key. Did you mean 'levels'?"),
        ("38:13", "Did you mean 'tags'?"),
        ("39:20", "`sampling_rate` should be less than or equal to 1."),
        ("40:20", "Write a date as 2027-01-15, or a time as 2027-01-15T09:30:00Z."),
        ("46:5", "Use `paused`."),
    ]
    for found, (place, ending) in zip(problems(text), expected, strict=True):
        assert found.startswith(f"{place} ")
        assert found.endswith(ending)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("state: {{input}}", "3:12 YAML reads an unquoted {{ as a mapping. Put the text in quotes"),
        ("state: {{input}} and {{output}}", "3:12 YAML reads an unquoted {{"),
        ("state:\n      User: {{input}}", "4:13 YAML reads an unquoted {{"),
        ("state: User: {{input}}", "If the colon is text: Put the text in quotes"),
        ("{state: {input}, questions: {q: x}}", "Put text in quotes"),
        ("questions: {q: !important x}", "If the ! is text"),
        ("questions: {q: *really*}", "not valid YAML"),
        ("questions: {q: *really}", "If the * is text"),
        ("questions:\n\tq: x", "4:1 This is not valid YAML"),
        ("questions: {q: {instructions: x, options: {a:\xa0b, c}}}", "no-break or wide space"),
        ("questions: {}", "`questions` should have at least 1 item"),
        ("questions: {q: }", "`q` has no value."),
        ("questions: {q: {instructions: x, options: [a, a]}}", "'a' is given twice"),
        ("questions: {q: {instructions: x, options: [a: b]}}", "with no dashes"),
        ("questions: {q: {instructions: x, options: [a], yes: y}}", "`yes` belongs to a noul"),
        ("questions: {q: {instructions: x, yes: a, true: b}}", "are the same key"),
        ("questions: {q: {options: [a, b]}}", "needs `instructions`"),
        ("{mask: maybe, questions: {q: x}}", "`mask` must be true or false."),
        ("{judge: {base_uri: x}, questions: {q: x}}", "Did you mean 'base_url'?"),
        ("judge: local", "2:3 `questions` is missing."),
    ],
)
def test_a_mistake_in_an_evaluator(body, words):
    (found,) = problems(f"evaluators:\n  e:\n    {body}")
    assert words in found


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# nothing\n", "The file is empty."),
        ("- a", "The file must be a mapping"),
        ("rule: []", "Did you mean 'rules'?"),
        ("rules: []\n---\nrules: []", "3:1 A file holds one document."),
        ("rules: [{evaluator: e}]", "needs a `project` or a `dataset`"),
        ("rules: [{evaluator: e, project: p, filter: }]", "for every run, or leave it out"),
        ("rules: [{evaluator: e, project: p, idle_seconds: 5}]", "a rule that judges threads"),
        ("rules: [{evaluator: e, project: p, sampling_rate: .nan}]", "must be a number"),
        (
            "rules:\n- {evaluator: e, project: p}\n- {evaluator: e, project: p}",
            "3:3 An entry above",
        ),
        ("rules:\n- project: café".encode("cp1252"), "Save the file as UTF-8."),
    ],
)
def test_a_mistake_in_a_file(content, words):
    (found,) = problems(content)
    assert words in found


def test_no_message_repeats_a_headers_value():
    for headers in ("{K: [sk-secret]}", "sk-secret", '{K: "sk-secret}', "{K: !sk-secret}"):
        found = problems(f"evaluators:\n e: {{judge: {{headers: {headers}}}, questions: {{q: x}}}}")
        assert "sk-secret" not in str(found)


def test_alias_bombs_and_deep_nesting_are_refused():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert "aliases written out" in problems("\n".join(["a0: &a0 x", *levels]))[0]
    assert "aliases written out" in problems(f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 100}]")[0]
    assert "No anchor above" in problems("a: &a [*a]")[0]
    assert "20 levels deep" in problems("- " * 10**6)[0]
    assert "nesting depth" in problems("[" * 10**6)[0]


@given(st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.text(" \n:-[]{}&*|#'\"x1", max_size=3))))
def test_a_mangled_file_is_read_or_explained(edits):
    text = SAMPLE
    for position, inserted in edits[:3]:
        text = text[:position] + inserted + text[position + 2 :]
    try:
        assert manifest(text).model_fields_set
    except BadManifest as error:
        found = error.problems
    else:
        found = []
    assert all(1 <= problem.line <= text.count("\n") + 2 for problem in found)


def test_the_schema_accepts_good_files_and_finds_mistakes():
    needs.module("jsonschema", "dev")
    from jsonschema import Draft202012Validator

    Draft202012Validator.check_schema(json_schema())
    validator = Draft202012Validator(json_schema())

    def is_valid(text):
        """Quoted, since PyYAML is YAML 1.1 and editors use 1.2."""
        for word in ("yes", "no", "2027-01-01"):
            text = text.replace(f" {word}", f' "{word}"')
        return validator.is_valid(yaml.safe_load(text))

    assert is_valid(SAMPLE)
    assert is_valid(SAMPLE.replace("[none, a little, a lot]", "[1, true, 2.5]"))
    assert is_valid("evaluators: {e: {template: refusal, judge: semif, questions: {refusal: }}}")
    assert is_valid("evaluators: {e: {template: refusal, judge: {base_url: x}, mask: true}}")
    assert not is_valid(SAMPLE.replace("sampling_rate", "rate"))
    assert not is_valid(SAMPLE.replace("0.25", "25"))
    assert not is_valid(SAMPLE.replace("template: frustration", "template: anger"))
    assert not is_valid("evaluators: {e: {judge: local}}")
