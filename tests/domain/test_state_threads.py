import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import needs
from tracejudge.domain.messages import messages_in
from tracejudge.domain.runs import Payload, Run
from tracejudge.domain.state import StateTemplate, Subject
from tracejudge.domain.state.subject import Values


def user(text):
    return {"role": "user", "content": text}


def ai(text):
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


def tool_use(id):
    call = {"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return [ai("") | {"tool_calls": [call]}, {"role": "tool", "content": "ok", "tool_call_id": id}]


def thread(turns):
    """Each turn is inputs, outputs and perhaps an error. A list stands for messages."""

    def fields(value):
        return {"messages": value} if isinstance(value, list) else value

    runs = [
        Run(
            pk=-i,
            id=str(i),
            project_pk=1,
            trace_id=str(i),
            start_time=i,
            payload=Payload(inputs=fields(sent), outputs=fields(got), error="".join(error) or None),
        )
        for i, (sent, got, *error) in enumerate(turns)
    ]
    return Subject(runs[-1], turns=runs[::-1])


def merged(turns):
    return Values(thread(turns)).all_messages


def render(text, subject):
    return StateTemplate(prompt=[("human", text)]).render(subject)


def spoken(messages):
    """What is left when an application stores only what was said."""
    return [
        {"role": m["role"], "content": m["content"]}
        for m in messages
        if m["role"] != "tool" and m["content"]
    ]


def cut(messages):
    """(history, the user's message, the replies) for each turn."""
    starts = [i for i, m in enumerate(messages) if m["role"] == "user"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        yield messages[:start], messages[start], messages[start + 1 : end]


def window(history, size):
    rest = [m for m in history if m["role"] != "system"]
    return history[: len(history) - len(rest)] + rest[-size:]


def opening(history):
    return [] if any(m["role"] == "user" for m in history) else history


STYLES = {
    "only what is new": lambda old, new, replies: ([*opening(old), new], replies),
    "all history": lambda old, new, replies: ([*old, new], replies),
    "no tool calls": lambda old, new, replies: ([*spoken(old), new], replies),
    "window of 1": lambda old, new, replies: ([*window(old, 1), new], replies),
    "window of 4": lambda old, new, replies: ([*window(old, 4), new], replies),
    "spoken window of 3": lambda old, new, replies: ([*window(spoken(old), 3), new], replies),
    "graph with memory": lambda old, new, replies: ([new], [*old, new, *replies]),
    "graph without memory": lambda old, new, replies: ([*old, new], [*old, new, *replies]),
    "graph that trims": lambda old, new, replies: ([new], [*window(old, 5), new, *replies]),
}


def call_by_call(messages):
    """Each model call is a trace of its own."""
    turns = [(messages[:i], [m]) for i, m in enumerate(messages) if m["role"] == "assistant"]
    return turns if messages[-1]["role"] == "assistant" else [*turns, (messages, [])]


@pytest.fixture(scope="module")
def conversations():
    path = needs.shared_data("traces/conversations/tau_airline_gpt4o.jsonl")
    return [messages_in(json.loads(line)["messages"]) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("style", STYLES)
def test_real_conversations_come_back_whole(conversations, style):
    for messages in conversations:
        assert merged(STYLES[style](*turn) for turn in cut(messages)) == messages


def test_real_conversations_traced_call_by_call(conversations):
    for messages in conversations:
        assert merged(call_by_call(messages)) == messages


@st.composite
def repetitive_conversations(draw):
    messages = draw(st.sampled_from([[], [system("Be brief.")]]))[:]
    for turn in range(draw(st.integers(1, 7))):
        messages.append(user(draw(st.sampled_from(["yes", "no"]))))
        for call in range(draw(st.integers(0, 2))):
            messages += tool_use(f"{turn}-{call}")
        messages.append(ai(draw(st.sampled_from(["OK", "Sure?"]))))
    return messages


@settings(max_examples=200, derandomize=True, deadline=None)
@given(repetitive_conversations(), st.data())
def test_history_is_removed_and_repeats_are_kept(messages, data):
    for style in STYLES.values():
        assert merged(style(*turn) for turn in cut(messages)) == messages
    assert merged(call_by_call(messages)) == messages
    any_style = st.sampled_from(list(STYLES.values()))
    assert merged([data.draw(any_style)(*turn) for turn in cut(messages)]) == messages


U1, U2, U3, A1, A2, A3 = (*map(user, ["u1", "u2", "u3"]), *map(ai, ["a1", "a2", "a3"]))
WHOLE = [U1, A1, U2, A2, U3, A3]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        pytest.param([([U1], [A1]), (WHOLE[:5], [A3])], WHOLE, id="a turn was not traced"),
        pytest.param([([U3], WHOLE)], WHOLE, id="only the last turn was traced"),
        pytest.param(
            [([U1], [A1]), ([U1, U2], [A2]), ([U1, U2, U3], [A3])], WHOLE, id="questions only"
        ),
        pytest.param(
            [([U1], None), ([U1, A1, U2], None), (WHOLE[:5], [A3])], WHOLE, id="no outputs"
        ),
        pytest.param(
            [([U1], [A1]), ([U1, ai("a1 (stored)"), U2], [A2])], WHOLE[:4], id="reworded reply"
        ),
        pytest.param(
            [([U1], [A1]), ([U2], [A2]), ([user("Summary"), U2, A2, U3], [A3])],
            WHOLE,
            id="summarised history",
        ),
        pytest.param(
            [([U1], [A1]), ([U1, A1, U2], [A2]), ([U1, A1, U3], [A3])], WHOLE, id="edited message"
        ),
        pytest.param(
            [([U1], [A1]), ([U1, A1, U2], None, "Timeout"), ([U1, A1, U2], [A2])],
            WHOLE[:4],
            id="retry",
        ),
        pytest.param(
            [([U1], None, "Timeout"), ([U1, U2], [A2])], [U1, U2, A2], id="unanswered message"
        ),
        pytest.param(
            [([U1], [A1]), ([U1, *tool_use("c"), A1, U2], [A2])],
            [U1, *tool_use("c"), A1, U2, A2],
            id="tool calls seen only in history",
        ),
        pytest.param(
            [([system("9:00"), U1], [A1]), ([system("9:05"), U1, A1, U2], [A2])],
            [system("9:00"), U1, A1, system("9:05"), U2, A2],
            id="changed instructions",
        ),
        pytest.param(
            [({"text": "u1"}, {"output": "a1"}), ({"text": "u1"}, {"output": "a1"})],
            [U1, A1, U1, A1],
            id="plain repeats",
        ),
        pytest.param(
            [
                ({"question": "u1", "history": []}, {"answer": "a1"}),
                ({"question": "u2", "history": [U1, A1]}, {"answer": "a2"}),
            ],
            WHOLE[:4],
            id="plain with history",
        ),
        pytest.param(
            [
                ([{"type": "human", "content": "u1"}], {"choices": [{"message": A1}]}),
                ([U1, ai([{"type": "text", "text": "a1\n"}]), U2], ai([{"text": "a2"}])),
            ],
            WHOLE[:4],
            id="formats differ",
        ),
    ],
)
def test_awkward_threads(turns, expected):
    assert merged(turns) == expected


def test_how_a_thread_prints():
    subject = thread(
        [([system("Be brief."), U1], [*tool_use("c"), A1]), ([U2], None, "Timeout"), ([U3], [A3])]
    )
    start = "System: Be brief.\nUser: u1\nAssistant called look: {}\nTool look returned: ok\n"
    assert StateTemplate().render(subject) == (
        f"{start}Assistant: a1\nUser: u2\nError: Timeout\nUser: u3\nAssistant: a3"
    )
    assert render("{{all_messages}}", subject) == (
        f"{start}Assistant: a1\nUser: u2\nUser: u3\nAssistant: a3"
    )
    assert render("{{human_ai_pairs}}", subject) == (
        "User: u1\nAssistant: a1\n\nUser: u2\n\nUser: u3\nAssistant: a3"
    )
    loop = "{{#human_ai_pairs}}{{human}}>{{ai}};{{/human_ai_pairs}}"
    assert render(loop, subject) == "u1>a1;u2>;u3>a3;"
    assert render("{{first_human_last_ai}}", subject) == "User: u1\nAssistant: a3"
    assert render("{{first_human_last_ai.last_ai}} {{turns.1.error}}", subject) == "a3 Timeout"


def test_thread_variables_work_on_one_run():
    subject = Subject(thread([(WHOLE[:3], [A2])]).run)
    assert render("{{human_ai_pairs.last}}", subject) == "User: u2\nAssistant: a2"
