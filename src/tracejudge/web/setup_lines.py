"""The shell lines that point an application at this server."""

import shlex
from urllib.parse import quote

NO_KEY = "<your key>"


def for_langsmith(url: str, key: str, project: str | None = None) -> list[str]:
    return _exports(
        LANGSMITH_TRACING="true",
        LANGSMITH_ENDPOINT=url,
        LANGCHAIN_BASE_URL=url,
        LANGSMITH_API_KEY=key,
        LANGSMITH_PROJECT=project,
    )


def for_opentelemetry(url: str, key: str, project: str | None = None) -> list[str]:
    headers, attributes = f"x-api-key={key}", None
    if project and project.isascii():
        headers += f",Langsmith-Project={quote(project)}"
    elif project:  # exporters cannot put it in a header
        attributes = f"openinference.project.name={quote(project)}"
    return _exports(
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{url}/v1/traces",
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL="http/protobuf",
        OTEL_EXPORTER_OTLP_TRACES_HEADERS=headers,
        OTEL_RESOURCE_ATTRIBUTES=attributes,
    )


def _exports(**values: str | None) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in values.items() if value]
