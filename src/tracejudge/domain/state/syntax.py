"""Mustache and f-string templates, read into the same few parts."""

import re
from dataclasses import dataclass, field
from string import Formatter
from typing import TypeAlias

from tracejudge.domain.errors import Invalid
from tracejudge.domain.state.paths import Path, parse_path

MAX_NESTING = 8

_TAG_ON_ITS_OWN_LINE = re.compile(r"^[ \t]*(\{\{[#^/!][^{}]*\}\})[ \t]*\r?\n", re.MULTILINE)


@dataclass(frozen=True)
class Variable:
    text: str
    """As it was written, less the mark that makes it optional."""
    path: Path
    """Empty for `.`, the item of the enclosing section."""
    is_optional: bool


@dataclass(frozen=True)
class Section:
    variable: Variable
    is_inverted: bool
    body: list["Part"] = field(default_factory=list)


Part: TypeAlias = str | Variable | Section


def parse_variable(written: str) -> Variable:
    text = written.strip().removesuffix("?").rstrip()
    return Variable(text, () if text == "." else parse_path(text), written.rstrip().endswith("?"))


def parse_mustache(template: str) -> list[Part]:
    """Only the tokenizer is used: Mustache itself prints nothing for a missing value."""
    import mstache

    # mstache drops the line break after any section tag that follows another tag, so it is told
    # to keep them all. The original is read first, for errors that give true line numbers.
    trimmed = _TAG_ON_ITS_OWN_LINE.sub(r"\1", template)
    try:
        mstache.tokenize(template.encode(), cache={})
        _, tokens, _ = mstache.tokenize(trimmed.encode(), keep_lines=True, cache={})
    except mstache.TokenException as error:
        raise Invalid(f"The template is not valid Mustache: {str(error)[:200]}.") from None

    bodies: list[list[Part]] = [[]]
    for *kind, name, content, is_inverted in tokens:
        match kind:
            case (False, True, True):
                bodies[-1].append(content.decode())
            case (False, True, False):
                bodies[-1].append(parse_variable(name.decode()))
            case (True, False, True):
                section = Section(parse_variable(name.decode()), bool(is_inverted))
                bodies[-1].append(section)
                bodies.append(section.body)
            case (True, True, _):
                bodies.pop()
            case (True, False, False):
                raise Invalid(f"A template cannot include another ('{name.decode()}').")
        if len(bodies) > MAX_NESTING + 1:
            raise Invalid(f"The template nests sections more than {MAX_NESTING} deep.")
    return bodies[0]


def parse_f_string(template: str) -> list[Part]:
    advice = "Write a variable as {name}, and double a brace that is meant as text."
    try:
        fields = list(Formatter().parse(template))
    except ValueError as error:
        raise Invalid(f"The template is not a valid f-string: {error}. {advice}") from None
    parts: list[Part] = []
    for text, name, format_spec, conversion in fields:
        if format_spec or conversion or name == "":
            raise Invalid(f"The template has more than a name between two braces. {advice}")
        parts += [text] if name is None else [text, parse_variable(name)]
    return parts
