"""Each convention's way of recording a model call, beyond what the recorded traces show."""

import json

import pytest

from tests.ingest.wire import run_of, said

ASKED = [("system", "Be brief."), ("user", "Weather?")]
CHAT = [{"role": role, "content": content} for role, content in ASKED]
REPLY = {"role": "assistant", "content": "Rain."}


def text(content):
    return [{"type": "text", "content": content}]


GENAI = {
    "gen_ai.system_instructions": text("Be brief."),
    "gen_ai.input.messages": [{"role": "user", "parts": text("Weather?")}],
    "gen_ai.output.messages": [{"role": "assistant", "parts": text("Rain.")}],
}
OPERATION = {"gen_ai.operation.name": "chat"}
CALLS = {
    "GenAI, structured": (OPERATION | GENAI, []),
    "GenAI, as JSON": ({key: json.dumps(value) for key, value in GENAI.items()}, []),
    "GenAI, in one event": (OPERATION, [("gen_ai.client.inference.operation.details", GENAI)]),
    "GenAI, an event a message": (
        OPERATION,
        [
            ("gen_ai.system.message", {"content": "Be brief."}),
            ("gen_ai.user.message", {"content": '[{"text": "Weather?"}]'}),
            ("gen_ai.choice", {"finish_reason": "end_turn", "message": '[{"text": "Rain."}]'}),
        ],
    ),
    "GenAI, content events": (
        OPERATION,
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(CHAT)}),
            ("gen_ai.content.completion", {"gen_ai.completion": "Rain."}),
        ],
    ),
    "Logfire": (
        OPERATION
        | {
            "events": json.dumps(
                [
                    *(
                        message | {"event.name": f"gen_ai.{message['role']}.message"}
                        for message in CHAT
                    ),
                    {"event.name": "gen_ai.choice", "index": 0, "message": REPLY},
                ]
            )
        },
        [],
    ),
    "OpenLLMetry": (
        {
            "llm.request.type": "chat",
            "gen_ai.prompt.10.role": "user",
            "gen_ai.prompt.10.content": '[{"type": "text", "text": "Weather?"}]',
            "gen_ai.prompt.9.message.role": "system",
            "gen_ai.prompt.9.message.content": "Be brief.",
            "gen_ai.completion.0.content": "Rain.",
        },
        [],
    ),
    "OpenInference": (
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "system",
            "llm.input_messages.0.message.content": "Be brief.",
            "llm.input_messages.1.message.role": "user",
            "llm.input_messages.1.message.contents.0.message_content.type": "text",
            "llm.input_messages.1.message.contents.0.message_content.text": "Weather?",
            "llm.output_messages.0.message.role": "model",
            "llm.output_messages.0.message.content": "Rain.",
        },
        [],
    ),
    "LangSmith": (
        {
            "langsmith.span.kind": "LLM",
            "gen_ai.prompt": json.dumps({"messages": CHAT, "model": "m"}),
            "gen_ai.completion": json.dumps({"choices": [{"message": REPLY}]}),
        },
        [],
    ),
    "Vercel AI SDK": (
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.prompt.messages": json.dumps(CHAT),
            "ai.response.text": "Rain.",
        },
        [],
    ),
}


@pytest.mark.parametrize("convention", CALLS)
def test_a_model_call_reads_the_same_in_every_convention(convention):
    run = run_of(*CALLS[convention])
    assert run.run_type == "llm"
    assert run.inputs["messages"] == CHAT
    assert run.outputs["messages"] == [REPLY]
    assert not run.events


def test_earlier_replies_among_events_are_history():
    names = ["user.message", "assistant.message", "tool.message", "choice"]
    run = run_of(OPERATION, [(f"gen_ai.{name}", {"content": name, "id": "c1"}) for name in names])
    assert [role for role, _ in said(run.inputs["messages"])] == ["user", "assistant", "tool"]
    assert run.inputs["messages"][2]["tool_call_id"] == "c1"
    assert said(run.outputs["messages"]) == [("assistant", "choice")]


@pytest.mark.parametrize(
    "reply", ['[{"text": "Oslo", "label": "city"}]', '[{"text": "Oslo"}]', '{"content": "cut sho']
)
def test_a_reply_in_json_stays_as_the_model_wrote_it(reply):
    for key in ("gen_ai.completion.0.content", "llm.output_messages.0.message.content"):
        assert said(run_of({key: reply}).outputs["messages"]) == [("assistant", reply)]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"type": "tool_call", "arguments": {"q": 1}},
            {"type": "tool_call_response", "response": {"a": 2}},
        ),
        (
            {"type": "server_tool_call", "server_tool_call": {"q": 1}},
            {"type": "server_tool_call_response", "server_tool_call_response": {"a": 2}},
        ),
    ],
)
def test_a_reply_that_holds_a_call_and_its_result_reads_in_order(call, result):
    parts = [{"type": "compaction"}, call | {"id": "c1", "name": "look"}, result | {"id": "c1"}]
    reply = {"role": "assistant", "parts": parts + text("Rain.")}
    called, answered, said_last = run_of({"gen_ai.output.messages": [reply]}).outputs["messages"]
    assert called["tool_calls"][0]["function"] == {"name": "look", "arguments": '{"q":1}'}
    assert answered == {"role": "tool", "content": '{"a":2}', "tool_call_id": "c1"}
    assert said_last == REPLY


def test_a_decision_model_is_a_model():
    run = run_of({"openinference.span.kind": "DECISION", "decision.token_count.input": 7})
    assert (run.run_type, run.metadata["usage_metadata"]["total_tokens"]) == ("llm", 7)


def test_media_is_a_word_in_the_messages_and_is_kept_in_extra():
    messages = [{"role": "user", "parts": [{"type": "uri", "modality": "image", "uri": "a.png"}]}]
    run = run_of({"gen_ai.input.messages": json.dumps(messages)})
    assert said(run.inputs["messages"]) == [("user", "[image]")]
    assert run.extra["attributes"]["input.messages"] == messages


@pytest.mark.parametrize(
    ("attributes", "outputs"),
    [
        ({"output.value": "Rain."}, {"output": "Rain."}),
        ({"output.value": '"Rain."'}, {"output": '"Rain."'}),
        ({"output.value": '{"a": NaN}'}, {"a": "NaN"}),
        ({"output.value": "[1]", "output.mime_type": "text/plain"}, {"output": "[1]"}),
        ({"traceloop.entity.output": '"\\u9000\\u6b3e"'}, {"output": "退款"}),
        (
            {"gen_ai.retrieval.documents": '[{"id": "d", "content": "Rain."}]'},
            {"documents": [{"id": "d", "page_content": "Rain.", "metadata": {}}]},
        ),
    ],
)
def test_plain_outputs(attributes, outputs):
    assert run_of(attributes).outputs == outputs


@pytest.mark.parametrize(
    ("attributes", "metadata"),
    [
        ({"gen_ai.conversation.id": "t"}, {"thread_id": "t"}),
        ({"session.id": "t"}, {"session_id": "t"}),
        ({"ai.settings.context.thread_id": "t"}, {"thread_id": "t"}),
        ({"gen_ai.conversation.id": "x", "langsmith.metadata.thread_id": "t"}, {"thread_id": "t"}),
        ({"metadata": '{"a": 1}', "traceloop.association.properties.b": 2}, {"a": 1, "b": 2}),
        ({"langsmith.metadata.user": '{"plan": "pro"}'}, {"user": {"plan": "pro"}}),
        (
            {"gen_ai.system": "openai", "gen_ai.request.model": "m"},
            {"ls_provider": "openai", "ls_model_name": "m"},
        ),
    ],
)
def test_metadata(attributes, metadata):
    assert run_of(attributes).metadata == metadata


def test_tokens():
    counts = {"input_tokens": "10", "output_tokens": 5.0, "cache_read.input_tokens": 8}
    run = run_of({f"gen_ai.usage.{name}": count for name, count in counts.items()})
    assert run.metadata["usage_metadata"] == {
        "input_tokens": 10,
        "output_tokens": 5,
        "total_tokens": 15,
        "input_token_details": {"cache_read": 8},
    }


def test_names_tags_and_parameters():
    run = run_of(
        {"gen_ai.tool.name": "weather", "langsmith.span.tags": "a, b"}
        | {"gen_ai.request.top_p": 0.5, "llm.invocation_parameters": '{"seed": 1}'}
    )
    assert (run.name, run.run_type, run.tags) == ("weather", "tool", ["a", "b"])
    assert run.extra["invocation_params"] == {"top_p": 0.5, "seed": 1}
    assert run_of({"ai.toolCall.name": "weather"}).name == "weather"
    assert run_of({"tag.tags": ["a,b"]}).tags == ["a,b"]


def test_what_a_second_convention_says_is_kept():
    run = run_of(
        {"input.value": "a", "traceloop.entity.input": '"b"', "gen_ai.prompt": "c"}
        | {"gen_ai.input.messages": json.dumps(CHAT)},
        [("gen_ai.user.message", {"content": "d"})],
    )
    assert run.inputs == {"input": "a", "messages": CHAT}
    kept = run.extra["attributes"]
    assert (kept["input.json"], kept["gen_ai.prompt"]) == ('"b"', "c")
    assert said(kept["input.messages"]) == [("user", "d")]
