"""The conversation inside a run's inputs or outputs, whichever library wrote them."""

from tracejudge.domain.messages.finding import main_text, messages_in
from tracejudge.domain.messages.parts import Message, ToolCall
from tracejudge.domain.messages.previews import gist

__all__ = ["Message", "ToolCall", "gist", "main_text", "messages_in"]
