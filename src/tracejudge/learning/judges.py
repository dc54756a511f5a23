"""Learning presents itself as a judge: these wrap any other, and say in `notes` who answered.

| Note | |
|---|---|
| `answered_by` | `correction` or `student`; absent when the judge's own answer stands |
| `original` | With `correction`, the judge's probabilities by outcome |
| `student_declined` | Why the student left the question to the judge |
| `audit` | On an audited state, `{"student": the outcome it would have given, or None}` |
"""

import random
from collections.abc import Collection, Mapping
from dataclasses import replace

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import Json
from tracejudge.domain.questions import Content, Question, Questions
from tracejudge.judges.protocol import Judge, JudgeError, JudgeInfo
from tracejudge.learning import audit
from tracejudge.learning.fits import Declined, Model
from tracejudge.learning.learner import Learner

STUDENT = "student"
"""The `model` of a student's answers."""


class CorrectedJudge:
    """The judge's answers, each passed through its question's correction if it has one."""

    def __init__(self, judge: Judge, learner: Learner, corrections: Mapping[str, Model]) -> None:
        self._judge = judge
        self._learner = learner
        self._corrections = corrections

    @property
    def info(self) -> JudgeInfo:
        return self._judge.info

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        verdict = await self._judge.judge(state, questions, fresh=fresh)
        answers = {
            name: result
            for name, result in verdict.results.items()
            if name in self._corrections and isinstance(result, Answer)
        }
        if not answers:
            return verdict
        asked = [(self._corrections[name], a.probabilities) for name, a in answers.items()]
        corrected = zip(answers.items(), await self._learner.correct(state, asked), strict=True)
        changes = {name: _corrected(answer, chances) for (name, answer), chances in corrected}
        return replace(verdict, results={**verdict.results, **changes})

    async def close(self) -> None:
        """The judge and the learner are shared, and are their owners' to close."""


def _corrected(answer: Answer, chances: tuple[float, ...]) -> Answer:
    original = dict(zip(answer.question.outcomes, answer.probabilities, strict=True))
    notes = {**answer.notes, "answered_by": "correction", "original": original}
    return replace(answer, probabilities=chances, notes=notes, reported={})


class StudentJudge:
    """A student answers what it can, and the judge the rest. With nothing left there is no call.

    `paused` names the questions whose audit has failed. If the student cannot be run, the judge
    answers everything.
    """

    def __init__(
        self,
        judge: Judge,
        learner: Learner,
        student: Model,
        *,
        paused: Collection[str] = (),
        audit_share: float = audit.SHARE,
    ) -> None:
        self._judge = judge
        self._learner = learner
        self._student = student
        self._paused = paused
        self._audit_share = audit_share

    @property
    def info(self) -> JudgeInfo:
        return self._judge.info

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        try:
            studied = await self._learner.study(self._student, state)
        except JudgeError:
            return await self._judge.judge(state, questions, fresh=fresh)
        audited = random.random() < self._audit_share
        results: dict[str, Answer | Failure] = {}
        notes: dict[str, dict[str, Json]] = {}
        for name, question in questions.items():
            said = "unqualified" if name in self._paused else studied.get(name, "unqualified")
            if audited:
                notes[name] = {"audit": {"student": _outcome(question, said)}}
            elif isinstance(said, str):
                notes[name] = {"student_declined": said}
            else:
                results[name] = Answer(question, said, STUDENT, {"answered_by": "student"})
        if not notes:
            return Verdict(results)
        left = {name: questions[name] for name in notes}
        verdict = await self._judge.judge(state, left, fresh=fresh)
        for name, result in verdict.results.items():
            noted = isinstance(result, Answer) and replace(
                result, notes={**result.notes, **notes[name]}
            )
            results[name] = noted or result
        return replace(verdict, results={name: results[name] for name in questions})

    async def close(self) -> None:
        """The judge and the learner are shared, and are their owners' to close."""


def _outcome(question: Question, said: tuple[float, ...] | Declined) -> str | None:
    return None if isinstance(said, str) else list(question.outcomes)[said.index(max(said))]
