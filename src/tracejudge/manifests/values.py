"""The kinds of value in a file, and the short ways of writing them."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, WithJsonSchema

from tracejudge.domain.errors import Invalid
from tracejudge.domain.projects import check_name
from tracejudge.domain.state.masking import Kind

PLAIN_ROLE = "human"
"""The role of a state that is written as one text."""


def _is_name(name: str) -> str:
    if "\0" in name:
        raise Invalid("A name cannot hold a NUL character.")
    return check_name(name)


def _as_moment(text: Any) -> datetime:
    """Pydantic would take 20270115 as seconds since 1970."""
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        raise Invalid("Write a date as 2027-01-15, or a time as 2027-01-15T09:30:00Z.") from None


def _as_options(written: Any) -> Any:
    if not isinstance(written, list):
        return written
    if not all(isinstance(option, str) for option in written):
        raise Invalid("List bare names, or write `name: description` lines with no dashes.")
    for option, times in Counter(written).items():
        if times > 1:
            raise Invalid(f"The option '{option[:100]}' is given twice.")
    return dict.fromkeys(written)


def _as_messages(written: Any) -> Any:
    if not isinstance(written, str | list):
        raise Invalid("A state is text, or a list of `role: text`. Put text in quotes, or after |.")
    return [{PLAIN_ROLE: written}] if isinstance(written, str) else written


def short_for(key: str, long_form: Any) -> BeforeValidator:
    """Lets text stand for a mapping that has only `key`."""
    return BeforeValidator(
        lambda written: {key: written} if isinstance(written, str) else written,
        json_schema_input_type=str | long_form,
    )


# An editor's own YAML parser takes `true` and `1.10` for other types, and must not object.
Text: TypeAlias = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Name: TypeAlias = Annotated[Text, AfterValidator(_is_name)]
Moment: TypeAlias = Annotated[datetime, BeforeValidator(_as_moment, json_schema_input_type=str)]
Options: TypeAlias = Annotated[
    dict[Annotated[str, Field(min_length=1)], Text | None],
    BeforeValidator(_as_options, json_schema_input_type=list[Text | None] | dict[str, Text | None]),
]
Message: TypeAlias = Annotated[dict[str, Text], Field(min_length=1, max_length=1)]
Messages: TypeAlias = Annotated[
    list[Message], BeforeValidator(_as_messages, json_schema_input_type=str | list[Message])
]
Mask: TypeAlias = Annotated[
    Annotated[bool, Tag("all")] | Annotated[list[Kind], Tag("some")],
    Discriminator(lambda written: "some" if isinstance(written, list) else "all"),
]
