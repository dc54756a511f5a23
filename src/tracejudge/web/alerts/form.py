"""The alert form's fields, to and from a definition. One menu picks attribute and aggregation."""

from typing import Any, NamedTuple

from tracejudge.domain.alert_conditions import Aggregation, Attribute, Condition
from tracejudge.domain.alerts import Definition
from tracejudge.web.errors import FieldErrors
from tracejudge.web.routing import Form


class Measure(NamedTuple):
    label: str
    attribute: Attribute
    aggregation: Aggregation
    fields: str
    """Those that it has, besides the window, the filter and the threshold's."""
    unit: str = ""

    @property
    def usual(self) -> dict[str, int]:
        """One of a count is worth telling. A share or a mean of so few would be mostly chance."""
        if self.aggregation == "pct":
            return {"threshold": 25, "min_count": 10}
        if self.aggregation == "sum":
            return {"threshold": 1, "min_count": 1}
        return {"min_count": 10}

    @property
    def name(self) -> str:
        return f"{self.attribute}.{self.aggregation}"


_KEY = "feedback_key feedback_kind min_count"
_SORT = f"{_KEY} feedback_value score_at_least score_at_most"
_RUNS = "roots_only min_count"
_SHARE = f"{_RUNS} denominator_filter"
GROUPS = {
    "Answers and feedback": [
        Measure("Share of matching answers", "feedback_score", "pct", _SORT, "%"),
        Measure("Mean score", "feedback_score", "avg", _KEY),
        Measure("Number of matching answers", "feedback_score", "sum", _SORT),
    ],
    "Runs": [
        Measure("Run count", "run_count", "sum", "roots_only"),
        Measure("Share of runs that match the filter", "run_count", "pct", _SHARE, "%"),
        Measure("Error count", "error_count", "sum", _RUNS),
        Measure("Error rate", "error_count", "pct", _SHARE, "%"),
        Measure("Mean latency", "latency", "avg", _RUNS, "seconds"),
        *(
            Measure(f"{p} latency", "latency", p, _RUNS, "seconds")
            for p in ("p50", "p90", "p95", "p99")
        ),
        Measure("Longest latency", "latency", "max", _RUNS, "seconds"),
    ],
    "The evaluator's health": [
        Measure("Failure rate", "evaluator_failures", "pct", "rule_id min_count", "%"),
        Measure("Failure count", "evaluator_failures", "sum", "rule_id min_count"),
        Measure("Lag", "evaluator_lag", "max", "rule_id", "seconds"),
        Measure("Silence", "evaluator_silence", "sum", "rule_id min_count"),
    ],
}
MEASURES = {measure.name: measure for group in GROUPS.values() for measure in group}

WINDOWS = (60, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 24 * 3600)
DISTANCES = (3600, 24 * 3600, 7 * 24 * 3600)


def condition_in(form: Form) -> Condition:
    return Condition.model_validate(_condition_fields(form))


def definition_in(form: Form, *, enabled: bool = True) -> Definition:
    named = {name: form.get(name, "").strip() for name in ("name", "description")}
    rest = {"destinations": form.getlist("destinations"), "enabled": enabled}
    return Definition.model_validate(_condition_fields(form) | named | rest)


def _condition_fields(form: Form) -> dict[str, Any]:
    """The page leaves out the fields that do not apply, and a blank one takes its default."""
    if not (measure := MEASURES.get(form.get("measure", ""))):
        raise FieldErrors({"measure": "Choose what to watch."})
    given = {name: text for name in Condition.model_fields if (text := form.get(name, "").strip())}
    needed = ["feedback_key"] if measure.attribute == "feedback_score" else []
    needed += [name for name in ("threshold", "threshold_multiplier") if name in form]
    if missing := [name for name in needed if name not in given]:
        raise FieldErrors(dict.fromkeys(missing, "Fill this in."))
    return given | {"attribute": measure.attribute, "aggregation": measure.aggregation}


def values_of(definition: Definition) -> dict[str, Any]:
    fields = definition.model_dump() | {"feedback_key": definition.key, "type": definition.type}
    fields["measure"] = f"{definition.attribute}.{definition.aggregation}"
    return {
        name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in fields.items()
    }
