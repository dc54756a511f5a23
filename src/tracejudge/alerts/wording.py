"""Conditions and their values in words, for notices and pages alike."""

from tracejudge.domain.alert_conditions import Condition

_OPERATORS = {"gt": "above", "gte": "at least", "lt": "below", "lte": "at most"}
_SPEAKERS = {None: "", "judge": "", "user": "end users' ", "label": "reviewers' "}
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


def length(seconds: int) -> str:
    size, unit = next(((s, unit) for s, unit in _UNITS if seconds % s == 0), (1, "s"))
    return f"{seconds // size} {unit}"


def amount(condition: Condition, value: float) -> str:
    number = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    if condition.aggregation == "pct":
        return f"{round(value, 2):g}%"
    return f"{number} s" if condition.attribute in ("latency", "evaluator_lag") else number


def quantity(condition: Condition) -> str:
    """Such as: Share of 'topic' with the value 'billing'."""
    how = {"avg": "Mean", "sum": "Number of", "pct": "Share of", "max": "Longest"}
    first = how.get(condition.aggregation, condition.aggregation)
    runs = "traces" if condition.roots_only else "runs"
    if condition.attribute == "feedback_score":
        key = f"{_SPEAKERS[condition.feedback_kind]}'{condition.key}'"
        if condition.picks_feedback:
            return f"{first} {key} {_which_entries(condition)}"
        return f"{'Mean' if condition.aggregation == 'avg' else 'Sum'} of {key}"
    return {
        "run_count": f"{first} {'matching ' if condition.filter else ''}{runs}",
        "error_count": f"{first} failed {runs}",
        "latency": f"{first} latency",
        "evaluator_failures": f"{first} failed evaluations",
        "evaluator_lag": "The evaluator's lag",
        "evaluator_silence": "Number of answers",
    }[condition.attribute]


def _which_entries(condition: Condition) -> str:
    bounds = (("more", condition.score_at_least), ("less", condition.score_at_most))
    value = (
        [] if condition.feedback_value is None else [f"with the value '{condition.feedback_value}'"]
    )
    return " and ".join(value + [f"scoring {n:g} or {way}" for way, n in bounds if n is not None])


def rule(condition: Condition) -> str:
    """Such as: Mean of 'upset' over 5 min is above 0.5."""
    window = length(condition.window_seconds)
    if condition.attribute == "evaluator_silence":
        return f"No answer for {window}"
    limit = amount(condition, condition.threshold or 0)
    if condition.threshold_multiplier:
        earlier = length(condition.baseline_seconds or condition.window_seconds)
        ago = condition.baseline_ago_seconds
        when = f"{earlier} that ended {length(ago)} earlier" if ago else f"{earlier} before"
        limit = f"{condition.threshold_multiplier:g} times that of the {when}"
    return f"{quantity(condition)} over {window} is {_OPERATORS[condition.operator]} {limit}"


def finding(condition: Condition, value: float, threshold: float) -> str:
    """What one window held."""
    window = length(condition.window_seconds)
    if condition.attribute == "evaluator_silence":
        return "The evaluator is answering again." if value else f"No answer came for {window}."
    limit = f"{_OPERATORS[condition.operator]} {amount(condition, threshold)}"
    measured = f"{quantity(condition)} was {amount(condition, value)} over {window}"
    return f"{measured}. The alert fires when it is {limit}."
