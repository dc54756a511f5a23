"""Runs as turns of a conversation, and the transcript that is the default state."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.messages import Message, main_text, messages_in
from tracejudge.domain.runs import Payload, Run
from tracejudge.domain.state.conversation import Conversation, Exchange
from tracejudge.domain.state.printing import dialogue, readable

_HISTORY_KEYS = ("chat_history", "history", "conversation_history")
_SILENT_TYPES = ("tool", "retriever", "embedding", "parser")


def exchanges_in(turns: Sequence[Run]) -> list[Exchange]:
    return [exchange for begun in exchanges_by_turn(turns) for exchange in begun]


def exchanges_by_turn(turns: Sequence[Run]) -> list[list[Exchange]]:
    """The exchanges that each turn began. One that only adds to the last began none."""
    conversation, ends = Conversation(), [0]
    for turn in turns:
        payload = turn.payload
        conversation.add_turn(_sent(payload), _returned(payload), payload.error)
        ends.append(len(conversation.exchanges))
    return [conversation.exchanges[start:end] for start, end in pairwise(ends)]


def transcript(exchanges: Sequence[Exchange]) -> str:
    return "\n".join(filter(None, _lines(exchanges)))


def run_transcript(run: Run, exchanges: Sequence[Exchange]) -> str:
    """Fields beside a plain question or answer, such as retrieved context, are evidence too."""
    payload = run.payload
    if run.run_type in _SILENT_TYPES:
        parts = {"Input": payload.inputs, "Output": payload.outputs, "Error": payload.error}
        return "\n".join(f"{label}: {readable(part)}" for label, part in parts.items() if part)
    inputs = _other_fields("Input", payload.inputs or {})
    outputs = _other_fields("Output", _own_outputs(payload))
    return "\n".join(filter(None, [*inputs, *_lines(exchanges), *outputs]))


def _lines(exchanges: Sequence[Exchange]) -> Iterator[str]:
    for exchange in exchanges:
        yield dialogue(exchange.messages())
        yield from (f"Error: {error}" for error in exchange.errors)


def _sent(payload: Payload) -> list[Message]:
    inputs = payload.inputs or {}
    if messages := messages_in(inputs):
        return messages
    history, rest = _split_history(inputs)
    return history + _plain("user", rest)


def _returned(payload: Payload) -> list[Message]:
    outputs = _own_outputs(payload)
    return messages_in(outputs) or _plain("assistant", _split_history(outputs)[1])


def _own_outputs(payload: Payload) -> JsonObject:
    """Chains often repeat their inputs among their outputs."""
    inputs, outputs = payload.inputs or {}, payload.outputs or {}
    return {key: value for key, value in outputs.items() if inputs.get(key) != value} or outputs


def _split_history(fields: JsonObject) -> tuple[list[Message], JsonObject]:
    for key in _HISTORY_KEYS:
        if history := messages_in(fields.get(key)):
            return history, {name: value for name, value in fields.items() if name != key}
    return [], fields


def _plain(role: str, fields: JsonObject) -> list[Message]:
    if not (filled := _filled(fields)):
        return []
    only = next(iter(filled.values())) if len(filled) == 1 else filled
    return [{"role": role, "content": main_text(filled) or readable(only)}]


def _filled(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _other_fields(label: str, fields: JsonObject) -> list[str]:
    rest = _filled(_split_history(fields)[1])
    if messages_in(fields) or not (text := main_text(rest)):
        return []
    return list(_beside(text, label, rest))


def _beside(text: str, label: str, fields: JsonObject) -> Iterator[str]:
    for key, value in fields.items():
        if main_text(value) != text:
            yield f"{label} {key}: {readable(value)}"
        elif isinstance(value, dict):
            yield from _beside(text, label, _filled(value))
