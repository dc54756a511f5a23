"""What an alert measures, and when that is too much."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from tracejudge.domain import clock, filters
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Kind, check_key

Attribute: TypeAlias = Literal[
    "feedback_score", "run_count", "error_count", "latency",
    "evaluator_failures", "evaluator_lag", "evaluator_silence",
]  # fmt: skip
Aggregation: TypeAlias = Literal["avg", "sum", "pct", "p50", "p90", "p95", "p99", "max"]
Operator: TypeAlias = Literal["gt", "gte", "lt", "lte"]

PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
AGGREGATIONS: dict[Attribute, tuple[Aggregation, ...]] = {
    "feedback_score": ("avg", "pct", "sum"),
    "run_count": ("sum", "pct"),
    "error_count": ("sum", "pct"),
    "latency": ("avg", "p50", "p90", "p95", "p99", "max"),
    "evaluator_failures": ("pct", "sum"),
    "evaluator_lag": ("max",),
    "evaluator_silence": ("sum",),
}
"""What each attribute can take. The first is its default."""

_STEP_SECONDS = (60, 30, 15, 10, 5, 2)
_LEAST_STEPS = 10
_PICKING_FIELDS = ("feedback_value", "score_at_least", "score_at_most")
_FEEDBACK_FIELDS = ("feedback_key", "feedback_kind", *_PICKING_FIELDS)

Number = Annotated[float, Field(ge=-1e15, le=1e15, allow_inf_nan=False)]
Seconds = Annotated[int, Field(ge=2, le=24 * 3600)]


class Condition(BaseModel):
    """What is measured and when that is too much. Where LangSmith has a field, this is its name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    attribute: Attribute
    aggregation: Aggregation
    operator: Operator = "gte"
    threshold: Number | None = None
    """Percent for `pct`, and seconds for a time."""
    window_seconds: Seconds = 300
    min_count: int = Field(default=1, ge=0, le=10**9)
    """A window with fewer entries says nothing, either way."""

    filter: filters.RunFilterText = None
    denominator_filter: filters.RunFilterText = None
    """The runs that a share of runs or of errors is out of."""
    roots_only: bool = False

    feedback_key: Annotated[str, AfterValidator(check_key)] | None = None
    feedback_kind: Kind | None = None
    """If it is not given: the judges' where they use the key, and otherwise the end users'."""
    feedback_value: str | None = Field(default=None, min_length=1, max_length=1000)
    score_at_least: Number | None = None
    score_at_most: Number | None = None

    rule_id: str | None = Field(default=None, max_length=36)
    """Whose health is watched. If it is not given, that of all the project's evaluators."""

    threshold_multiplier: Number | None = Field(default=None, gt=0)
    """In place of `threshold`: this many times the value in an earlier window."""
    baseline_seconds: Seconds | None = None
    """The earlier window's length, if it differs."""
    baseline_ago_seconds: int | None = Field(default=None, le=28 * 24 * 3600)
    """From its end to the window's end. If it is not given, the two windows touch."""

    @model_validator(mode="before")
    @classmethod
    def _default_aggregation(cls, given: object) -> object:
        if not isinstance(given, dict) or given.get("aggregation"):
            return given
        picks = any(given.get(name) is not None for name in _PICKING_FIELDS)
        usual = next(
            (each[0] for a, each in AGGREGATIONS.items() if a == given.get("attribute")), "sum"
        )
        return given | {"aggregation": "pct" if picks else usual}

    @field_validator("window_seconds")
    @classmethod
    def _has_few_steps(cls, seconds: int) -> int:
        if seconds > 120 and seconds % 60:
            raise Invalid("A window of over two minutes must be whole minutes.")
        return seconds

    @model_validator(mode="after")
    def _measures_something(self) -> Self:
        if self.aggregation not in (allowed := AGGREGATIONS[self.attribute]):
            raise Invalid(f"The aggregation of `{self.attribute}` is one of: {', '.join(allowed)}.")
        if not self.is_of_evaluator:
            self._refuse("rule_id", because="is for an evaluator's failures, lag or silence")
        if not self.is_share_of_runs:
            self._refuse("denominator_filter", because="is for the `pct` of runs or of errors")
        elif self.attribute == "run_count" and not self.filter:
            raise Invalid("A share of runs needs a `filter` that says which.")
        if self.attribute != "feedback_score":
            self._refuse(*_FEEDBACK_FIELDS, because="is for the attribute `feedback_score`")
        elif not self.key:
            raise Invalid("Say which feedback key to watch, as `feedback_key`.")
        elif self.aggregation == "avg":
            self._refuse(*_PICKING_FIELDS, because="is for the aggregations `pct` and `sum`")
        elif self.aggregation == "pct" and not self.picks_feedback:
            raise Invalid("A share needs `feedback_value`, `score_at_least` or `score_at_most`.")
        return self

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if self.attribute == "evaluator_silence":
            self._refuse("threshold", "threshold_multiplier", because="does not apply to silence")
        elif (self.threshold is None) == (self.threshold_multiplier is None):
            raise Invalid("Give either a `threshold` or, for a change, a `threshold_multiplier`.")
        if self.aggregation == "pct" and not 0 <= (self.threshold or 0) <= 100:
            raise Invalid("The threshold of a share is in percent, from 0 to 100.")
        if self.threshold_multiplier is None:
            self._refuse("baseline_seconds", "baseline_ago_seconds", because="is for a change")
        elif self.threshold_multiplier != 1 and self.is_floor != (self.threshold_multiplier < 1):
            raise Invalid("A rise needs a multiplier above 1, and a fall one below 1.")
        elif self.baseline_ago < self.window:
            raise Invalid("The earlier window must end before this one starts.")
        elif self.baseline_ago % self.step or self.baseline % self.step:
            seconds = self.step // clock.SECOND
            raise Invalid(f"The earlier window's length and distance go in steps of {seconds} s.")
        return self

    def _refuse(self, *names: str, because: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise Invalid(f"`{name}` {because}.")

    @property
    def type(self) -> Literal["threshold", "change"]:
        return "change" if self.threshold_multiplier else "threshold"

    @property
    def tree(self) -> filters.Filter | None:
        return filters.parse(self.filter)

    @property
    def key(self) -> str | None:
        """LangSmith's clients name the feedback key in the filter."""
        tree = self.tree
        named = {
            str(test.value)
            for test in (filters.comparisons(tree) if tree else ())
            if (test.operator, test.field) == ("eq", "feedback_key")
        }
        return self.feedback_key or (named.pop() if len(named) == 1 else None)

    @property
    def picks_feedback(self) -> bool:
        """Whether it counts entries of one sort, rather than adding up scores."""
        return any(getattr(self, name) is not None for name in _PICKING_FIELDS)

    @property
    def filters_on_feedback(self) -> bool:
        texts = (self.filter, self.denominator_filter)
        return any(filters.uses_feedback(filters.parse(text)) for text in texts)

    @property
    def reach(self) -> Micros:
        """How far before a window's end the data that decides it begins."""
        return self.baseline_ago + self.baseline if self.threshold_multiplier else self.window

    @property
    def is_of_evaluator(self) -> bool:
        return self.attribute.startswith("evaluator_")

    @property
    def is_share_of_runs(self) -> bool:
        return self.aggregation == "pct" and self.attribute in ("run_count", "error_count")

    @property
    def is_floor(self) -> bool:
        """Whether it is too little that fires it."""
        return self.operator.startswith("lt") or self.attribute == "evaluator_silence"

    @property
    def window(self) -> Micros:
        return self.window_seconds * clock.SECOND

    @property
    def step(self) -> Micros:
        """How far the window slides at a time: about a tenth of it, from a second to a minute."""
        seconds = self.window_seconds
        fitting = (s for s in _STEP_SECONDS if seconds % s == 0 and s * _LEAST_STEPS <= seconds)
        return next(fitting, 1) * clock.SECOND

    @property
    def baseline(self) -> Micros:
        return (self.baseline_seconds or self.window_seconds) * clock.SECOND

    @property
    def baseline_ago(self) -> Micros:
        seconds = self.baseline_ago_seconds
        return self.window if seconds is None else seconds * clock.SECOND
