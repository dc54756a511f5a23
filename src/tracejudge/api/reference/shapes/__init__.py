"""What goes over the wire. A field with a default may be absent."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Empty(Shape):
    pass


class Items(Shape, Generic[T]):
    items: list[T]


class Page(Items[T], Generic[T]):
    next_cursor: str | None
    """Send it as `cursor` for the next page."""


class Error(Shape):
    detail: str


class TypedDetail(Shape):
    error_type: str
    message: str


class TypedError(Shape):
    detail: TypedDetail | str
