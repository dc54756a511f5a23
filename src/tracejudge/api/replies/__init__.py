"""What routes reply with. A field with a default may be absent.

Most routes return these. Those that speak LangSmith's longer formats (runs, threads, feedback,
examples, rules, alerts and queue items) build plain dictionaries, which is quicker, and name their
shape as `response_model`. tests/api/test_reference.py holds those replies to their shapes.
"""

from datetime import datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from tracejudge.domain import clock

T = TypeVar("T")

Object = dict[str, Any]
Id = Annotated[str, WithJsonSchema({"type": "string", "format": "uuid"})]
Time = Annotated[
    datetime, BeforeValidator(lambda at: clock.to_datetime(at) if isinstance(at, int) else at)
]


class Shape(BaseModel):
    # Building them all, or reading their fields' docstrings, would slow the server's start.
    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def of(cls, *sources: object, **given: Any) -> Self:
        """A field that is not given is taken from the first source with an attribute so named."""
        found = {
            name: getattr(source, name)
            for source in reversed(sources)
            for name in cls.model_fields
            if name not in given and hasattr(source, name)
        }
        return cls(**found, **given)


class Empty(Shape):
    pass


class Items(Shape, Generic[T]):
    items: list[T]


class Page(Items[T], Generic[T]):
    next_cursor: str | None = Field(description="Send it as `cursor` for the next page.")


class Error(Shape):
    detail: str


class TypedDetail(Shape):
    error_type: str
    message: str


class TypedError(Shape):
    detail: TypedDetail | str
