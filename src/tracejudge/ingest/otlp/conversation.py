"""Messages recorded as events, or as one list that holds both the request and the reply."""

from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.formats import convert
from tracejudge.domain.messages.parts import are_parts, listed
from tracejudge.ingest.otlp.attributes import decoded
from tracejudge.ingest.otlp.spans import Span

MESSAGE_EVENTS = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
    "gen_ai.choice": "assistant",
}


def asked_and_answered(span: Span, fields: JsonObject) -> tuple[list[Json], list[Json]]:
    records: list[Json] = []
    if "conversation" in fields:
        records = listed(decoded(fields["conversation"]))
    elif "events" in span.attributes and "gen_ai." in as_text(span.attributes["events"]):
        records = listed(decoded(span.attributes.pop("events")))  # Logfire's place for them
    for event in span.events:
        if event.name in MESSAGE_EVENTS:
            records.append(event.attributes | {"event.name": event.name})
    if not records:
        return [], []

    items = [_event_message(record) for record in records]
    names = [item.get("event.name") for item in items]
    if "gen_ai.choice" in names:
        split = names.index("gen_ai.choice")
    else:
        # Everything after the user's last words is this run's doing.
        said = [any(m["role"] == "user" for m in convert(item, "user")) for item in items]
        split = max((index + 1 for index, is_user in enumerate(said) if is_user), default=0)
    return items[:split], items[split:]


def _event_message(record: Json) -> JsonObject:
    if type(record) is not dict:
        return {"content": record}
    if type(body := decoded(record.pop("gen_ai.event.content", None))) is dict:
        record |= body
    if "message" in record:
        message = record.pop("message")
        inner = decoded(message)
        record |= inner if type(inner) is dict and convert(inner, "user") else {"content": message}
    if role := MESSAGE_EVENTS.get(as_text(record.get("event.name"))):
        record.setdefault("role", role)
    if record.get("role") == "tool" and "id" in record:
        record.setdefault("tool_call_id", record["id"])
    expanded(record)
    return record


def expanded(item: Json, *, is_verbatim: bool = False) -> Json:
    """A message made of attributes has its tool calls as JSON, and its parts too.

    A reply `is_verbatim`: if it looks like a list of parts, that is what the model wrote.
    """
    if type(item) is dict:
        if "content" in item and not is_verbatim:
            item["content"] = parts_or_text(item["content"])
        if "tool_calls" in item:
            item["tool_calls"] = decoded(item["tool_calls"])
        if name := item.get("function_call_name"):
            arguments = item.get("function_call_arguments_json")
            item["function_call"] = {"name": name, "arguments": arguments}
    return item


def parts_or_text(content: Json) -> Json:
    parts = decoded(content, ("[",))
    return parts if are_parts(parts) else content
