"""The steps before and after a call to the judge, for live rules and previews alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tracejudge.domain import sampling
from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.clock import Micros
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.learning import Audited, Tally
from tracejudge.domain.questions import Questions
from tracejudge.judges.protocol import JudgeError, Unavailable
from tracejudge.learning import audit
from tracejudge.learning.fits import Model
from tracejudge.learning.judges import corrected
from tracejudge.learning.learner import Learner

STUDENT = "student"
"""The `model` of a student's answers."""


class Student(NamedTuple):
    fit_id: str
    model: Model
    since: Mapping[str, Micros | None]
    """For each question that it may answer, the step back that it was fitted after."""


@dataclass(slots=True)
class Study:
    """What a student made of one state."""

    left: Questions
    """For the judge."""
    settled: dict[str, Answer] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    is_audit: bool = False


@dataclass(frozen=True, slots=True)
class Panel:
    definition: Definition
    learner: Learner
    corrections: Mapping[str, Model]
    student: Student | None
    bills_per_state: bool

    async def study(self, subject: str, state: str) -> Study:
        """If the student cannot be run, the judge answers everything."""
        questions, student = self.definition.questions, self.student
        if not student:
            return Study(questions)
        try:
            said = await self.learner.study(student.model, state)
        except JudgeError:
            return Study(questions, declined=dict.fromkeys(student.since, "failed"))
        study = Study(questions, is_audit=is_audited(subject))
        for key in student.since:
            if isinstance(chances := said.get(key, "unqualified"), str):
                study.declined[key] = chances
                continue
            answer = Answer(questions[key], chances, STUDENT, by="student")
            if self.definition.escalation and self.definition.escalation.doubts(answer):
                study.declined[key] = "unsure"
            else:
                study.settled[key] = answer.noting(student_fit=student.fit_id)
        if not study.is_audit and not (study.declined and self.bills_per_state):
            study.left = {
                key: asked for key, asked in questions.items() if key not in study.settled
            }
        return study

    async def conclude(self, state: str, study: Study, said: Verdict) -> Verdict:
        """Every answer, from what the judge `said` to the questions left. Raises Unavailable."""
        if self.corrections:
            said = await self._corrected(state, study.left, said)
        if not self.student:
            return said
        noted = {
            key: answer.noting(**_why_the_judge(study, key))
            for key, answer in said.answers.items()
            if key in self.student.since
        }
        results = {**study.settled, **said.results, **noted}
        ordered = {key: results[key] for key in self.definition.questions}
        return Verdict(ordered, said.input_tokens, said.cost_usd)

    def tally(self, study: Study, verdict: Verdict) -> Tally:
        answers, is_called = verdict.answers.values(), bool(study.left)
        only_audits = study.is_audit and len(study.settled) == len(self.definition.questions)
        return Tally(
            judge_calls=is_called,
            cost_usd=verdict.cost_usd,
            calls_saved=not is_called,
            answers=len(answers),
            student_answers=sum(answer.by == "student" for answer in answers),
            audit_calls=only_audits,
            audit_cost_usd=only_audits * verdict.cost_usd,
        )

    def audits(self, study: Study, verdict: Verdict) -> list[Audited]:
        if not (self.student and study.is_audit):
            return []
        outcomes = {key: answer.winner for key, answer in study.settled.items()}
        return [
            Audited(key, outcomes.get(key), answer.winner, self.student.since[key])
            for key, answer in verdict.answers.items()
            if key in self.student.since
        ]

    async def _corrected(self, state: str, asked: Questions, said: Verdict) -> Verdict:
        used = self.definition.corrections
        stand_ins = [key for key in used if used[key].stands_in]
        try:
            said = await corrected(self.learner, state, asked, said, self.corrections, stand_ins)
        except JudgeError as error:
            raise Unavailable(f"The correction could not be applied. {error}") from None
        return said.with_results(
            {
                key: answer.noting(correction_fit=used[key].fit_id)
                for key, answer in said.answers.items()
                if answer.by == "correction"
            }
        )


def is_audited(subject: str) -> bool:
    """By a hash, so that a preview draws as its rule will. It is not the hash that samples."""
    return sampling.point(f"audit/{subject}") < sampling.cutoff(audit.SHARE)


def _why_the_judge(study: Study, key: str) -> dict[str, object]:
    if not study.is_audit:
        return {"declined": study.declined.get(key, "call_needed")}
    own = study.settled.get(key)
    return {"audit": {"student": own and list(own.question.outcomes)[own.winner]}}
