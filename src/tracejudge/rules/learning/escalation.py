"""Doubtful answers, and what becomes of an evaluation that has some.

With a second judge it goes back to the queue, to be claimed through that judge's lane, and is
recorded once that has answered. If it cannot at once, the first answers are recorded meanwhile.
"""

from dataclasses import dataclass, replace
from typing import Literal

from tracejudge.domain import clock, jsontext
from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.evaluations import answer_fields, answer_in
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.questions import Questions
from tracejudge.judges import protocol
from tracejudge.judges.registry import Judges
from tracejudge.rules.outcomes import Claim
from tracejudge.store.judging.results import Result, Spend
from tracejudge.store.leases import Priority

_Status = Literal["in_review", "waiting", "answered", "failed"]


def doubtful(definition: Definition, verdict: Verdict) -> Questions:
    if not (escalation := definition.escalation):
        return {}
    return {key: said.question for key, said in verdict.answers.items() if escalation.doubts(said)}


def marked(
    definition: Definition, first: Verdict, status: _Status, reason: str | None = None
) -> Verdict:
    """The first verdict, in which each doubtful answer says how its escalation stands."""
    answers = first.answers
    return first.with_results(
        {key: _noted(answers[key], status, reason) for key in doubtful(definition, first)}
    )


def merged(first: Verdict, second: Verdict) -> Verdict:
    """The second judge's answers replace the first's. Where it gave none, the first's stand."""
    results, answers = dict(first.results), first.answers
    for key, said in second.results.items():
        earlier = answers[key]
        if isinstance(said, Failure):
            results[key] = _noted(earlier, "failed", said.reason)
        else:
            original = replace(earlier, learning={}) if earlier.by == "judge" else earlier.original
            learning = _noted(earlier, "answered").learning
            results[key] = replace(said, by="second_judge", original=original, learning=learning)
    return Verdict(
        results, first.input_tokens + second.input_tokens, first.cost_usd + second.cost_usd
    )


def _noted(answer: Answer, status: _Status, reason: str | None = None) -> Answer:
    note = {"status": status, "confidence": answer.stated_confidence}
    return answer.noting(escalation=note | ({"reason": reason} if reason else {}))


async def tried(judges: Judges, definition: Definition, state: str, first: Verdict) -> Verdict:
    """What a live rule would record, with no queue in between."""
    if not (spec := definition.second_judge) or not (questions := doubtful(definition, first)):
        return marked(definition, first, "in_review")
    try:
        return merged(first, await (await judges.get(spec)).judge(state, questions, fresh=True))
    except (protocol.Refused, protocol.Skipped) as error:
        return marked(definition, first, "failed", str(error))
    except protocol.JudgeError as error:
        return marked(definition, first, "waiting", str(error))


def first_result(claim: Claim, verdict: Verdict, duration: clock.Micros | None) -> Result:
    definition = claim.rule.evaluator.definition
    if not doubtful(definition, verdict):
        return claim.judged(verdict, duration)
    if definition.escalation and (queue_id := definition.escalation.queue_id):
        result = claim.judged(marked(definition, verdict, "in_review"), duration)
        result.review_queue_id = queue_id
        return result
    result = claim.put_back(
        "escalated",
        "Its doubtful answers are waiting for the second judge.",
        clock.now(),
        priority=int(Priority.ESCALATED),
        state=claim.state,
        attempts=0,
        failing_since=None,
        duration=duration,
        input_tokens=verdict.input_tokens,
        cost_usd=verdict.cost_usd,
    )
    result.spend = Spend(1, verdict.input_tokens, verdict.cost_usd)
    result.held_back = jsontext.dumps(
        {
            key: said.reason if isinstance(said, Failure) else answer_fields(said)[2]
            for key, said in verdict.results.items()
        }
    )
    return result


@dataclass(frozen=True, slots=True)
class Escalated:
    """An evaluation that has been claimed for its second judge."""

    claim: Claim
    first: Verdict

    @classmethod
    def resumed(cls, claim: Claim, held_back: str) -> "Escalated":
        evaluation, questions = claim.evaluation, claim.rule.evaluator.definition.questions
        results: dict[str, Answer | Failure] = {
            key: Failure(said) if isinstance(said, str) else answer_in(questions[key], said)
            for key, said in jsontext.loads(held_back).items()
        }
        first = Verdict(results, evaluation.input_tokens or 0, evaluation.cost_usd or 0.0)
        # Both judges read the same state, even if more of the trace has come since.
        return cls(replace(claim, state=evaluation.state or claim.state), first)

    @property
    def questions(self) -> Questions:
        return doubtful(self._definition, self.first)

    def judged(self, second: Verdict, duration: clock.Micros) -> Result:
        failures = [
            f"{key}: {said.reason}"
            for key, said in second.results.items()
            if isinstance(said, Failure)
        ]
        result = self._ended(merged(self.first, second), " ".join(failures), duration)
        result.spend = Spend(0, second.input_tokens, second.cost_usd)
        return result

    def given_up(self, reason: str) -> Result:
        return self._ended(marked(self._definition, self.first, "failed", reason), reason, 0)

    def not_judged(self, error: protocol.JudgeError, *, others_succeed: bool = False) -> Result:
        """It is retried as it would be for a first judge, but never sent back to that one."""
        claim, reason = self.claim, str(error)
        if isinstance(error, protocol.Crashed):
            error = protocol.Unavailable(reason)
        if isinstance(error, protocol.Denied) and claim.evaluation.reason == _late(reason):
            claim = replace(claim, evaluation=claim.evaluation._replace(cause="denied"))
        columns = claim.not_judged(error, others_succeed=others_succeed).columns or {}
        if "status" in columns:
            return self.given_up(columns["reason"])
        return self.postponed(reason, columns)

    def postponed(self, reason: str, columns: dict[str, object] | None = None) -> Result:
        claim = self.claim
        late = {
            "cause": "second_judge",
            "reason": _late(reason),
            "priority": int(Priority.ESCALATED_LATE),
            "backfill_pk": None,  # its backfill need not wait, now that it has answers
        }
        result = Result(claim.rule, claim.evaluation, (columns or {"due_at": clock.now()}) | late)
        if claim.evaluation.priority == Priority.ESCALATED:
            result.runs = claim.runs
            result.answers = claim.feedback(marked(self._definition, self.first, "waiting", reason))
        return result

    @property
    def _definition(self) -> Definition:
        return self.claim.rule.evaluator.definition

    def _ended(self, verdict: Verdict, trouble: str, duration: clock.Micros) -> Result:
        result = self.claim.judged(verdict, (self.claim.evaluation.duration or 0) + duration)
        result.spend = None  # the first judge's part was counted when it answered
        if trouble and result.columns:
            reason = f"The second judge gave no answer, so the first one's stands. {trouble}"
            reason = "\n".join(filter(None, (result.columns["reason"], reason)))
            result.columns |= {"status": "partial", "cause": "second_judge", "reason": reason}
        return result


def _late(reason: str) -> str:
    return f"The first judge's answers stand in until the second judge has answered. {reason}"
