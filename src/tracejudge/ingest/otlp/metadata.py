"""What filters can find a span by. Each key costs an index row, so plumbing is left in `extra`."""

from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest.otlp.attributes import METADATA_PREFIXES, Attributes, decoded

_LONGEST_VALUE = 256
# Namespaces that instrumentation fills. Any other attribute is the application's own.
_PLUMBING = frozenset(
    {"gen_ai", "llm", "ai", "openai", "openinference", "traceloop", "langsmith", "logfire"}
    | {"pydantic_ai", "input", "output", "tool", "embedding", "reranker", "retrieval", "graph"}
    | {"http", "url", "net", "network", "server", "client", "user_agent", "asgi", "rpc", "db"}
    | {"messaging", "peer", "code", "thread", "exception", "error", "otel", "telemetry"}
    | {"process", "host", "os", "container", "k8s", "cloud", "faas", "aws", "gcp", "azure"}
    | {"service", "operation", "resource"}
)
_WORTH_A_FILTER = frozenset(
    {"service.name", "service.namespace", "service.version", "http.route"}
    | {"gen_ai.agent.name", "gen_ai.workflow.name", "traceloop.workflow.name"}
    | {"gen_ai.prompt.name", "ai.telemetry.functionId"}
)
_NAMED = {
    "thread_id": ("gen_ai.conversation.id",),
    "session_id": ("session.id", "gcp.vertex.agent.session_id"),
    "ls_provider": (
        *("gen_ai.provider.name", "gen_ai.system"),
        *("llm.provider", "llm.system", "ai.model.provider"),
    ),
    "ls_model_name": ("llm.model_name", "embedding.model_name", "ai.model.id"),
}
_TOKENS = {
    "input_tokens": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        "llm.usage.prompt_tokens",
    ),
    "output_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        *("llm.token_count.completion", "llm.usage.completion_tokens"),
    ),
    "total_tokens": (
        *("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens"),
    ),
}
_TOKEN_DETAILS = {
    ("input_token_details", "cache_read"): (
        *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        "llm.token_count.prompt_details.cache_read",
    ),
    ("input_token_details", "cache_creation"): (
        *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
        *("gen_ai.usage.cache_creation_input_tokens", "llm.token_count.prompt_details.cache_write"),
    ),
    ("output_token_details", "reasoning"): (
        *("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"),
        "llm.token_count.completion_details.reasoning",
    ),
}


def read_metadata(attributes: Attributes, model: Json) -> JsonObject:
    """Call this last: it takes the application's own attributes from whatever is left.

    What the application marked as metadata outranks what is derived here.
    """
    derived = {"ls_model_name": model} if model else {}
    for name, keys in _NAMED.items():
        if (value := attributes.take(*keys)) is not None:
            derived[name] = value
    if usage := _usage(attributes):
        derived["usage_metadata"] = usage
    marked = _marked(attributes)
    return derived | take_filterable(attributes.rest) | marked


def take_filterable(attributes: JsonObject) -> JsonObject:
    """Remove and return the short values that the application set or that are worth a filter."""
    taken = {
        key: value
        for key, value in attributes.items()
        if (key.partition(".")[0] not in _PLUMBING or key in _WORTH_A_FILTER)
        and (len(value) <= _LONGEST_VALUE if type(value) is str else isinstance(value, int | float))
    }
    for key in taken:
        del attributes[key]
    return taken


def _marked(attributes: Attributes) -> JsonObject:
    marked: JsonObject = {}
    if type(whole := decoded(attributes.rest.get("metadata"))) is dict:
        marked = whole
        del attributes.rest["metadata"]
    if attributes.groups:
        for prefix in METADATA_PREFIXES:
            # Attributes cannot hold objects, so those come as JSON.
            for key, value in attributes.groups.pop(prefix, {}).items():
                marked[key] = decoded(value)
    return marked


def _usage(attributes: Attributes) -> JsonObject:
    if type(whole := decoded(attributes.take("langsmith.usage_metadata"))) is dict:
        return whole
    usage: JsonObject = {}
    for name, keys in _TOKENS.items():
        if (count := _count(attributes.take(*keys))) is not None:
            usage[name] = count
    if usage:
        usage.setdefault("total_tokens", sum(usage.values()))
        for (group, name), keys in _TOKEN_DETAILS.items():
            if count := _count(attributes.take(*keys)):
                usage.setdefault(group, {})[name] = count
    return usage


def _count(value: Json) -> int | None:
    if value is None:
        return None
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None
