"""States and questions in the words that the models know best: a script with named speakers."""

import re
from collections.abc import Callable
from contextlib import suppress

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json
from tracejudge.domain.messages.formats import convert
from tracejudge.domain.questions import Content
from tracejudge.domain.state.printing import readable
from tracejudge.judges.fields import labelled_parts

_SPEAKERS = {"input": "User", "output": "Assistant"}
_PHRASES = {"input": "the user's message", "output": "the assistant's reply"}
_ONE_CHAT = ("history", "messages", "input", "output")


def as_script(value: Json, path: str = "") -> str:
    """Labelled lines, as an evaluator's template would render them. T5 cannot read braces."""
    if isinstance(value, str) and not path and value.startswith("{"):
        with suppress(Invalid):
            value = jsontext.loads(value)
    if isinstance(value, dict) and value:
        if sum(map(_is_chat, value.values())) > 1:  # only their keys tell them apart
            value = {
                k: readable(v) if _is_chat(v) and k not in _ONE_CHAT else v
                for k, v in value.items()
            }
        lines = (as_script(item, f"{path}.{key}" if path else key) for key, item in value.items())
        return "\n".join(filter(None, lines))
    if value in (None, [], {}) and path in ("history", "messages"):
        return ""
    if _is_chat(value):
        return readable(value)
    text = jsontext.as_text(value)
    return f"{_SPEAKERS.get(path, path[:1].upper() + path[1:])}: {text}" if path else text


def _is_chat(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(map(convert, value))


def quoted(script: str) -> str:
    """Quotation marks keep what a speaker says apart from what the judge is asked."""
    return "\n".join(f'{part.label}"{part.text.strip()}"' for part in labelled_parts(script))


def said_by(speaker: str, script: str) -> list[str]:
    return [part.text for part in labelled_parts(script) if part.label.strip(": ") == speaker]


def without_speakers(script: str) -> str:
    """Any other label stays: a line's words before a colon may be what it is about."""
    parts = labelled_parts(script)
    labels = ("" if part.label.strip(": ") in _SPEAKERS.values() else part.label for part in parts)
    return " ".join((label + part.text).strip() for label, part in zip(labels, parts, strict=True))


def wording_for(script: str) -> Callable[[Content | None], str]:
    """Words a part of a question, with `input` and `output` called what the script calls them."""
    renamed = [
        key
        for key, speaker in _SPEAKERS.items()
        if f"{speaker}: " in script and not re.search(rf"^{key}:", script, re.I | re.M)
    ]

    def words(content: Content | None) -> str:
        text = as_script(content) if content else ""
        for key in renamed:
            text = text.replace(f" ({key})", "")
            text = re.sub(rf"\bthe {key}\b|(?:\bthe )?`{key}`", _PHRASES[key], text, flags=re.I)
        return text.replace("`", "")

    return words
