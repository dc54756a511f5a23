"""A condition's readings over a stretch of time, and how far the judges have got."""

from bisect import bisect_left
from collections.abc import Iterator

from sqlalchemy import Connection

from tracejudge.alerts import windows
from tracejudge.alerts.windows import Measure
from tracejudge.domain import clock
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Reading
from tracejudge.domain.clock import Micros
from tracejudge.domain.feedback import Kind
from tracejudge.domain.questions import Choice
from tracejudge.domain.rules import Rule
from tracejudge.domain.spelling import did_you_mean
from tracejudge.store.alerts import alert_series
from tracejudge.store.alerts.alert_series import Slot, Span
from tracejudge.store.judging import covering
from tracejudge.store.tracing import projects

LONGEST = 7 * clock.DAY
MOST_STEPS = 130_000
"""Enough for a week of any window from one minute up."""


def ends_between(condition: Condition, after: Micros, until: Micros) -> range:
    """Windows end on whole steps, so that each check and the preview see the very same ones."""
    step = condition.step
    after = max(after, until - min(LONGEST, MOST_STEPS * step))
    return range((after // step + 1) * step, until + 1, step)


class Gauge:
    """Measures one project. It remembers the rules and their queues, so it serves one round."""

    def __init__(self, connection: Connection, project_id: str) -> None:
        self.project = projects.get(connection, project_id)
        self.rules = covering.rules(connection, self.project)
        self._unjudged: dict[int, list[Micros]] = {}

    def asking(self, key: str | None) -> list[Rule]:
        return [rule for rule in self.rules if key in rule.evaluator.definition.questions]

    def kind_of(self, connection: Connection, condition: Condition) -> Kind | None:
        """Whose feedback the condition is about."""
        if condition.attribute != "feedback_score" or condition.feedback_kind:
            return condition.feedback_kind
        key = condition.key or ""
        if self.asking(key) or alert_series.has_judges_feedback(connection, self.project.pk, key):
            return "judge"
        return "user"

    def flaw_in(self, connection: Connection, condition: Condition) -> str | None:
        """Why it does not fit the project's evaluators as they now are."""
        if condition.rule_id and all(rule.id != condition.rule_id for rule in self.rules):
            return f"This project has no evaluator's rule with the id {condition.rule_id}."
        key, value = condition.key, condition.feedback_value
        asked = [rule.evaluator.definition.questions[key or ""] for rule in self.asking(key)]
        if not asked or self.kind_of(connection, condition) != "judge":
            return None
        options = [name for q in asked if isinstance(q, Choice) for name in q.outcomes]
        if value is None and all(isinstance(question, Choice) for question in asked):
            return f"'{key}' is a choice, and has no score. Watch the share of one value."
        if value is not None and not options:
            return f"'{key}' has scores, not values. Watch its mean, or a share of scores."
        if value is not None and value not in options:
            return f"'{key}' has no option '{value}'. {did_you_mean(value, options)}".strip()
        return None

    def oldest_unjudged(
        self, connection: Connection, condition: Condition, since: Micros
    ) -> Micros | None:
        """The first moment from `since` on for which an answer that matters is still to come."""
        awaited = self.asking(condition.key) if condition.attribute == "feedback_score" else []
        if condition.is_of_evaluator or condition.feedback_kind in ("user", "label"):
            awaited = []
        is_chained = any(rule.policy.uses_feedback or rule.automation_id for rule in awaited)
        if is_chained or condition.filters_on_feedback:
            awaited = self.rules
        firsts = []
        for pk in (rule.pk for rule in awaited):
            if pk not in self._unjudged:
                self._unjudged[pk] = sorted(alert_series.unjudged(connection, self.project.pk, pk))
            moments = self._unjudged[pk]
            first = bisect_left(moments, since)
            firsts += moments[first : first + 1]
        return min(firsts, default=None)

    def readings(
        self, connection: Connection, condition: Condition, ends: range, *, is_live: bool
    ) -> list[Reading]:
        if not ends:
            return []
        own = self._measure(connection, condition, ends, 0, condition.window, is_live)
        if not condition.threshold_multiplier:
            return [Reading(end, *measure) for end, measure in zip(ends, own, strict=True)]
        ago, length = condition.baseline_ago, condition.baseline
        scale = condition.window / length if condition.aggregation == "sum" else 1
        baselines = (
            None if value is None or count < condition.min_count else value * scale
            for count, value, _ in self._measure(connection, condition, ends, ago, length, is_live)
        )
        return [
            Reading(end, *measure, baseline)
            for end, measure, baseline in zip(ends, own, baselines, strict=True)
        ]

    def _measure(
        self,
        connection: Connection,
        condition: Condition,
        ends: range,
        ago: Micros,
        length: Micros,
        is_live: bool,
    ) -> list[Measure]:
        span = Span(self.project.pk, ends[0] - ago - length, ends[-1] - ago, ends.step, is_live)
        if kind := self.kind_of(connection, condition):
            slots = alert_series.of_feedback(connection, span, condition, kind)
        elif condition.is_of_evaluator:
            slots = list(self._health(connection, condition, span, is_current=not ago))
        else:
            slots = alert_series.of_runs(connection, span, condition)
        return windows.slide(condition, slots, length, len(ends))

    def _health(
        self, connection: Connection, condition: Condition, span: Span, *, is_current: bool
    ) -> Iterator[Slot]:
        size = (span.until - span.since) // span.step
        if condition.attribute == "evaluator_silence":
            traces = Condition(
                attribute="run_count",
                aggregation="sum",
                threshold=0,
                filter=condition.filter,
                roots_only=condition.roots_only or not condition.filter,
            )
            yield from (
                (n, count, 0) for n, count, _ in alert_series.of_runs(connection, span, traces)
            )
        for rule in self.rules:
            if condition.rule_id not in (None, rule.id):
                continue
            work = alert_series.of_rule(connection, span, condition, rule.pk)
            if not (is_current and rule.enabled):
                work = [each for each in work if each.slot is not None]
            if condition.attribute == "evaluator_lag":
                idle_time = rule.policy.idle_time(self.project) if rule.policy.threads else 0
                yield from _lags(work, span, size, idle_time)
                continue
            for each in work:
                # What is failing right now counts at once: its retries may go on for a day.
                number = size - 1 if each.slot is None else each.slot
                if condition.attribute == "evaluator_silence":
                    yield number, 0, each.answered
                else:
                    yield number, each.evaluations, each.failures


def _lags(work: list[alert_series.Work], span: Span, size: int, idle: Micros) -> Iterator[Slot]:
    """For each slot, the longest wait that ended in it or was still going on at its end."""
    by_slot = {each.slot: each for each in work}
    oldest = (None in by_slot and by_slot[None].first_queued_at) or span.until
    for number in reversed(range(size)):
        wait, count = span.since + (number + 1) * span.step - oldest, 0
        if done := by_slot.get(number):
            wait, count = max(wait, done.longest_wait or 0), done.evaluations
            oldest = min(oldest, done.first_queued_at or oldest)
        if count or wait > idle:
            yield number, count, max(0, wait - idle) / clock.SECOND
