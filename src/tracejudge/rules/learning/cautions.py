"""What a correction's figures do not show."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import Connection

from tracejudge.domain.evaluators import Evaluator
from tracejudge.judges.fields import labelled_parts
from tracejudge.judges.local.script import as_script
from tracejudge.rules.learning.findings import CorrectionFindings
from tracejudge.store.judging import rules
from tracejudge.store.learning import labelled
from tracejudge.store.learning.labelled import Labelled

_SAMPLE = 30
_LAYOUTS = ("are single texts", "have several parts, such as a message and its reply")


def live_states(connection: Connection, evaluator: Evaluator) -> set[str]:
    """Some of those that the evaluator's rules have lately judged."""
    one_key = list(evaluator.definition.questions)[:1]
    return {
        state
        for rule in rules.search(connection, evaluator_id=evaluator.id)
        for _, _, state, _ in labelled.recently_judged(connection, rule, one_key, _SAMPLE)
        if state
    }


def of_fit(
    found: CorrectionFindings, labels: Sequence[Labelled], live: Collection[str]
) -> Iterator[str]:
    states = [each.state for each in labels[:: len(labels) // _SAMPLE + 1] if each.state]
    if found.kind == "head" and states and live:
        taught, met = (sum(map(_has_parts, some)) / len(some) for some in (states, live))
        if abs(taught - met) > 0.8:
            yield (
                f"The labelled states {_LAYOUTS[taught > met]}, but the rule's "
                f"{_LAYOUTS[met > taught]}. So it will not improve the rule's answers. Label some "
                "of those, or write a file's states as the rule does."
            )


def _has_parts(state: str) -> bool:
    return sum(bool(part.text.strip()) for part in labelled_parts(as_script(state))) > 1
