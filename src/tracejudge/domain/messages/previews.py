"""A line that stands for a run's inputs or outputs in a list."""

from tracejudge.domain.jsontext import Json, as_text
from tracejudge.domain.messages.finding import main_text, messages_in


def gist(value: Json) -> str:
    """The last message, or else the main text, or else all of it as JSON."""
    if not value:
        return ""
    if not (messages := messages_in(value)):
        return main_text(value) or as_text(value)
    calls = (call["function"] for call in messages[-1].get("tool_calls", ()))
    called = " ".join(f"{call['name']}({call['arguments']})" for call in calls)
    return messages[-1]["content"] or called or as_text(value)
