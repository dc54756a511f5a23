"""A rule: which runs or threads an evaluator is applied to, or an automation acts on."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tracejudge.domain import clock, filters
from tracejudge.domain.automations import Actions
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.projects import DEFAULT_IDLE_SECONDS, Project

ROOT_RUNS = "eq(is_root, true)"
WEEK = 7 * clock.DAY
_A_MONDAY = 4 * clock.DAY
NO_VERSION = 0
"""An automation's work is queued under this, so that no edit has it act on a run again."""


class Filters(BaseModel):
    """All that are given must hold. A thread passes the first three if one of its turns does."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    filter: filters.RunFilterText = None
    """Tests the run."""
    trace_filter: filters.RunFilterText = None
    """Tests the root of the run's trace."""
    tree_filter: filters.RunFilterText = None
    """Tests whether any run in the trace matches."""
    thread_filter: filters.ThreadFilterText = None
    """Tests the thread as a whole."""

    @property
    def run_trees(self) -> tuple[filters.Filter | None, ...]:
        return tuple(map(filters.parse, (self.filter, self.trace_filter, self.tree_filter)))

    @property
    def thread_tree(self) -> filters.Filter | None:
        return filters.parse_thread_filter(self.thread_filter)

    @property
    def is_plain_sample(self) -> bool:
        """Whether nothing but being a root narrows it."""
        others = self.trace_filter, self.tree_filter, self.thread_filter
        return not any(others) and self.run_trees[0] in (None, filters.parse(ROOT_RUNS))

    @property
    def uses_feedback(self) -> bool:
        return any(map(filters.uses_feedback, (*self.run_trees, self.thread_tree)))

    @property
    def feedback_keys(self) -> set[str]:
        """Those that the filters name exactly."""
        return {
            str(key)
            for test in self._comparisons
            if test.field == "feedback_key" and test.operator in ("eq", "in")
            for key in (test.value if isinstance(test.value, tuple) else [test.value])
        }

    @property
    def reads_labels(self) -> bool:
        """A label matches only where a kind is asked for."""
        return any(test.field == "feedback_kind" for test in self._comparisons)

    @property
    def _comparisons(self) -> list[filters.Compare]:
        trees = (tree for tree in (*self.run_trees, self.thread_tree) if tree)
        return [test for tree in trees for test in filters.comparisons(tree)]

    @property
    def uses_totals(self) -> bool:
        """A root's token counts grow as its children arrive."""
        tests = (test for tree in self.run_trees if tree for test in filters.comparisons(tree))
        return any(test.field.endswith("_tokens") for test in tests)


class Policy(Filters):
    """Everything that a user chooses about a rule, besides its place and what it does."""

    filter: filters.RunFilterText = ROOT_RUNS
    threads: bool = False
    """Judge each thread once it is idle, rather than each run."""
    sampling_rate: float = Field(default=1.0, ge=0, le=1)
    idle_seconds: float | None = Field(default=None, ge=1, le=WEEK / clock.SECOND)
    extend_retention: bool = True
    weekly_limit_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _thread_options_need_threads(self) -> Self:
        for name in ("thread_filter", "idle_seconds"):
            if getattr(self, name) is not None and not self.threads:
                raise Invalid(f"`{name}` only applies to a rule that judges threads.")
        return self

    def idle_time(self, project: Project) -> clock.Micros:
        return clock.from_seconds(self.idle_seconds or project.idle_seconds or DEFAULT_IDLE_SECONDS)


HoldCause: TypeAlias = Literal["not_ready", "denied", "unavailable"]


@dataclass(frozen=True, slots=True)
class Hold:
    """Why the judge is answering nothing. Work stays queued, and is caught up afterwards."""

    cause: HoldCause
    reason: str


@dataclass(frozen=True, slots=True)
class BaseRule:
    """Where a rule works, and on what."""

    pk: int
    id: str
    name: str
    project_pk: int | None
    project_id: str | None
    project_name: str | None
    dataset_id: str | None
    """Set, in place of the project, on a rule that works on a dataset's experiments."""
    policy: Policy
    enabled: bool
    live_since: clock.Micros
    created_at: clock.Micros
    updated_at: clock.Micros

    def covers(self, project: Project) -> bool:
        if self.dataset_id:
            return self.dataset_id == project.dataset_id
        return self.project_pk == project.pk


@dataclass(frozen=True, slots=True)
class Automation(BaseRule):
    actions: Actions

    @property
    def version_pk(self) -> int:
        return NO_VERSION

    @property
    def stopped_because(self) -> str | None:
        return None if self.enabled else "The rule is paused."


@dataclass(frozen=True, slots=True)
class Rule(BaseRule):
    """One that judges."""

    evaluator: Evaluator
    hold: Hold | None
    spent_this_week: float
    automation_id: str | None = None
    """Set if it selects nothing itself, and judges what that automation passes on."""

    @property
    def version_pk(self) -> int:
        return self.evaluator.version_pk

    @property
    def is_over_limit(self) -> bool:
        limit = self.policy.weekly_limit_usd
        return limit is not None and self.spent_this_week >= limit

    @property
    def limit_reason(self) -> str:
        return (
            f"The weekly limit of ${self.policy.weekly_limit_usd:g} is spent. It resets on Monday "
            "at 00:00 UTC; then, or with a higher limit, a retry catches up."
        )

    @property
    def stopped_because(self) -> str | None:
        """Why nothing is being judged, if that is so."""
        if not self.enabled:
            return "The rule is paused."
        if self.is_over_limit:
            return self.limit_reason
        return self.hold.reason if self.hold else None


AnyRule: TypeAlias = Rule | Automation


def week_start(moment: clock.Micros) -> clock.Micros:
    return moment - (moment - _A_MONDAY) % WEEK
