"""The parts of a state: its labelled fields, whether it is an object or a rendered text."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tracejudge.domain.jsontext import Json, as_text
from tracejudge.domain.questions import Content

# "User: ", "## Context" or "<context>" at the start of a line.
_LABEL = re.compile(
    r"^(?:[^\W\d][\w.-]{0,30}(?: [\w.()-]{1,40}){0,2}(?::(?:[ \t]+|$)|：)"
    r"|#{1,3} [\w ]{1,40}\n|<[a-z_]{1,30}>)",
    re.MULTILINE,
)
_USUAL_LABEL = re.compile(
    r"\W*(user|assistant|input|output|question|answer|reply|response|context)\W*$", re.IGNORECASE
)
_DIGIT = "[A-Za-z0-9+/_-]"  # of either alphabet: Google's SDKs write the URL-safe one
_LINE = rf"(?:{_DIGIT}{{76}}\r?\n)"  # as the base64 command and email wrap it
_DATA_URL = re.compile(rf"data:(\w{{1,20}})/[\w.+=;-]{{1,100}};base64,{_LINE}*{_DIGIT}+=*")
_BARE_BASE64 = re.compile(rf"(?<!{_DIGIT})(?:{_DIGIT}{{512,}}|{_LINE}{{7,}}{_DIGIT}*)={{0,2}}")
_LEAST_BASE64_SYMBOLS = 24  # a long run of few symbols is DNA, hex or a held key, not media
_PLACEHOLDER = re.compile(r"\[\w+ omitted\]")


@dataclass(frozen=True, slots=True)
class Field:
    label: str
    """As written, with its colon and space; empty for text that has none."""
    text: str


def fields_of(state: Content) -> list[Field]:
    """The fields in order. A whole conversation is one field, not one for each turn."""
    if isinstance(state, dict):
        return list(_object_fields(state))
    if isinstance(state, list):
        return [Field("", _lines(state))]
    parts = labelled_parts(state)
    seen = Counter(part.label for part in parts)
    repeated = [index for index, part in enumerate(parts) if seen[part.label] > 1]
    turns = range(repeated[0], repeated[-1] + 1) if repeated else range(0)
    groups: list[list[Field]] = []
    for index, part in enumerate(parts):
        # "Note: " in both a context and a reply must not fuse all that lies between.
        stands_alone = seen[part.label] == 1 and _USUAL_LABEL.match(part.label)
        if index in turns[1:] and not stands_alone:
            groups[-1].append(part)
        else:
            groups.append([part])
    return [_joined(group, seen) for group in groups]


def _joined(group: list[Field], seen: Counter[str]) -> Field:
    text = "".join(part.label + part.text for part in group)
    label = group[0].label if seen[group[0].label] == 1 else ""
    return Field(label, text[len(label) :])


def labelled_parts(text: str) -> list[Field]:
    """A text cut before each label. Joined again, the parts are the text."""
    labels = ["", *_LABEL.findall(text)]
    parts = [Field(*part) for part in zip(labels, _LABEL.split(text), strict=True)]
    return parts if parts[0].text else parts[1:]


def _object_fields(value: dict[str, Json], path: str = "") -> Iterator[Field]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from _object_fields(item, f"{path}{key}.")
        else:
            yield Field(f"{path}{key}: ", _lines(item) if isinstance(item, list) else as_text(item))


def _lines(items: list[Json]) -> str:
    return "\n".join(as_text(item) for item in items)


def is_empty(value: Json) -> bool:
    """Whether there is nothing to read but keys, a rendered text's labels, and placeholders."""
    return _is_blank(_LABEL.sub("", value) if isinstance(value, str) else value)


def _is_blank(value: Json) -> bool:
    if isinstance(value, str):
        return not _PLACEHOLDER.sub("", value).strip()
    if isinstance(value, dict | list):
        return all(map(_is_blank, value.values() if isinstance(value, dict) else value))
    return value is None


def without_media(state: Content) -> tuple[Content, int]:
    """The state with a placeholder for each base64 image, sound or file, and how many there are."""
    replaced = 0

    def placeholder(kind: str) -> str:
        nonlocal replaced
        replaced += 1
        return f"[{kind if kind in ('image', 'audio', 'video') else 'file'} omitted]"

    def bare(match: re.Match[str]) -> str:
        return placeholder("file") if len(set(match[0])) >= _LEAST_BASE64_SYMBOLS else match[0]

    def visit(value: Json) -> Json:
        if isinstance(value, str):
            return _BARE_BASE64.sub(bare, _DATA_URL.sub(lambda url: placeholder(url[1]), value))
        if isinstance(value, dict):
            return {key: visit(item) for key, item in value.items()}
        return [visit(item) for item in value] if isinstance(value, list) else value

    return visit(state), replaced
