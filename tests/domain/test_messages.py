import copy

import pytest
from hypothesis import given, settings

from tests.ingest.wire import json_values
from tracejudge.domain.messages import main_text, messages_in

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Weather?"}
ANSWER = {"role": "assistant", "content": "Rain."}
FUNCTION = {"name": "weather", "arguments": '{"city":"Oslo"}'}
CALL = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}],
}
RESULT = {"role": "tool", "content": "wet", "tool_call_id": "c1"}
OSLO = {"city": "Oslo"}
LANGCHAIN_CALLS = [{"name": "weather", "args": OSLO, "id": "c1", "type": "tool_call"}]


def serialised(name, **kwargs):
    path = ["langchain", "schema", "messages", name]
    return {"lc": 1, "type": "constructor", "id": path, "kwargs": kwargs}


REQUESTS = {
    "OpenAI Chat": {
        "model": "m",
        "messages": [SYSTEM | {"role": "developer"}, USER, CALL | {"content": None}, RESULT],
    },
    "OpenAI Responses": {
        "model": "m",
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
            {"type": "reasoning", "summary": [], "content": []},
            {"type": "function_call", "id": "fc_9", "call_id": "c1"} | FUNCTION,
            {"type": "function_call_output", "call_id": "c1", "output": "wet"},
        ],
    },
    "Anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            USER,
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": OSLO},
                ],
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "c1",
                        "content": [{"type": "text", "text": "wet"}],
                    }
                ],
            },
        ],
    },
    "Bedrock": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [
            {"role": "user", "content": [{"text": "Weather?"}]},
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "c1", "name": "weather", "input": OSLO}}],
            },
            {
                "role": "user",
                "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "wet"}]}}],
            },
        ],
    },
    "Gemini": {
        "config": {"system_instruction": {"parts": [{"text": "Be brief."}]}},
        "contents": [
            {"role": "user", "parts": [{"text": "Weather?", "inline_data": None}]},
            {
                "role": "model",
                "parts": [
                    {"text": "Hm.", "thought": True},
                    {
                        "functionCall": {"id": "c1", "name": "weather", "args": OSLO},
                        "thoughtSignature": "x",
                    },
                ],
            },
            {"role": "user", "parts": [{"function_response": {"id": "c1", "response": "wet"}}]},
        ],
    },
    "GenAI conventions": [
        {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
        {"role": "user", "parts": [{"type": "text", "content": "Weather?"}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": OSLO}],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "wet"}]},
    ],
    "LangChain, serialised": {
        "messages": [
            [
                serialised("SystemMessage", content="Be brief."),
                serialised("HumanMessage", content="Weather?"),
                serialised("AIMessageChunk", content="", tool_calls=LANGCHAIN_CALLS),
                serialised("ToolMessage", content="wet", tool_call_id="c1"),
            ]
        ]
    },
    "LangChain, dumped": {
        "input": {
            "messages": [
                ["system", "Be brief."],
                {"type": "human", "data": {"content": "Weather?", "name": None}},
                {
                    "type": "ai",
                    "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": OSLO}],
                    "tool_calls": LANGCHAIN_CALLS,
                },
                {"type": "tool", "content": "wet", "tool_call_id": "c1"},
            ]
        }
    },
}
REPLIES = {
    "OpenAI Chat": {"choices": [{"message": ANSWER | {"tool_calls": None}}, {"message": USER}]},
    "OpenAI refusal": {"choices": [{"message": {"content": None, "refusal": "Rain."}}]},
    "OpenAI Completions": {"choices": [{"text": "Rain.", "finish_reason": "stop"}]},
    "OpenAI Responses": {
        "model": "m",
        "instructions": "Be brief.",
        "output": [
            {"type": "reasoning", "summary": []},
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Rain."}],
            },
        ],
    },
    "Anthropic": {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": "Rain."}],
    },
    "Bedrock": {"output": {"message": {"role": "assistant", "content": [{"text": "Rain."}]}}},
    "Gemini": {"candidates": [{"content": {"role": "model", "parts": [{"text": "Rain."}]}}]},
    "Ollama": {"model": "m", "message": ANSWER},
    "LangChain chat": {
        "generations": [[{"text": "", "message": serialised("AIMessage", content="Rain.")}]]
    },
    "LangChain text": {"generations": [[{"text": "Rain."}]]},
    "a Python function's result": {"output": {"type": "ai", "content": "Rain."}},
    "a JS function's result": {"outputs": [ANSWER]},
}


@pytest.mark.parametrize("library", REQUESTS)
def test_a_request_of_any_library_reads_the_same(library):
    assert messages_in(REQUESTS[library]) == [SYSTEM, USER, CALL, RESULT]


@pytest.mark.parametrize("library", REPLIES)
def test_a_reply_of_any_library_reads_the_same(library):
    assert messages_in(REPLIES[library]) == [ANSWER]


@pytest.mark.parametrize(
    "value",
    [
        {"messages": "Weather?"},
        {"messages": ["Weather?"]},
        {"model": "m", "input": "Weather?"},
        {"model": "m", "contents": "Weather?"},
        {"contents": [{"parts": [{"text": "Weather?"}]}]},
        {"args": [], "kwargs": {"messages": [USER]}},
    ],
)
def test_shorthands_for_a_users_message(value):
    assert messages_in(value) == [USER]


@pytest.mark.parametrize(
    ("part", "placeholder"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, "[image]"),
        ({"type": "input_audio", "input_audio": {"data": "AAAA"}}, "[audio]"),
        ({"type": "document", "source": {"data": "AAAA"}}, "[file]"),
        ({"type": "blob", "modality": "video", "content": "AAAA"}, "[video]"),
        ({"inline_data": {"mime_type": "image/png", "data": "AAAA"}}, "[image]"),
    ],
)
def test_media_becomes_a_word(part, placeholder):
    [message] = messages_in({"role": "user", "content": [{"type": "text", "text": "See:"}, part]})
    assert message["content"] == f"See:\n{placeholder}"


def test_a_tools_own_data_is_kept_whole():
    rows = [{"text": "Paris", "score": 1}, {"type": "file", "path": "a.txt"}]
    [message] = messages_in({"role": "tool", "content": rows})
    assert message["content"] == '[{"text":"Paris","score":1},{"type":"file","path":"a.txt"}]'


def test_an_applications_own_role_counts_only_in_a_list_of_messages():
    critic = {"role": "critic", "content": "Too long."}
    assert messages_in({"messages": [critic]}) == [critic]
    assert messages_in(critic) == []


@pytest.mark.parametrize(
    "value",
    [
        None,
        "Weather?",
        {"input": "Weather?"},
        {"output": ["user", "admin"]},
        {"role": "user", "name": "Ada"},
        {"documents": [{"page_content": "Rain.", "type": "Document"}]},
        {"question": "Which?", "choices": ["this", "that"]},
        {"question": "Which?", "choices": [{"label": "A", "text": "this"}]},
    ],
)
def test_other_values_hold_no_messages(value):
    assert messages_in(value) == []


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("hello", "hello"),
        ({"question": "hello", "language": "en"}, "hello"),
        ({"input": "question", "context": "more", "answer": "hello"}, "hello"),
        ({"input": {"query": "hello"}}, "hello"),
        ({"complaint": "hello", "user_id": "u1", "attempt": 2}, "hello"),
        ({"args": ["hello"], "kwargs": {}}, "hello"),
        ({"prompts": ["hello"]}, "hello"),
        ({"city": "Oslo", "day": "Monday"}, None),
        ({"output": " "}, None),
        ({"output": 7}, None),
        (None, None),
    ],
)
def test_main_text(value, text):
    assert main_text(value) == text


KEYS = [
    *("role", "type", "content", "parts", "messages", "text", "kwargs", "id", "data", "choices"),
    *("message", "tool_calls", "function", "input", "output", "system", "toolUse", "image"),
]
WORDS = ["user", "ai", "tool", "constructor", "tool_use", "tool_result", "function_call", "blob"]


@settings(max_examples=400)
@given(json_values(KEYS, WORDS))
def test_any_json_gives_messages_that_read_back_as_themselves(value):
    for wrapped in (value, {"messages": value}, {"role": "user", "content": value}):
        before = copy.deepcopy(wrapped)
        messages = messages_in(wrapped)
        assert all(type(m["role"]) is str and type(m["content"]) is str for m in messages)
        assert messages_in({"messages": messages}) == messages
        assert type(main_text(wrapped)) in (str, type(None))
        assert repr(wrapped) == repr(before)
