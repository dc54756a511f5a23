"""A chat transcript as a thread: a trace for each turn, with a run in it for each tool call."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages import Message, ToolCall, messages_in
from tracejudge.domain.messages.formats import ROLES, content_of, convert
from tracejudge.domain.messages.parts import from_content, has_left_out_parts
from tracejudge.domain.runs import THREAD_KEYS, RunWrite, thread_of
from tracejudge.ingest.files.identities import Repeats, digest, run_id
from tracejudge.ingest.files.pairs import OUTPUTS, as_metadata, take_tags
from tracejudge.ingest.files.records import field_name, first_of, structure_in
from tracejudge.ingest.files.times import Times
from tracejudge.ingest.values import as_name, as_object, shown

LISTS = ("messages", "conversation", "conversations", "transcript", "dialogue", "chat", "contents")
SPEAKERS = ("role", "from", "speaker", "sender", "author")
TEXTS = ("content", "text", "message", "value", "utterance")
THREADS = (*THREAD_KEYS, "chat_id")

_ROLES = ROLES | {"gpt": "assistant", "customer": "user", "observation": "tool"}
_OF_A_MESSAGE = frozenset(
    {"role", "content", "parts", "name", "id", "type", "data", "kwargs", "additional_kwargs"}
    | {"tool_calls", "tool_call_id", "function_call", "call_id", "arguments", "output", *THREADS}
)
_LONGEST_NOTE = 200
_MOST_REPEATED = 2**24


@dataclass(slots=True)
class _Said:
    message: Message
    time: Micros | None
    with_media: Json = None
    """The message as it was written, if that holds more than text and tool calls."""
    notes: JsonObject = field(default_factory=dict)
    """Its other short fields, such as a rating."""


@dataclass(slots=True)
class _Turn:
    asked: list[_Said] = field(default_factory=list)
    replies: list[_Said] = field(default_factory=list)


def is_message(fields: JsonObject) -> bool:
    has_body = any(name in fields for name in (*TEXTS, "tool_calls", "parts"))
    return has_body and any(name in fields for name in SPEAKERS)


def messages_field(fields: JsonObject) -> str | None:
    return next((name for name in LISTS if type(structure_in(fields.get(name))) is list), None)


def read_transcript(fields: JsonObject, key: str, times: Times, repeats: Repeats) -> list[RunWrite]:
    said = [each for item in structure_in(fields.pop(key)) for each in read_message(item, times)]
    if not said:
        raise Invalid(f"`{key}` is empty.")
    if (system := fields.pop("system", None)) and said[0].message["role"] != "system":
        said[:0] = [_Said(message, None) for message in from_content("system", system)]
    if said[-1].message["role"] != "assistant" and (name := first_of(fields, OUTPUTS)):
        # A log of requests keeps the reply apart from what was sent.
        reply = structure_in(written := fields.pop(name))
        messages = messages_in(reply) or from_content("assistant", as_text(written))
        said += [_Said(message, None) for message in messages]
    start, end = times.take(fields)
    tags, tools = take_tags(fields), fields.pop("tools", None)
    metadata = as_metadata(fields)
    spoken = [each.message for each in said]
    thread = _thread(metadata, digest(spoken, metadata, start), repeats)
    # A turn's id follows from those before it, so a transcript that has grown adds only its end.
    chain = digest(thread, repeats.number(digest(thread, spoken)))

    turns = _turns(said)
    if len(turns) * len(as_text([metadata, tags])) > _MOST_REPEATED:
        raise Invalid("Every turn keeps the row's other fields, and these are too large for that.")
    runs: list[RunWrite] = []
    for turn in turns:
        whole = turn.asked + turn.replies
        chain = digest(chain.hex(), [each.message for each in whole])
        notes = {name: value for each in whole for name, value in each.notes.items()}
        moments = [each.time for each in whole if each.time]
        if moments:
            start = min(moments)
        begins = start or times.stand_in()
        root = RunWrite(
            id=run_id(chain),
            posted=True,
            trace_id=run_id(chain),
            name="turn",
            run_type="chain",
            start_time=begins,
            end_time=max(moments, default=begins),
            tags=tags,
            inputs=_as_messages(turn.asked),
            outputs=_as_messages(turn.replies) if turn.replies else None,
            metadata=notes | metadata | {"thread_id": thread},
            extra={"invocation_params": {"tools": tools}} if tools and not runs else None,
        )
        runs += [root, *_tool_runs(root, turn.replies, thread)]
        root.end_time = max(root.end_time or 0, runs[-1].end_time or 0)
        start = start and (root.end_time or start) + 1
    root.end_time = max(end or 0, root.end_time or 0)
    return runs


def read_message(item: Json, times: Times) -> list[_Said]:
    time = None
    if type(item) is dict:
        item = {field_name(name): value for name, value in item.items()}
        time = times.take(item)[0]
        if speaker := first_of(item, SPEAKERS):
            named = item.pop(speaker)
            role = as_text(named.get("role") if type(named) is dict else named).strip().lower()
            if role not in _ROLES:
                raise Invalid(
                    f"A message's `{speaker}` must be user, assistant, system or tool, "
                    f"not {shown(named)}."
                )
            item["role"] = _ROLES[role]
            text = first_of(item, TEXTS)
            item["content"] = item.pop(text) if text else None
            if "tool_calls" in item:
                item["tool_calls"] = structure_in(item["tool_calls"])
    messages = convert(item, "user" if type(item) is list else None)
    if not messages:
        if type(item) is dict and item.get("type") == "reasoning":
            return []
        raise Invalid(f"A message needs a `role` and a `content`: {shown(item)}.")
    has_media = len(messages) == 1 and type(item) is dict and has_left_out_parts(content_of(item))
    notes = _notes(item) if type(item) is dict else {}
    return [_Said(message, time, item if has_media else None, notes) for message in messages]


def _notes(item: JsonObject) -> JsonObject:
    return {
        name: value
        for name, value in item.items()
        if name not in _OF_A_MESSAGE and value is not None and len(as_text(value)) <= _LONGEST_NOTE
    }


def _thread(metadata: JsonObject, content: bytes, repeats: Repeats) -> str:
    """Rows that name one thread are parts of it. Any other row is a thread of its own."""
    if named := thread_of(metadata) or as_name(metadata.get("chat_id")):
        return named
    name = as_name(metadata.get("id")) or "chat"
    # Every file has a row 1.
    if name == "chat" or name.isdigit():
        name = f"{name}-{content.hex()[:12]}"
    copy = repeats.number(digest(name))
    return name if copy == 1 or copy < 0 else f"{name} ({copy})"


def _turns(said: list[_Said]) -> list[_Turn]:
    turns = [_Turn()]
    for each in said:
        role, last = each.message["role"], turns[-1]
        if role == "user" and last.replies:
            turns.append(last := _Turn())
        is_asking = role == "user" or (role == "system" and not last.replies)
        (last.asked if is_asking else last.replies).append(each)
    return turns


def _as_messages(said: list[_Said]) -> JsonObject:
    return {"messages": [each.with_media or each.message for each in said]}


def _tool_runs(root: RunWrite, replies: list[_Said], thread: str) -> Iterator[RunWrite]:
    for number, (call, asked_at, result) in enumerate(_calls(replies)):
        # A microsecond apart, so that calls with no time of their own keep their order.
        start = (asked_at or root.start_time or 0) + number
        arguments = structure_in(call["function"]["arguments"])
        yield RunWrite(
            id=run_id(digest(root.id, number)),
            posted=True,
            trace_id=root.id,
            parent_id=root.id,
            name=as_name(call["function"]["name"]) or "tool",
            run_type="tool",
            start_time=start,
            end_time=max(start, (result and result.time) or 0),
            inputs=as_object(arguments, "input"),
            outputs={"output": result.message["content"]} if result else None,
            metadata={"thread_id": thread},
        )


def _calls(replies: list[_Said]) -> list[tuple[ToolCall, Micros | None, _Said | None]]:
    """Each with its time and its result. Models reuse ids, and older formats have none."""
    calls: list[tuple[ToolCall, Micros | None]] = []
    results: dict[int, _Said] = {}
    unanswered: dict[str, list[int]] = {}
    for each in replies:
        if made := each.message.get("tool_calls"):
            for call in made:
                unanswered.setdefault(call["id"], []).append(len(calls))
                calls.append((call, each.time))
        elif each.message["role"] == "tool" and unanswered:
            id = each.message.get("tool_call_id", "")
            id = id if id in unanswered else next(iter(unanswered))
            results[unanswered[id].pop(0)] = each
            if not unanswered[id]:
                del unanswered[id]
    return [(call, time, results.get(number)) for number, (call, time) in enumerate(calls)]
