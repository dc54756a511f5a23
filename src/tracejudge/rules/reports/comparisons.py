"""An unsaved edit beside the evaluator as it is, on the labelled examples that both answered."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

from sqlalchemy import Connection

from tracejudge.domain.answers import Answer
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.questions import Question
from tracejudge.domain.rules import Rule
from tracejudge.learning import bounds
from tracejudge.learning.bounds import Rate
from tracejudge.learning.examples import groups_of
from tracejudge.rules import drafts, editing
from tracejudge.rules.learning.corrections import usable
from tracejudge.rules.reports import cards
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import evaluators
from tracejudge.store.learning import labelled, labelled_jobs, labelled_states
from tracejudge.store.learning.labelled import Labelled
from tracejudge.store.learning.labelled_jobs import Job

Change: TypeAlias = Literal["broken", "fixed", "still_wrong"]
Verdict: TypeAlias = Literal["better", "worse", "unclear"]

_ORDER: tuple[Change, ...] = ("broken", "fixed", "still_wrong")
_DOUBT = 0.025  # each way


@dataclass(frozen=True, slots=True)
class Flip:
    example: Labelled
    """Under the edit."""
    old: Answer
    new: Answer
    change: Change


@dataclass(frozen=True, slots=True)
class Compared:
    key: str
    question: Question
    """As edited."""
    rows: int
    old: Rate | None
    new: Rate | None
    """The two agreements, on the same rows. Picked runs count in neither."""
    verdict: Verdict
    flips: list[Flip]
    """Those that the edit breaks come first."""
    lost: int
    """Labels that name no outcome of the edited question."""
    problems: Counter[str]
    """Why the edit gave no answer."""
    was_corrected: bool

    def count(self, change: Change) -> int:
        return sum(flip.change == change for flip in self.flips)


@dataclass(frozen=True, slots=True)
class Comparison:
    job: Job
    saved_job: Job | None
    """The evaluator's own, while it is still at work on the old side."""
    questions: list[Compared]

    @property
    def is_running(self) -> bool:
        return self.job.status == "running" or (self.job.status == "done" and bool(self.saved_job))


def _edited_keys(evaluator: Evaluator, edit: Definition) -> list[str]:
    saved = evaluator.definition
    return [k for k in edit.questions if k in saved.questions and edit.basis(k) != saved.basis(k)]


async def start(workspace: Workspace, rule: Rule, edit: Definition) -> str:
    """Returns the comparison's id. Its answers are kept, so saving the edit asks nothing again."""
    evaluator = rule.evaluator
    editing.check_fit(edit, rule.policy, on_dataset=bool(rule.dataset_id))
    draft = await drafts.draft(workspace, edit)
    if not (keys := _edited_keys(evaluator, edit)):
        raise Invalid("There is nothing to compare yet. Change the judge, the state or a question.")
    found = await workspace.database.read(labelled.examples, evaluator, keys)
    if not any(found.values()):
        raise Invalid("What you changed has no labels yet. Add some on the Report card tab.")

    def save(connection: Connection) -> str:
        id = labelled_jobs.compare(connection, evaluator.pk, edit, draft.sealed_headers)
        cards.ask_again(connection, evaluator)  # on both sides, whatever failed may be mended
        wordings = [version.definition for version in evaluators.history(connection, evaluator.id)]
        edits = (job.definition for job in labelled_jobs.comparisons(connection, evaluator.pk))
        labelled_states.keep_only(connection, evaluator.pk, [*wordings, *filter(None, edits)])
        return id

    return await workspace.database.write(save)


async def read(workspace: Workspace, evaluator: Evaluator, id: str) -> Comparison:
    """While it runs, the figures are of the random part that has been answered."""
    database = workspace.database
    job = await database.read(labelled_jobs.comparison, evaluator.pk, id)
    own = await database.read(labelled_jobs.find, evaluator.id)
    edit = job.definition or evaluator.definition
    keys = _edited_keys(evaluator, edit)
    old = await database.read(labelled.examples, evaluator, keys)
    new = await database.read(labelled.examples, evaluator, keys, edit)
    is_behind = any(each.is_unasked for examples in old.values() for each in examples)
    questions = [
        await asyncio.to_thread(_compare, key, evaluator.definition, edit, old[key], new[key])
        for key in keys
    ]
    return Comparison(
        job, own if is_behind and own and own.status == "running" else None, questions
    )


def _compare(
    key: str, saved: Definition, edit: Definition, old: list[Labelled], new: list[Labelled]
) -> Compared:
    before = {each.about: each for each in old}
    pairs = [
        (before[each.about], each)
        for each in new
        if each.probabilities and each.about in before and before[each.about].probabilities
    ]
    # The edit may reorder the options, so answers are compared by name.
    old_names, new_names = (list(each.questions[key].outcomes) for each in (saved, edit))
    flips, old_hits, new_hits, groups = [], [], [], []
    for (was, now), group in zip(pairs, groups_of(usable([now for _, now in pairs])), strict=True):
        first = Answer(saved.questions[key], was.probabilities or (), was.model or "")
        second = Answer(edit.questions[key], now.probabilities or (), now.model or "")
        was_right, is_right = first.winner == was.label, second.winner == now.label
        if old_names[first.winner] != new_names[second.winner]:
            change: Change = "broken" if was_right else "fixed" if is_right else "still_wrong"
            flips.append(Flip(now, first, second, change))
        if now.is_representative:
            old_hits.append(was_right)
            new_hits.append(is_right)
            groups.append(group)
    return Compared(
        key,
        edit.questions[key],
        len(pairs),
        bounds.rate(old_hits, groups),
        bounds.rate(new_hits, groups),
        _verdict(old_hits, new_hits, groups),
        sorted(flips, key=lambda flip: (_ORDER.index(flip.change), -flip.new.confidence)),
        len(before.keys() - {each.about for each in new}),
        Counter(each.problem for each in new if each.problem),
        key in saved.corrections,
    )


def _verdict(old_hits: list[bool], new_hits: list[bool], groups: list[int]) -> Verdict:
    """A sign test, in which a thread or a repeated state has one vote."""
    gains: Counter[int] = Counter()
    for was_right, is_right, group in zip(old_hits, new_hits, groups, strict=True):
        gains[group] += is_right - was_right
    up, down = sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())
    if bounds.shows_at_least(0.5, min(up, down), up + down, _DOUBT):
        return "better" if up > down else "worse"
    return "unclear"
