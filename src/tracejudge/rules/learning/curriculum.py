"""What a student learns from: the judge's own answers, never the student's, and the labels."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import Connection

from tracejudge.domain.answers import Answer
from tracejudge.domain.evaluations import original_of
from tracejudge.domain.evaluators import Evaluator
from tracejudge.learning.examples import Example, fingerprint
from tracejudge.rules.learning.corrections import newest
from tracejudge.rules.learning.qualified import audits_of, stepped_back_at
from tracejudge.store.learning import labelled, lessons
from tracejudge.store.learning.labelled import Labelled
from tracejudge.store.learning.lessons import Lesson

MOST_READ = 20_000
"""Calls to the judge, newest first. With a student at work, 5% or more of them are audits."""
MOST_BYTES = 60_000_000
_EXAMPLE_BYTES = 250
_TURN_SECONDS = 0.005
_MOST_EXAMPLES = {False: 8000, True: 1500}  # by `chosen`, for each question


class Curriculum:
    def __init__(self, connection: Connection, evaluator: Evaluator) -> None:
        self._definition = definition = evaluator.definition
        audits = audits_of(connection, evaluator.pk, definition)
        self.since = {key: stepped_back_at(audits, key) for key in definition.questions}
        self.examples: dict[str, list[Example]] = {key: [] for key in self.since}
        """Oldest first."""
        self.uncorrected: defaultdict[str, set[str]] = defaultdict(set)
        """The examples that were answered without the correction now in use."""
        self._alike = labelled.versions_alike(connection, evaluator, definition, self.since)
        self._counts: Counter[tuple[str, bool]] = Counter()
        versions = {pk for of_key in self._alike.values() for pk in of_key}
        self._read(lessons.newest_first(connection, evaluator.pk, versions))

    def _read(self, newest_first: Iterator[Lesson]) -> None:
        room = MOST_BYTES
        for lesson in _unhurried(islice(newest_first, MOST_READ)):
            taken = [self._take(lesson, key) for key in self.since if key in lesson.said]
            room -= len(lesson.state) * any(taken) + _EXAMPLE_BYTES * sum(taken)
            fewest = min(self._counts[key, False] for key in self.since)
            if room < 0 or fewest >= _MOST_EXAMPLES[False]:
                break
        for examples in self.examples.values():
            examples.reverse()

    def _take(self, lesson: Lesson, key: str) -> bool:
        said, id = lesson.said[key], str(lesson.pk)
        learning = said.get("learning", {})
        # What a student leaves to the judge is the hard part, and no fair sample.
        chosen = "declined" in learning
        if (
            not (answered := original_of(said))
            or lesson.version_pk not in self._alike[key]
            or lesson.judged_at < (self.since[key] or 0)
            or self._counts[key, chosen] >= _MOST_EXAMPLES[chosen]
        ):
            return False
        if used := self._definition.corrections.get(key):
            if (
                said.get("answered_by") == "correction"
                and learning["correction_fit"] == used.fit_id
            ):
                answered = said
            else:
                self.uncorrected[key].add(id)
        question = self._definition.questions[key]
        chances = Answer.from_wire(question, answered["typesafe"], answered["model"]).probabilities
        self.examples[key].append(Example(id, lesson.state, None, chances, lesson.thread, chosen))
        self._counts[key, chosen] += 1
        return True


def _unhurried(newest_first: Iterator[Lesson]) -> Iterator[Lesson]:
    """This takes seconds in the server's own process, so it leaves ingest most of the time."""
    rested_at = time.thread_time()
    for lesson in newest_first:
        yield lesson
        if (worked := time.thread_time() - rested_at) > _TURN_SECONDS:
            time.sleep(3 * worked)
            rested_at += worked


def with_labels(
    taught: Mapping[str, Sequence[Example]], labels: Mapping[str, Sequence[Labelled]]
) -> dict[str, list[Example]]:
    """A label goes on the examples with its state, or else is an example in no bound.

    Only so many are taken, or a long file would crowd out the judge's answers, which alone qualify.
    """
    merged = {}
    for key, examples in taught.items():
        by_state = {fingerprint(each.state or ""): each for each in newest(labels[key])}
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
