"""What filters can find a span by: its thread, model and tokens, and the application's own keys."""

from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest.otlp.attributes import decoded, take_filterable
from tracejudge.ingest.values import as_object

_NAMED = ("thread_id", "session_id", "ls_provider", "ls_model_name")
_TOKENS = ("input_tokens", "output_tokens", "total_tokens")
_TOKEN_DETAILS = {
    "cache_read": "input_token_details",
    "cache_creation": "input_token_details",
    "reasoning": "output_token_details",
}


def read_metadata(fields: JsonObject, rest: JsonObject, model: Json) -> JsonObject:
    """What the application marked as metadata outranks what is derived here."""
    metadata = take_filterable(rest)
    if model:
        metadata["ls_model_name"] = model
    for name in _NAMED:
        if name in fields and fields[name] not in (None, ""):
            metadata[name] = fields[name]
    if usage := _usage(fields):
        metadata["usage_metadata"] = usage
    if "metadata" in fields:
        metadata |= as_object(decoded(fields["metadata"]), "metadata") or {}
    if "metadata_entries" in fields:
        # An attribute cannot hold an object, so one comes as JSON.
        metadata |= {key: decoded(value) for key, value in fields["metadata_entries"].items()}
    return metadata


def _usage(fields: JsonObject) -> JsonObject:
    if "usage" in fields and type(whole := decoded(fields["usage"])) is dict:
        return whole
    usage: JsonObject = {}
    for name in _TOKENS:
        if name in fields and (count := _count(fields[name])) is not None:
            usage[name] = count
    if usage:
        usage.setdefault("total_tokens", sum(usage.values()))
        for name, group in _TOKEN_DETAILS.items():
            if name in fields and (count := _count(fields[name])):
                usage.setdefault(group, {})[name] = count
    return usage


def _count(value: Json) -> int | None:
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None
