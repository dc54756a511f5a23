"""What `apply` did, or would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Action: TypeAlias = Literal["create", "update", "delete"]


@dataclass(frozen=True)
class Change:
    """To one project, dataset, evaluator, rule, destination, queue, automation or alert.

    `place` is `{"project": name}` or `{"dataset": name}`, for those that have one. `diff` is lines
    of YAML, each after "+ ", "- " or two spaces.
    """

    action: Action
    kind: str
    name: str
    place: dict[str, str] | None = None
    diff: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Applied:
    """`left_alone` counts, by section, what the server has and the file does not mention."""

    dry_run: bool
    changes: list[Change]
    left_alone: dict[str, int]
