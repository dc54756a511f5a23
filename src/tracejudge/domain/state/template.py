"""An evaluator's recipe for its state: checked when it is saved, rendered for each subject."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from tracejudge.domain.errors import Invalid
from tracejudge.domain.runs import Run
from tracejudge.domain.spelling import did_you_mean
from tracejudge.domain.state import masking, syntax
from tracejudge.domain.state.paths import MissingValue, Path, is_list_step, reach_of, spell
from tracejudge.domain.state.printing import speaker
from tracejudge.domain.state.rendering import Renderer, resolve
from tracejudge.domain.state.subject import ROOTS, RUN_PARTS, Subject, is_hollow, named, root_of
from tracejudge.domain.state.syntax import Part, Section, Variable

MAX_TEMPLATE_LENGTH = 100_000

_OTHER_FORMAT = {"mustache": "f-string", "f-string": "mustache"}


class StateTemplate(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: list[tuple[str, str]] = []
    """[role, template] pairs. With none, the state is a transcript of the run or thread."""
    template_format: Literal["mustache", "f-string"] = "mustache"
    variable_mapping: dict[str, str] = {}
    """Variable to path. A path that ends in `?` may be missing."""
    mask: bool | list[masking.Kind] = False

    @property
    def variables(self) -> list[str]:
        """The variables that the subject supplies. With none, every state is the same."""
        return list(dict.fromkeys(source.text for source in self._sources))

    @property
    def needs_children(self) -> bool:
        return any(root_of(source.path) == "children" for source in self._sources)

    @property
    def needs_reference(self) -> bool:
        return any(root_of(source.path) == "referenceOutput" for source in self._sources)

    def needs_descendants_of(self, run: Run) -> bool:
        """A root run with no inputs or outputs is read through the model calls under it."""
        return self.needs_children or is_hollow(run)

    def children_read(self, descendants: Sequence[Run]) -> Iterator[Run]:
        """Those of one trace whose payloads it may read. An agent's others can be vast."""
        for source in self._sources:
            if root_of(source.path) == "children":
                _, name, which, *_ = (*source.path, "all")
                yield from named(descendants, name)[reach_of(which)]

    def check_for(self, *, threads: bool, dataset: bool) -> None:
        """Refuse a template that would skip everything that such a rule selects."""
        lacking = {}
        if not dataset:
            lacking["referenceOutput"] = "a dataset example, so it needs a rule on a dataset"
        if not threads:
            lacking["turns"] = "a thread's turns, so it needs a rule that groups by thread_id"
        for part in self._parts:
            source = resolve(part, self._mapping) if isinstance(part, Variable) else None
            if source and not source.is_optional and root_of(source.path) in lacking:
                raise Invalid(
                    f"The variable '{source.text}' reads {lacking[root_of(source.path)]}. "
                    "To use the evaluator here too, end the path with ? to make it optional."
                )

    def render(self, subject: Subject) -> str:
        """Raises MissingValue or TooLarge, each a reason to skip the subject."""
        state = Renderer(subject, self._mapping).render(self._parts)
        if not state.strip():
            name = next(iter(self.variables), "state")
            raise MissingValue(name, name, "the state would be blank")
        return self.masked(state)

    def masked(self, state: str) -> str:
        return masking.mask(state, masking.KINDS if self.mask is True else self.mask or ())

    @model_validator(mode="after")
    def _check(self) -> Self:
        texts = [template for _, template in self.prompt]
        if sum(map(len, [*texts, *self.variable_mapping.values()])) > MAX_TEMPLATE_LENGTH:
            raise Invalid(f"A template is limited to {MAX_TEMPLATE_LENGTH:,} characters.")
        for name, mapped in self._mapping.items():
            if root_of(mapped.path) not in ROOTS:
                problem = f"The variable '{name}' is mapped to '{mapped.text}', which is no path."
                raise Invalid(f"{problem} {_advice(mapped, ())}")
        for variable, is_in_section in _variables(self._parts):
            if source := resolve(variable, self._mapping):
                _check_children(source.path)
            elif not variable.path and not is_in_section:
                raise Invalid("The variable '.' has a meaning only inside a section.")
            elif not is_in_section:
                problem = f"The variable '{variable.text}' is not in variable_mapping."
                raise Invalid(f"{problem} {_advice(variable, list(self._mapping))}")
        if not self._sources and (braced := re.search(r"\{ ?[A-Za-z_][\w.]* ?\}", "".join(texts))):
            raise Invalid(
                f"The template has no variable, as '{braced[0]}' is written in the other format. "
                f"Set template_format to '{_OTHER_FORMAT[self.template_format]}'."
            )
        return self

    @cached_property
    def _mapping(self) -> dict[str, Variable]:
        if blank := [name for name, path in self.variable_mapping.items() if not path.strip()]:
            raise Invalid(f"The variable '{blank[0]}' is mapped to nothing. Give it a path.")
        return {name: syntax.parse_variable(path) for name, path in self.variable_mapping.items()}

    @cached_property
    def _parts(self) -> list[Part]:
        if not self.prompt:
            return [syntax.parse_variable("transcript")]
        is_mustache = self.template_format == "mustache"
        parse = syntax.parse_mustache if is_mustache else syntax.parse_f_string
        if len(self.prompt) == 1:
            return parse(self.prompt[0][1])
        parts: list[Part] = []
        for role, template in self.prompt:
            parts += ["\n\n", f"{speaker(role)}: ", *parse(template)]
        return parts[1:]

    @cached_property
    def _sources(self) -> list[Variable]:
        resolved = (resolve(variable, self._mapping) for variable, _ in _variables(self._parts))
        return [source for source in resolved if source]


def _variables(parts: Sequence[Part], in_section: bool = False) -> Iterator[tuple[Variable, bool]]:
    """Each variable, and whether the item of a section around it might supply it."""
    for part in parts:
        if isinstance(part, Section):
            yield part.variable, in_section
            yield from _variables(part.body, in_section or not part.is_inverted)
        elif isinstance(part, Variable):
            yield part, in_section


def _advice(variable: Variable, mapped_names: Sequence[str]) -> str:
    root = root_of(variable.path)
    if root == "trajectory":
        return "Use all_messages, or a path into children."
    return did_you_mean(root, [*ROOTS, *mapped_names]) or (
        f"A path, such as input.{variable.text}, starts with one of {', '.join(ROOTS)}."
    )


def _check_children(path: Path) -> None:
    if path[0] != "children":
        return
    if len(path) < 2 or (len(path) > 2 and not is_list_step(path[2])):
        raise Invalid(
            f"'{spell(path)}' must name the runs by name or type, and then pick first, last, all "
            "or an index, as in children.retriever.last.output. Quote a name that has a dot."
        )
    if len(path) > 3 and (part := root_of(path[3:])) not in RUN_PARTS:
        hint = did_you_mean(part, RUN_PARTS) or f"It has {', '.join(RUN_PARTS)}."
        raise Invalid(f"In '{spell(path)}', a child run has no '{part}'. {hint}")
