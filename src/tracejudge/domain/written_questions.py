"""A question as people write it, in a request, a file or a form: yes and no, options, or levels."""

from collections import Counter
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject, as_text
from tracejudge.domain.questions import Choice, Combine, Noul, Question, Score

_OWNERS = dict.fromkeys(("yes", "no", "true", "false"), "noul") | {
    "options": "choice",
    "levels": "score",
}


def _as_options(written: Any) -> Any:
    if not isinstance(written, list):
        return written
    if not all(isinstance(option, str) for option in written):
        raise Invalid("List bare names, or give each as `name: description`, with no dashes.")
    for option, times in Counter(written).items():
        if times > 1:
            raise Invalid(f"The option '{option[:100]}' is given twice.")
    return dict.fromkeys(written)


# An editor's own YAML parser takes `true` and `1.10` for other types, and must not object.
Text: TypeAlias = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Options: TypeAlias = Annotated[
    dict[Annotated[str, Field(min_length=1)], Text | None],
    BeforeValidator(_as_options, json_schema_input_type=list[Text | None] | dict[str, Text | None]),
]


class WrittenQuestion(BaseModel):
    """A yes-or-no question (a noul), a choice among options, or a score on levels."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    type: Literal["noul", "choice", "score"] | None = None
    """If left out: a choice with `options`, a score with `levels`, and otherwise a noul."""
    instructions: Text | None = None
    """What the judge is asked."""
    yes: Text | None = None
    """What yes means, for a noul."""
    no: Text | None = None
    """What no means, for a noul."""
    true: Text | None = None
    """The same as `yes`."""
    false: Text | None = None
    """The same as `no`."""
    options: Options | None = None
    """A choice's options: a list of names, or each name with its description."""
    levels: list[Text] | None = None
    """A score's levels, lowest first."""
    combine: Combine | None = None
    """How the answers for the windows of a long state become one."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        for name, kind in _OWNERS.items():
            if getattr(self, name) is not None and kind != self.kind:
                raise Invalid(f"`{name}` belongs to a {kind}, and this is a {self.kind}.")
        if (self.yes and self.true) or (self.no and self.false):
            raise Invalid("`yes` and `true` are the same key, as are `no` and `false`. Give one.")
        if not (self.instructions or "").strip():
            raise Invalid("A question needs `instructions`.")
        if not all(option.strip() for option in self.options or ()):
            raise Invalid("An option's name cannot be blank.")
        return self

    @property
    def kind(self) -> str:
        return self.type or ("choice" if self.options else "score" if self.levels else "noul")

    def question(self) -> Question:
        common: dict[str, Any] = {"instructions": self.instructions, "combine": self.combine}
        if self.kind == "choice":
            return Choice(criteria=dict(self.options or {}), **common)
        if self.kind == "score":
            return Score(criteria=list(self.levels or ()), **common)
        yes, no = self.yes or self.true or None, self.no or self.false or None
        return Noul(criteria={"true": yes, "false": no} if yes or no else None, **common)


def write_out(question: Question) -> JsonObject:
    """The fields that `WrittenQuestion` reads back as this question."""
    meanings = {
        name: None if meaning is None else as_text(meaning)
        for name, meaning in question.outcomes.items()
    }
    fields: JsonObject = {
        "type": question.type,
        "instructions": as_text(question.instructions or ""),
    }
    if isinstance(question, Noul):
        fields |= {"yes": meanings["true"] or None, "no": meanings["false"] or None}
    elif isinstance(question, Choice):
        fields["options"] = meanings
    else:
        fields["levels"] = list(meanings.values())
    fields["combine"] = question.combine
    return {name: value for name, value in fields.items() if value is not None}
