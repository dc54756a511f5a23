"""Stored values as a form's controls hold them, to tell later which were not touched."""

import re


def as_textarea(text: str) -> str:
    """What a textarea gives back for this text."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def as_input(value: str | float | None) -> str:
    """A value as one line, which an input gives back as it is."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else as_textarea(str(value)).replace("\n", " ")
