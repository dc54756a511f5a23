import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.runs import Payload, Run
from tracejudge.domain.state import MissingValue, StateTemplate, Subject, paths_in


def run(name="agent", run_type="chain", is_root=True, **payload):
    return Run(
        pk=1,
        id="r",
        project_pk=1,
        trace_id="t",
        name=name,
        run_type=run_type,
        is_root=is_root,
        payload=Payload(**payload),
    )


def template(text, template_format="mustache", **mapping):
    return StateTemplate(
        prompt=[("human", text)], template_format=template_format, variable_mapping=mapping
    )


CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
SUBJECT = Subject(
    run(
        inputs={"text": "<b>R&D</b> {{x}} 你好", "items": ["a", "b"], "none": [], "chat": CHAT},
        outputs={
            "raw": '{"order": {"ids": [7, 8]}}',
            "fenced": '```json\n{"ok": false}\n```',
            "blank": "",
            "null": None,
            "zero": 0,
        },
        metadata={"gen_ai.system": "openai", "why?": "because"},
    ),
    descendants=[
        run("find", "retriever", outputs={"documents": [{"text": "one"}, {}, {"text": "two"}]}),
        run("lookup", "tool", inputs={"id": 1}, outputs={"output": "first"}),
        run("lookup", "tool", inputs={"id": 2}, outputs={"output": "second"}),
        run("db.pay", "tool", error="declined"),
    ],
    reference={"answer": "42"},
)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("input.text", "<b>R&D</b> {{x}} 你好"),
        ("inputs.items.0", "a"),
        ("input.items.-1", "b"),
        ("input['items'][-2]", "a"),
        ("input.items.last", "b"),
        ("input.items.length", "2"),
        ("input.items", '[\n  "a",\n  "b"\n]'),
        ("input.items.all", "a\n\nb"),
        ("input.none.all.text", "[]"),
        ("input.chat", "User: Hi\nAssistant: Hello"),
        ("output.raw", '{"order": {"ids": [7, 8]}}'),
        ("outputs.raw.order.ids.1", "8"),
        ("output.fenced.ok", "false"),
        ("output.blank", ""),
        ("output.zero", "0"),
        ("metadata.gen_ai.system", "openai"),
        ('metadata."why?"', "because"),
        ("referenceOutput.answer", "42"),
        ("children.retriever.last.output.documents.all.text", "one\n\ntwo"),
        ("children.lookup.first.outputs.output", "first"),
        ("children.lookup.-1.output.output", "second"),
        ("children.tool.all.input.id", "1\n\n2"),
        ("children.tool.length", "3"),
        ('children."db.pay".0.error', "declined"),
        ("children.*.last.name", "db.pay"),
        ("input.absent?", ""),
        ("children.llm.last.output?", ""),
    ],
)
def test_a_path_gives_the_same_text_mapped_or_written_in_place(path, expected):
    for state in (
        template("[{{x}}]", x=path),
        template("[{x}]", "f-string", x=path),
        template("[{{" + path + "}}]"),
    ):
        assert state.render(SUBJECT) == f"[{expected}]"


@pytest.mark.parametrize(
    ("path", "instead"),
    [
        ("input.question", "input has only text, items, none, chat"),
        ("input.items.2", "input.items is a list of 2"),
        ("input.items.text", "input.items is a list of 2"),
        ("input.text.upper", "input.text is plain text"),
        ("input.text.0", "input.text is plain text"),
        ("input.__class__", "input has only"),
        ("output.zero.real", "output.zero is a number"),
        ("output.null", "output.null is empty"),
        ("output.raw.order.id", "output.raw.order has only ids"),
        ("error", "error is empty"),
        ("input.chat.all.text", "input.chat.all has only role, content"),
        ("children.llm.last.output", 'children has only retriever, tool, find, lookup, "db.pay"'),
        ("children.tool.last.output", "children.tool.last.output is empty"),
    ],
)
def test_a_missing_value_names_the_variable_the_path_and_what_is_there(path, instead):
    with pytest.raises(MissingValue) as raised:
        template("Q: {{q}}", q=path).render(SUBJECT)
    assert str(raised.value).startswith(f"The variable 'q' has no value at {path}: {instead}")


def test_keys_with_dots_beside_nested_ones():
    subject = Subject(run(inputs={"a": {"b": 1}, "a.b": 2, "a.c": 3}))
    assert template('{{input.a.b}} {{input."a.b"}} {{input.a.c}}').render(subject) == "1 2 3"


def test_a_dotted_path_continues_a_mapped_one():
    assert template("{{o.order.ids.0}}", o="output.raw").render(SUBJECT) == "7"
    with pytest.raises(MissingValue, match=r"'o\.total' has no value at output\.raw\.total"):
        template("{{o.total}}", o="output.raw").render(SUBJECT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{#input.items}}<{{.}}>{{/input.items}}", "<a><b>"),
        ("{{#input.items}}{{.}}{{/input.items}}\nEnd", "ab\nEnd"),
        ("Items:\n  {{#input.items}}\n- {{.}}\n{{/input.items}}\nEnd", "Items:\n- a\n- b\nEnd"),
        ("{{#input.chat}}{{role}}@{{name}} {{/input.chat}}", "user@agent assistant@agent "),
        ("{{#output.raw}}{{order.ids.0}}{{/output.raw}}", "7"),
        ("{{#error}}Failed: {{error}}{{/error}}{{^error}}Fine{{/error}}", "Fine"),
        ("{{^input.none}}No items{{/input.none}}{{! a note }}", "No items"),
        (
            "{{#children.tool}}{{name}}={{inputs.id?}} {{/children.tool}}",
            "lookup=1 lookup=2 db.pay= ",
        ),
        ("{{{input.items.0}}}{{&input.items.1}}{{=<% %>=}}{{<%name%>}}", "ab{{agent}}"),
    ],
)
def test_sections(text, expected):
    assert template(text).render(SUBJECT) == expected


def test_an_item_never_borrows_the_value_that_it_lacks():
    with pytest.raises(MissingValue, match="output is empty"):
        template("{{#children.tool}}{{output}}{{/children.tool}}").render(SUBJECT)
    people = Subject(run(inputs={"people": [{"name": "Ann"}, {"age": 3}]}))
    assert template("{{#input.people}}[{{name?}}]{{/input.people}}").render(people) == "[Ann][]"
    with pytest.raises(MissingValue, match="item has only role, content"):
        template("{{#input.chat}}{{text}}{{/input.chat}}").render(SUBJECT)


def test_a_blank_state_is_a_skip():
    for state, subject in ((template("{{input.x?}} "), SUBJECT), (StateTemplate(), Subject(run()))):
        with pytest.raises(MissingValue):
            state.render(subject)


def test_objects_print_as_json_with_their_text_intact():
    state = template("{{input}}").render(SUBJECT)
    assert json.loads(state) == SUBJECT.run.payload.inputs
    assert "<b>R&D</b> {{x}} 你好" in state


def test_a_list_of_documents_is_not_taken_for_messages():
    documents = [{"role": "agent", "content": "x", "score": 1}, {"content": "y"}]
    subject = Subject(run(outputs={"documents": documents}))
    assert json.loads(template("{{output.documents}}").render(subject)) == documents


def test_json_too_deep_for_python_is_never_a_crash():
    for depth in range(800, 1100, 7):
        subject = Subject(run(outputs={"raw": "[" * depth + "]" * depth}))
        with contextlib.suppress(MissingValue, TooLarge):
            assert template("{{output.raw.0}}").render(subject).startswith("[")


def test_several_pairs_are_labelled():
    state = StateTemplate(prompt=[("system", "A shop."), ("human", "{{name}}")])
    assert state.render(SUBJECT) == "System: A shop.\n\nUser: agent"


def test_f_strings_double_their_braces():
    assert template('{{"q": "{q}"}}', "f-string", q="name").render(SUBJECT) == '{"q": "agent"}'


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (run(inputs={"text": "Hi"}, outputs={"output": "Hello"}), "User: Hi\nAssistant: Hello"),
        (
            run(inputs={"messages": CHAT[:1], "model": "m"}, outputs={"messages": CHAT}),
            "User: Hi\nAssistant: Hello",
        ),
        (
            run(
                inputs={"question": "Why?", "context": "Rain."},
                outputs={"question": "Why?", "text": "It rained.", "source": "news"},
            ),
            "Input context: Rain.\nUser: Why?\nAssistant: It rained.\nOutput source: news",
        ),
        (
            run(inputs={"question": "And?", "chat_history": CHAT}, outputs={"output": 3}),
            "User: Hi\nAssistant: Hello\nUser: And?\nAssistant: 3",
        ),
        (run(inputs={"text": "Hi"}, outputs={"text": "Hi"}), "User: Hi\nAssistant: Hi"),
        (run(inputs={"a": 1, "b": 2}), 'User: {\n  "a": 1,\n  "b": 2\n}'),
        (
            run(inputs={"text": "Hi"}, outputs={"output": None}, error="Timeout"),
            "User: Hi\nError: Timeout",
        ),
        (
            run(run_type="tool", inputs={"id": 1}, error="gone"),
            'Input: {\n  "id": 1\n}\nError: gone',
        ),
    ],
)
def test_the_default_state_is_a_transcript(subject, expected):
    assert StateTemplate().render(Subject(subject)) == expected


def test_a_root_with_no_content_is_read_through_its_model_calls():
    root = run("POST /chat")
    calls = [
        run(run_type="llm", inputs={"messages": CHAT[:1]}, outputs={"output": "Thinking"}),
        run(run_type="llm", inputs={"prompt": "Go on"}, outputs={"output": "Hello"}),
    ]
    assert StateTemplate().needs_descendants_of(root)
    assert not StateTemplate().needs_descendants_of(SUBJECT.run)
    assert StateTemplate().render(Subject(root, calls)) == "User: Hi\nAssistant: Hello"


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"text": "a\n{{#input}}"}, "Unclosed section .* line 2"),
        ({"text": "{{input"}, "Unclosed token"),
        ({"text": "{{/input}}"}, "Unopened section"),
        ({"text": "{{> other}}"}, "cannot include"),
        ({"text": "{{}}"}, "not a path"),
        ({"text": "{{input..a}}"}, "not a path"),
        ({"text": "{{.}}"}, "only inside a section"),
        ({"text": "{{inptu.text}}"}, "Did you mean 'input'"),
        ({"text": "{{qestion}}", "question": "input"}, "Did you mean 'question'"),
        ({"text": "{{^error}}{{topic}}{{/error}}"}, r"input\.topic"),
        ({"text": "{{q}}", "q": "ouput.text"}, "Did you mean 'output'"),
        ({"text": "{{q}}", "q": " "}, "mapped to nothing"),
        ({"text": "{{trajectory}}"}, "all_messages"),
        ({"text": "{{children.tool.output}}"}, "first, last, all"),
        ({"text": "{{children.tool.last.result}}"}, "has no 'result'"),
        ({"text": "{q}", "q": "input"}, "template_format to 'f-string'"),
        ({"text": "{{input}}", "template_format": "f-string"}, "template_format to 'mustache'"),
        ({"text": "{input!r}", "template_format": "f-string"}, "more than a name"),
        ({"text": "{input", "template_format": "f-string"}, "not a valid f-string"),
        ({"text": "{{#input}}" * 9 + "{{/input}}" * 9}, "more than 8 deep"),
        ({"text": "x" * 100_001}, "100,000 characters"),
    ],
)
def test_saving_names_the_fault(arguments, fault):
    with pytest.raises(ValidationError, match=fault):
        template(**arguments)


def test_what_a_template_needs():
    plain = template("{{q}}", q="input", unused="children.tool.last")
    assert (plain.needs_children, plain.needs_reference, plain.variables) == (False, False, ["q"])
    assert template("{{#input}}{{c}}{{/input}}", c="children.tool.last").needs_children
    assert template("{{reference_outputs.answer?}}").needs_reference


def test_a_rule_must_be_able_to_supply_the_variables():
    with pytest.raises(Invalid, match=r"'r' .* a rule on a dataset"):
        template("{{r}}", r="referenceOutput").check_for(threads=False, dataset=False)
    with pytest.raises(Invalid, match="groups by thread_id"):
        template("{{turns.0.input}}").check_for(threads=False, dataset=True)
    template("{{r}}", r="referenceOutput").check_for(threads=False, dataset=True)
    template("{{all_messages}}{{r.a}}", r="referenceOutput?").check_for(
        threads=False, dataset=False
    )


def test_a_template_survives_being_stored():
    state = StateTemplate(prompt=[("human", "{{name}}")], mask=["email"])
    assert StateTemplate.model_validate_json(state.model_dump_json()) == state


@pytest.mark.parametrize("body", ["", "{{input.long}}"])
def test_expansion_is_capped(body):
    subject = Subject(run(inputs={"n": list(range(1, 1000)), "long": "x" * 10_000}))
    with pytest.raises(TooLarge):
        template("{{#input.n}}" * 4 + body + "{{/input.n}}" * 4).render(subject)


def test_paths_to_pick_from():
    offered = dict(paths_in(SUBJECT))
    assert offered["output.raw.order.ids.last"] == "8"
    assert offered["children.lookup.last.output.output"] == "second"
    assert offered['metadata."gen_ai.system"'] == "openai"
    assert "error" not in offered


KEYS = st.sampled_from(["a", "a.b", "b", "all", "0", "", "x?", '"', "content", "role", "messages"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.sampled_from(["user", "[1]", "{"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, JSON, max_size=3), st.dictionaries(KEYS, JSON, max_size=3))
def test_every_offered_path_renders_what_its_preview_shows(inputs, outputs):
    subject = Subject(run(inputs=inputs, outputs=outputs))
    for path, preview in paths_in(subject):
        state = template("={{x}}", x=path).render(subject)
        assert " ".join(state[1:].split()).startswith(preview.removesuffix("…"))


FRAGMENTS = [*"{}#^/!&=>.?[]\"'\\ \né\ud800", "{{", "}}", "input", "children", "items", "0", "all"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join),
    st.sampled_from(["{}", "{{{{{}}}}}", "{{{{input{}}}}}", "{{{{#{0}}}}}{{{{.}}}}{{{{/{0}}}}}"]),
    st.sampled_from(["mustache", "f-string"]),
)
def test_any_template_is_refused_or_skipped_or_rendered(text, frame, template_format):
    try:
        state = template(frame.format(text), template_format)
        state.check_for(threads=False, dataset=False)
        rendered = state.render(SUBJECT)
    except (ValidationError, MissingValue):
        return
    assert rendered.strip()
