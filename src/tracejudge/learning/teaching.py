"""Fits a student, and finds how sure it must be before it may answer in the judge's place."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.questions import Question, Questions
from tracejudge.learning import qualifying, regression
from tracejudge.learning.examples import Example, groups_of
from tracejudge.learning.familiarity import Familiarity
from tracejudge.learning.features import Reader, Reading, prompt_of
from tracejudge.learning.fits import StudentFit
from tracejudge.learning.heads import Floats, Head, opinions_of
from tracejudge.learning.models import Student
from tracejudge.learning.regression import Indices, Table

MOST_STATES = 10_000
MOST_LEARNT = 2000
"""The other states only test the student, which is what a bound on a rare class needs."""

_FOLDS = 5
_CHUNK = 256
_LARGEST_GROUP = 100
_MOST_KIN = 10
_FAMILIAR_SHARES = (0.92, 0.99)  # of its own states, those within each of the two distances


@dataclass(slots=True)
class _Course:
    """One question's examples by state number, and a head's opinions on those it did not see."""

    question: Question
    examples: dict[int, Example]
    linear: list[Floats] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    opinions: list[list[Floats]] = field(default_factory=list)

    def taught(self, rows: Sequence[int]) -> Indices:
        """A label where there is one, else the judge's answer."""
        examples = map(self.examples.__getitem__, rows)
        return np.array([e.answer if e.label is None else e.label for e in examples])


def fit_student(
    reader: Reader,
    questions: Questions,
    examples: Mapping[str, Sequence[Example]],
    target: float,
    failed_tries: Mapping[str, int] | None = None,
) -> StudentFit:
    """`failed_tries` are those of each question's last `Standing`."""
    failed = Counter(failed_tries)
    states, groups, courses = _gathered(questions, examples)
    standings = {
        name: standing
        for name, course in courses.items()
        if (
            standing := qualifying.too_few(
                course.question, [*course.examples.values()], target, failed[name]
            )
        )
    }
    courses = {name: course for name, course in courses.items() if name not in standings}
    if not courses:
        return StudentFit(target, standings)

    encoders = reader.encoders_for([example.state for example in states])
    gists, forms = _read_and_learn(reader, encoders, states, groups, list(courses.values()))
    typical = np.zeros(len(states), dtype=bool)
    for course in courses.values():
        typical[[row for row, example in course.examples.items() if not example.chosen]] = True
    familiarity, farthest, familiar = _familiar(gists, forms, _kin(states, groups), typical)

    heads, cuts = {}, {}
    asked, answered = np.zeros((2, len(states)), dtype=int)
    for name, course in courses.items():
        head, chances = _blended(course, groups)
        rows = np.array(course.rows)
        counts = np.array([not course.examples[row].chosen for row in course.rows])
        trial = qualifying.Trial(
            course.question,
            [course.examples[row] for row in rows[counts]],
            chances[counts],
            familiar[rows[counts]],
        )
        standings[name], cut = trial.standing(target, len(course.examples), failed[name])
        if cut is not None:
            heads[name], cuts[name] = head, cut
            asked[rows[counts]] += 1
            answered[rows[counts]] += trial.taken(cut)

    standings = {name: standings[name] for name in questions}
    if not heads:
        return StudentFit(target, standings)
    complete = answered[asked == len(questions)]
    settled = float(np.mean(complete == len(questions))) if len(complete) else 0.0
    model = Student(encoders, familiarity, farthest, heads, cuts).packed()
    return StudentFit(target, standings, model, settled)


def _gathered(
    questions: Questions, examples: Mapping[str, Sequence[Example]]
) -> tuple[list[Example], Indices, dict[str, _Course]]:
    """The newest states, their groups, and each question's examples of them."""
    usable = {
        name: [e for e in examples[name] if (e.label, e.judged) != (None, None)][::-1]
        for name in questions
    }
    in_turns = filter(None, itertools.chain(*itertools.zip_longest(*usable.values())))
    newest = list({example.id: example for example in in_turns}.values())[:MOST_STATES]
    states, groups, sizes = [], [], Counter[int]()
    for example, group in zip(newest, groups_of(newest), strict=True):
        sizes[group] += 1
        if sizes[group] <= _LARGEST_GROUP:
            states.append(example)
            groups.append(group)
    numbers = {example.id: number for number, example in enumerate(states)}
    return (
        states,
        np.array(groups),
        {
            name: _Course(question, {numbers[e.id]: e for e in usable[name] if e.id in numbers})
            for name, question in questions.items()
        },
    )


def _to_learn(groups: Indices, courses: Sequence[_Course]) -> NDArray[np.bool_]:
    """Whole groups, taken in turns from each outcome so that a rare one is not crowded out."""
    piles = defaultdict(list)
    for number, course in enumerate(courses):
        rows = list(course.examples)
        for row, outcome in zip(rows, course.taught(rows), strict=True):
            piles[number, outcome, course.examples[row].label is None].append(groups[row])
    in_turns = dict.fromkeys(itertools.chain(*itertools.zip_longest(*piles.values())))
    order = np.array([group for group in in_turns if group is not None])
    return np.isin(groups, order[np.bincount(groups)[order].cumsum() <= MOST_LEARNT])


def _read_and_learn(
    reader: Reader,
    encoders: Sequence[str],
    states: Sequence[Example],
    groups: Indices,
    courses: Sequence[_Course],
) -> tuple[Floats, Floats]:
    """Fill in each course's first stage and opinions. Returns every state's gist and form."""

    def read(rows: Indices) -> Reading:
        return reader.read([states[row].state for row in rows], encoders)

    chosen = _to_learn(groups, courses)
    learnt, others = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    reading = read(learnt)
    gists, forms = (np.zeros((len(states), x.shape[1])) for x in (reading.gist, reading.form))
    gists[learnt], forms[learnt] = reading.gist, reading.form
    table = Table(reading.views)
    for course in courses:
        places = np.flatnonzero([row in course.examples for row in learnt])
        course.rows = learnt[places].tolist()
        options = regression.options_of(course.question, reader, encoders)
        stage = regression.first_stage(
            course.question, table, options, places, course.taught(course.rows), groups[course.rows]
        )
        course.linear, course.opinions = stage.linear, [stage.left_out]

    for start in range(0, len(others), _CHUNK):
        rows = others[start : start + _CHUNK]
        reading = read(rows)
        gists[rows], forms[rows] = reading.gist, reading.form
        for course in courses:
            has = np.array([row in course.examples for row in rows])
            course.rows += rows[has].tolist()
            course.opinions.append([o[has] for o in opinions_of(reading.views, course.linear)])
    return gists, forms


def _familiar(
    gists: Floats, forms: Floats, groups: Indices, typical: NDArray[np.bool_]
) -> tuple[Familiarity, Floats, NDArray[np.bool_]]:
    """Its limits, and which states are within them when their own group is left out.

    Only typical states count. The others were declined, perhaps for being unfamiliar.
    """
    distances, rows = np.full((len(groups), 2), np.inf), np.flatnonzero(typical)
    for fold in regression.folds_of(groups[rows], 2 * _FOLDS):
        known, new = rows[~fold], rows[fold]
        distances[new] = Familiarity.of(gists[known], forms[known]).distances(
            gists[new], forms[new]
        )
    # With a little room, for states that are all alike in one respect.
    farthest = np.quantile(distances[rows], _FAMILIAR_SHARES, axis=0).diagonal() + 0.5
    return Familiarity.of(gists[rows], forms[rows]), farthest, (distances <= farthest).all(axis=1)


def _kin(states: Sequence[Example], groups: Indices) -> Indices:
    """The groups, joined where they are replies to one prompt that is no stock phrase.

    Such replies vouch for each other, and would make every new prompt look strange.
    """
    prompts = {group: prompt_of(e.state) for e, group in zip(states, groups, strict=True)}
    counts, firsts = Counter(prompts.values()), {text: group for group, text in prompts.items()}
    joined = {g: firsts[text] for g, text in prompts.items() if text and counts[text] <= _MOST_KIN}
    return np.array([joined.get(group, group) for group in groups])


def _blended(course: _Course, groups: Indices) -> tuple[Head, Floats]:
    """The head, and its probabilities for each of `course.rows` when blended without it."""
    opinions = [np.vstack(parts) for parts in zip(*course.opinions, strict=True)]
    taught = course.taught(course.rows)

    def fit(mask: NDArray[np.bool_]) -> Head:
        known = [opinion[mask] for opinion in opinions]
        return regression.blend(course.question, course.linear, known, None, taught[mask])

    chances = np.zeros((len(taught), len(course.question.outcomes)))
    for fold in regression.folds_of(groups[course.rows], _FOLDS):
        chances[fold] = fit(~fold).chances([opinion[fold] for opinion in opinions], None)
    return fit(np.ones(len(taught), dtype=bool)), chances
