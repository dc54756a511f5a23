"""Taking claimed evaluations through their judge's lane, each to a result."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.answers import Verdict
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.rules import Rule
from tracejudge.judges.protocol import JudgeError, NotReady
from tracejudge.rules.lane import Lane
from tracejudge.rules.learning import escalation
from tracejudge.rules.learning.escalation import Escalated
from tracejudge.rules.outcomes import Claim
from tracejudge.rules.panel import Panel
from tracejudge.rules.preparation import prepare
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging.results import Result, Spend
from tracejudge.store.learning import escalations
from tracejudge.store.leases import Priority

log = logging.getLogger(__name__)


class Work(NamedTuple):
    """A claim that is ready to be asked about."""

    claim: Claim
    ask: Callable[[], Awaitable[Result]]

    async def result(self) -> Result:
        try:
            return await self.ask()
        except Exception as error:
            log.exception("Judging evaluation %s failed", self.claim.evaluation.pk)
            reason = f"Judging failed: {type(error).__name__}."
            return self.claim.ended("failed", "internal", reason)


Step: TypeAlias = Work | Result


async def for_first_judge(
    workspace: Workspace, lane: Lane, rule: Rule, claimed: list[Evaluation]
) -> list[Step]:
    prepared = await workspace.database.read(prepare, rule, claimed, workspace.settle_time)
    if not any(isinstance(item, Claim) for item in prepared):
        return [item for item in prepared if isinstance(item, Result)]
    evaluator = rule.evaluator
    try:
        panel = await workspace.fitted_models.panel(
            evaluator.pk, evaluator.definition, lane.judge.info
        )
    except NotReady as error:
        wait = "not_ready", str(error), clock.now()
        return [item.put_back(*wait) if isinstance(item, Claim) else item for item in prepared]
    return [
        Work(item, partial(_ask_first, lane, panel, item)) if isinstance(item, Claim) else item
        for item in prepared
    ]


async def for_second_judge(
    workspace: Workspace, lane: Lane | str, rule: Rule, claimed: list[Evaluation]
) -> list[Step]:
    """In place of a lane comes the reason that the second judge cannot be asked now."""
    steps: list[Step] = []
    for item in await workspace.database.read(_resume, rule, claimed, workspace.settle_time):
        if isinstance(item, Result):
            steps.append(item)
        elif rule.is_over_limit:
            steps.append(item.given_up(rule.limit_reason))
        elif isinstance(lane, str):
            steps.append(item.postponed(lane))
        else:
            steps.append(Work(item.claim, partial(_ask_second, lane, item)))
    return steps


async def _ask_first(lane: Lane, panel: Panel, claim: Claim) -> Result:
    state, said, duration = claim.state or "", Verdict({}), None
    study = await panel.study(claim.evaluation.subject, state)
    if study.left:
        async with lane.slots:
            if lane.is_paused:
                return claim.untried()
            started, others_succeed = clock.now(), lane.is_well
            try:
                said = await lane.ask(state, study.left, fresh=claim.evaluation.fresh)
            except JudgeError as error:
                return claim.not_judged(error, others_succeed=others_succeed)
            duration = clock.now() - started
    try:
        verdict = await panel.conclude(state, study, said)
    except JudgeError as error:
        return replace(claim.not_judged(error), spend=Spend(0, said.input_tokens, said.cost_usd))
    result = escalation.first_result(claim, verdict, duration)
    if panel.definition.student:
        result.tally, result.audits = panel.tally(study, verdict), panel.audits(study, verdict)
    return result


async def _ask_second(lane: Lane, item: Escalated) -> Result:
    claim = item.claim
    async with lane.slots:
        if lane.is_paused:
            return claim.untried()
        started, others_succeed = clock.now(), lane.is_well
        try:
            said = await lane.ask(claim.state or "", item.questions, fresh=claim.evaluation.fresh)
        except JudgeError as error:
            return item.not_judged(error, others_succeed=others_succeed)
        except Exception as error:
            log.exception("The second judge failed on evaluation %s", claim.evaluation.pk)
            return item.given_up(f"Judging failed: {type(error).__name__}.")
    return item.judged(said, clock.now() - started)


def _resume(
    connection: Connection, rule: Rule, claimed: list[Evaluation], settle_time: clock.Micros
) -> list[Escalated | Result]:
    verdicts = escalations.held(connection, [evaluation.pk for evaluation in claimed])
    # The first judge's answers are paid for, so the limit must not have them skipped.
    unlimited = replace(rule, policy=rule.policy.model_copy(update={"weekly_limit_usd": None}))
    resumed: list[Escalated | Result] = []
    for item in prepare(connection, unlimited, claimed, settle_time):
        if isinstance(item, Result):
            resumed.append(item)
        elif held_back := verdicts.get(item.evaluation.pk):
            resumed.append(Escalated.resumed(item, held_back))
        else:
            resumed.append(item.put_back(None, None, clock.now(), priority=int(Priority.LIVE)))
    return resumed
