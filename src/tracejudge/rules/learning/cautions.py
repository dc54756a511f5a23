"""What a correction's figures do not show."""

from collections.abc import Collection, Iterator, Sequence

from tracejudge.domain.questions import Question
from tracejudge.judges.fields import labelled_parts
from tracejudge.judges.local.script import as_script
from tracejudge.rules.learning.findings import CorrectionFindings
from tracejudge.store.labelled import Labelled

SAMPLE = 30

_LAYOUTS = ("are single texts", "have several parts, such as a message and its reply")


def of_fit(
    found: CorrectionFindings, question: Question, labels: Sequence[Labelled], live: Collection[str]
) -> Iterator[str]:
    """`live` are some of the states that the evaluator's rules have lately judged."""
    states = [each.state for each in labels[:: len(labels) // SAMPLE + 1] if each.state]
    if found.kind == "head" and states and live:
        taught, met = (sum(map(_has_parts, some)) / len(some) for some in (states, live))
        if abs(taught - met) > 0.8:
            yield (
                f"The labelled states {_LAYOUTS[taught > met]}, but the rule's "
                f"{_LAYOUTS[met > taught]}. So it will not improve the rule's answers. Label some "
                "of those, or write a file's states as the rule does."
            )
    given = {each.label for each in labels}
    if missing := [name for place, name in enumerate(question.outcomes) if place not in given]:
        others = f" or {len(missing) - 1} more" if len(missing) > 1 else ""
        yield f"No label is '{missing[0][:80]}'{others}, so it may overrule the judge there."


def _has_parts(state: str) -> bool:
    return sum(bool(part.text.strip()) for part in labelled_parts(as_script(state))) > 1
