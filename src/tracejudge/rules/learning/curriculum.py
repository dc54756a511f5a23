"""What a student learns from: the judge's own answers, never the student's, and the labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from sqlalchemy import Connection

from tracejudge.domain.answers import Answer
from tracejudge.domain.clock import Micros
from tracejudge.domain.evaluations import original_of
from tracejudge.domain.evaluators import Evaluator
from tracejudge.learning.examples import Example, fingerprint
from tracejudge.rules.learning.heads import audits_of
from tracejudge.store import labelled, lessons
from tracejudge.store.labelled import Labelled

MOST_READ = 20_000
"""Calls to the judge, newest first. With a student at work, 5% or more of them are audits."""
MOST_CHARACTERS = 40_000_000
_MOST_EXAMPLES = {False: 8000, True: 1500}  # by `chosen`, for each question


@dataclass
class Curriculum:
    examples: dict[str, list[Example]]
    """By key, oldest first."""
    since: dict[str, Micros | None]
    uncorrected: dict[str, set[str]] = field(default_factory=dict)
    """By key, the examples that were answered without the correction now in use."""


def gather(connection: Connection, evaluator: Evaluator) -> Curriculum:
    definition = evaluator.definition
    audits = audits_of(connection, evaluator.pk, definition)
    since = {
        key: audits[key].stepped_back_at if key in audits else None for key in definition.questions
    }
    found = Curriculum({key: [] for key in since}, since)
    alike = labelled.versions_alike(connection, evaluator, definition, since)
    versions = {pk for of_key in alike.values() for pk in of_key}
    counts: Counter[tuple[str, bool]] = Counter()
    room = MOST_CHARACTERS
    for lesson in islice(lessons.newest_first(connection, evaluator.pk, versions), MOST_READ):
        taken = counts.total()
        for key in lesson.said.keys() & since.keys():
            said, learning = lesson.said[key], lesson.said[key].get("learning", {})
            # What a student leaves to the judge is the hard part, and no fair sample.
            chosen = "declined" in learning
            if (
                not (own := original_of(said))
                or lesson.version_pk not in alike[key]
                or lesson.judged_at < (since[key] or 0)
                or counts[key, chosen] >= _MOST_EXAMPLES[chosen]
            ):
                continue
            if used := definition.corrections.get(key):
                if (
                    said.get("answered_by") == "correction"
                    and learning["correction_fit"] == used.fit_id
                ):
                    own = said
                else:
                    found.uncorrected.setdefault(key, set()).add(str(lesson.pk))
            answer = Answer.from_wire(definition.questions[key], own["typesafe"], own["model"])
            found.examples[key].append(
                Example(
                    str(lesson.pk), lesson.state, None, answer.probabilities, lesson.thread, chosen
                )
            )
            counts[key, chosen] += 1
        room -= len(lesson.state) * (counts.total() > taken)
        if room < 0 or all(counts[key, False] >= _MOST_EXAMPLES[False] for key in since):
            break
    for examples in found.examples.values():
        examples.reverse()
    return found


def with_labels(
    taught: Mapping[str, Sequence[Example]], labels: Mapping[str, Sequence[Labelled]]
) -> dict[str, list[Example]]:
    """A label goes on the examples with its state, or else is an example in no bound."""
    merged = {}
    for key, examples in taught.items():
        by_state = {fingerprint(each.state): each for each in labels[key] if each.state is not None}
        states = [fingerprint(each.state) for each in examples] if by_state else []
        merged[key] = list(examples)
        for place, state in enumerate(states):
            if state in by_state:
                merged[key][place] = replace(examples[place], label=by_state[state].label)
        known = set(states)
        merged[key] += [
            Example(each.id, each.state or "", each.label, None, each.thread, chosen=True)
            for state, each in by_state.items()
            if state not in known
        ]
    return merged
