"""The attributes in which each convention says the same thing. Of several, the first wins.

`prefix.0` stands for a list that is spelt out as `prefix.0.role`, `prefix.1.role` and so on.
`prefix.*` stands for an object, to which every such prefix adds its keys.
"""

# fmt: off
FIELDS: dict[str, tuple[str, ...]] = {
    "name": ("langsmith.trace.name", "traceloop.entity.name", "ai.toolCall.name"),
    "project": ("langsmith.trace.session_name",),
    "tags": ("langsmith.span.tags", "tag.tags"),

    "input": (
        "input.value", "gen_ai.prompt", "gen_ai.retrieval.query.text",
        "gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments",
        "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.llm_request", "ai.prompt", "prompt",
    ),
    "input_json": ("traceloop.entity.input", "ai.toolCall.args"),
    "input_mime_type": ("input.mime_type",),
    "input_messages": (
        "gen_ai.input.messages", "llm.input_messages.0", "llm.input_messages", "gen_ai.prompt.0",
        "ai.prompt.messages",
    ),
    "output": (
        "output.value", "gen_ai.completion", "gen_ai.tool.call.result", "gen_ai.output",
        "tool_response", "gcp.vertex.agent.tool_response", "gcp.vertex.agent.llm_response",
        "ai.response.text", "ai.response.object", "final_result",
    ),
    "output_json": ("traceloop.entity.output", "ai.toolCall.result"),
    "output_mime_type": ("output.mime_type",),
    "output_messages": (
        "gen_ai.output.messages", "llm.output_messages.0", "llm.output_messages",
        "gen_ai.completion.0",
    ),
    "output_tool_calls": ("ai.response.toolCalls",),
    "conversation": ("pydantic_ai.all_messages", "all_messages_events"),
    "documents": ("retrieval.documents.0", "gen_ai.retrieval.documents"),

    "request": ("gen_ai.request.*",),
    "invocation_parameters": ("llm.invocation_parameters",),

    "metadata": ("metadata",),
    "metadata_entries": (
        "langsmith.metadata.*", "traceloop.association.properties.*", "ai.telemetry.metadata.*",
        "ai.settings.context.*", "metadata.*",
    ),
    "thread_id": ("gen_ai.conversation.id",),
    "session_id": ("session.id", "gcp.vertex.agent.session_id"),
    "ls_provider": (
        "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider",
        "decision.provider", "decision.system",
    ),
    "ls_model_name": (
        "llm.model_name", "llm.response.model_name", "llm.request.model_name",
        "embedding.model_name", "decision.model_name", "ai.model.id",
    ),

    "usage": ("langsmith.usage_metadata",),
    "input_tokens": (
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
        "llm.usage.prompt_tokens", "decision.token_count.input",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens",
        "llm.token_count.completion", "llm.usage.completion_tokens", "decision.token_count.output",
    ),
    "total_tokens": (
        "gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens",
    ),
    "cache_read": (
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_creation": (
        "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "llm.token_count.prompt_details.cache_write",
    ),
    "reasoning": (
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning", "llm.usage.reasoning_tokens",
    ),
}

KINDS = (
    "langsmith.span.kind", "openinference.span.kind", "traceloop.span.kind",
    "gen_ai.operation.name", "llm.request.type", "traceloop.llm.request.type", "ai.operationId",
)
"""These stay among a run's other attributes, since they say more than its type does."""

RUN_TYPES: dict[str, tuple[str, ...]] = {
    "llm": (
        "chat", "completion", "text_completion", "generate_content", "call_llm", "dogenerate",
        "dostream", "decision", "decide",
    ),
    "tool": ("execute_tool", "toolcall"),
    "retriever": ("retrieval", "reranker", "rerank"),
    "embedding": ("embeddings", "doembed"),
    "chain": (
        "agent", "invoke_agent", "create_agent", "task", "workflow", "invoke_workflow", "guardrail",
        "evaluator",
    ),
    "prompt": (),
    "parser": (),
}
"""Each run type, with the other kinds that mean it."""

PLUMBING = frozenset({
    "gen_ai", "llm", "ai", "openai", "openinference", "traceloop", "langsmith", "logfire",
    "pydantic_ai", "input", "output", "tool", "embedding", "reranker", "retrieval", "graph",
    "http", "url", "net", "network", "server", "client", "user_agent", "asgi", "rpc", "db",
    "messaging", "peer", "code", "thread", "exception", "error", "events", "otel", "telemetry",
    "process", "host", "os", "container", "k8s", "cloud", "faas", "aws", "gcp", "azure",
    "service", "operation", "resource",
})
"""Namespaces that instrumentation fills. Any other attribute is the application's own."""

WORTH_A_FILTER = frozenset({
    "service.name", "service.namespace", "service.version", "http.route", "gen_ai.agent.name",
    "gen_ai.workflow.name", "traceloop.workflow.name", "gen_ai.prompt.name",
    "ai.telemetry.functionId",
})
# fmt: on
