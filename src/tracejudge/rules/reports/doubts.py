"""How much of a rule's traffic escalation would take, before it is turned on."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.rules import Rule
from tracejudge.store.learning import labelled
from tracejudge.store.learning.labelled_states import Subject

_LATEST = 300


class Doubts(NamedTuple):
    judged: int
    shares: dict[float, float]
    """By confidence, the share of those runs or threads with an answer under it."""


def under(connection: Connection, rule: Rule, confidences: Iterable[float]) -> Doubts | None:
    """None if the judge's latest answers would not tell, as when a correction changes them."""
    definition = rule.evaluator.definition
    if definition.corrections:
        return None
    least: dict[Subject, float] = {}
    recent = labelled.recently_judged(connection, rule, definition.questions, _LATEST)
    for about, _, _, answer in recent:
        if answer:
            least[about] = min(answer.stated_confidence, least.get(about, 1.0))
    if not least:
        return None
    counts = {cut: sum(each < cut for each in least.values()) for cut in sorted(confidences)}
    return Doubts(len(least), {cut: count / len(least) for cut, count in counts.items()})
