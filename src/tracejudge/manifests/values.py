"""The kinds of value in a file, and the short ways of writing them."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
)

from tracejudge.domain.errors import Invalid
from tracejudge.domain.projects import check_name
from tracejudge.domain.state.masking import Kind
from tracejudge.domain.written_questions import Text

CONFIG = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True)

PLAIN_ROLE = "human"
"""The role of a state that is written as one text."""

_SWITCH = TypeAdapter(bool)


class NamedPlace(NamedTuple):
    """A project or a dataset, as a file refers to it."""

    kind: Literal["project", "dataset"]
    name: str

    @property
    def fields(self) -> dict[str, str]:
        return {self.kind: self.name}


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


def _as_messages(written: Any) -> Any:
    if not isinstance(written, str | list):
        raise Invalid("A state is text, or a list of `role: text`. Put text in quotes, or after |.")
    return [{PLAIN_ROLE: written}] if isinstance(written, str) else written


def switchable(long_form: Any, on: Any = True) -> BeforeValidator:
    """Lets `false` stand for nothing, and `true` for `on`."""

    def expand(written: Any) -> Any:
        if not isinstance(written, str | bool):
            return written
        return on if _SWITCH.validate_python(written) else None

    return BeforeValidator(expand, json_schema_input_type=bool | long_form | None)


def short_for(key: str, long_form: Any) -> BeforeValidator:
    """Lets text stand for a mapping that has only `key`."""
    return BeforeValidator(
        lambda written: {key: written} if isinstance(written, str) else written,
        json_schema_input_type=str | long_form,
    )


Name: TypeAlias = Annotated[Text, AfterValidator(_is_name)]
Texts: TypeAlias = Annotated[
    list[Text],
    BeforeValidator(
        lambda written: [written] if isinstance(written, str) else written,
        json_schema_input_type=str | list[str],
    ),
    AfterValidator(lambda texts: list(dict.fromkeys(texts))),
]
"""One needs no brackets."""
Moment: TypeAlias = Annotated[datetime, BeforeValidator(_as_moment, json_schema_input_type=str)]
Message: TypeAlias = Annotated[dict[str, Text], Field(min_length=1, max_length=1)]
Messages: TypeAlias = Annotated[
    list[Message], BeforeValidator(_as_messages, json_schema_input_type=str | list[Message])
]
Mask: TypeAlias = Annotated[
    Annotated[bool, Tag("all")] | Annotated[list[Kind], Tag("some")],
    Discriminator(lambda written: "some" if isinstance(written, list) else "all"),
]
