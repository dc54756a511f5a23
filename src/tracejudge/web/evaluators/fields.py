"""A form whose names nest, such as `questions.2.options.0.name`, and the mistakes in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import ValidationError

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json
from tracejudge.domain.validation import describe
from tracejudge.web.controls import as_textarea
from tracejudge.web.errors import FieldErrors


@dataclass(frozen=True)
class Fields:
    """The part of a form under one prefix. All parts note their mistakes in the same place."""

    values: Mapping[str, str]
    prefix: str = ""
    mistakes: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return as_textarea(self.values.get(name, ""))

    def line(self, name: str) -> str:
        return self[name].strip()

    def part(self, name: str) -> "Fields":
        start = f"{name}."
        inside = {key[len(start) :]: v for key, v in self.values.items() if key.startswith(start)}
        return Fields(inside, self.prefix + start, self.mistakes)

    def rows(self, name: str) -> list["Fields"]:
        """In the order of the page. A row's number only tells it from the others."""
        whole = self.part(name)
        grouped: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for key, value in whole.values.items():
            number, _, rest = key.partition(".")
            grouped[number][rest] = value
        return [Fields(row, f"{whole.prefix}{n}.", self.mistakes) for n, row in grouped.items()]

    def rows_by_name(self, name: str, noun: str) -> dict[str, "Fields"]:
        """Rows that each have a `name` of their own. Blank ones are passed over."""
        found: dict[str, Fields] = {}
        for row in self.rows(name):
            if (own := row.line("name")) in found:
                row.refuse("name", f"Another {noun} has this name.")
            elif own:
                found[own] = row
            elif any(map(row.line, row.values)):
                row.refuse("name", f"Name this {noun}.")
        return found

    def is_untouched(self, shown: Json) -> bool:
        """Whether these are the values that the page was given.

        A control cannot hold all text, nor a field every setting. So what was not touched is
        taken from what is stored, and is never read back from the form.
        """
        return {key: self[key] for key in self.values if self[key]} == dict(flattened(shown))

    def refuse(self, name: str, message: str) -> None:
        self.mistakes.setdefault(self.prefix + name, message)

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        """Note a mistake that is found in this block at the field `name`, and go on after it."""
        try:
            yield
        except ValidationError as error:
            self.refuse(name, describe([{**each, "loc": ()} for each in error.errors()]))
        except Invalid as error:
            self.refuse(name, str(error))

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise FieldErrors(self.mistakes)


def flattened(shown: Json, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(shown, dict | list):
        for key, inner in shown.items() if isinstance(shown, dict) else enumerate(shown):
            yield from flattened(inner, f"{name}.{key}" if name else str(key))
    elif shown:
        yield name, shown
