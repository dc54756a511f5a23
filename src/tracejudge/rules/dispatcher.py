"""Claims due evaluations, has them judged, and records the results."""

import asyncio
import logging
from collections import defaultdict

from tracejudge.domain import clock
from tracejudge.domain.errors import Overloaded, UserError
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.rules import Hold, Rule
from tracejudge.judges.protocol import Judge, JudgeError, Unavailable
from tracejudge.rules.lane import Lane
from tracejudge.rules.outcomes import Claim
from tracejudge.rules.preparation import prepare
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk, queue, results, rules, schema
from tracejudge.store.leases import Priority, lease_of
from tracejudge.store.results import Result
from tracejudge.work.holder import Holder
from tracejudge.work.loop import Loop

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = database = workspace.database
        self._lanes: dict[Judge, Lane] = {}
        self._unrecorded: list[Result] = []
        self._holds_changed = False
        self._holder = Holder(database, schema.evaluations)
        self._tasks = asyncio.TaskGroup()
        self._claimer = Loop(self._claim, every=0.25, gather=0.025)
        self._recorder = Loop(self._record, every=60, gather=0.06)
        database.listen("evaluations", self._claimer.wake)
        database.listen("judges", self._try_held_judges)

    async def run(self) -> None:
        await self._holder.recover_at_start()
        try:
            async with self._tasks:
                for part in (self._holder, self._claimer, self._recorder):
                    self._tasks.create_task(part.run())
        finally:
            await self._record()
            await self._holder.give_back()

    async def _claim(self) -> None:
        if len(self._unrecorded) >= bulk.CHUNK:
            return  # the database is behind, and more answers would only pile up
        due = await self._database.read(queue.due_work)
        if not due and not self._holds_changed:
            return
        # A hold is shown on every rule of its judge, also those with nothing to claim.
        rule_pks = None if self._holds_changed else list(due)
        self._holds_changed = False
        demands = {}
        for lane, lane_rules in (await self._by_lane(rule_pks)).items():
            await self._show_hold(lane, lane_rules)
            waiting = [(r, wanted) for r in lane_rules if (wanted := _claimable(r, due))]
            if lane.room and waiting:
                demands[lane] = queue.Demand(waiting, lane.room, not lane.has_suspect)
        if not demands:
            return
        granted = await self._database.write(queue.claim, list(demands.values()))
        for lane, shares in zip(demands, granted, strict=True):
            for rule, claimed in shares:
                lane.take(claimed)
                self._holder.hold(map(lease_of, claimed))
                self._tasks.create_task(self._work_on(lane, rule, claimed))

    async def _by_lane(self, rule_pks: list[int] | None) -> dict[Lane, list[Rule]]:
        grouped = defaultdict(list)
        for rule in await self._database.read(rules.enabled, rule_pks):
            try:
                judge = await self._workspace.judge_of(rule.evaluator)
            except UserError as error:
                await self._set_hold([rule], Hold("not_ready", str(error)))
                continue
            if judge not in self._lanes:
                self._lanes[judge] = Lane(judge)
            grouped[self._lanes[judge]].append(rule)
        return grouped

    async def _show_hold(self, lane: Lane, lane_rules: list[Rule]) -> None:
        # A hold from before a restart stands until the judge has answered.
        if lane.hold or lane.has_answered:
            await self._set_hold(lane_rules, lane.hold)

    async def _set_hold(self, affected: list[Rule], hold: Hold | None) -> None:
        if outdated := [rule.pk for rule in affected if rule.hold != hold]:
            await self._database.write(rules.set_hold, outdated, hold)

    def _try_held_judges(self) -> None:
        for lane in self._lanes.values():
            lane.try_again_now()
        self._claimer.wake()

    async def _work_on(self, lane: Lane, rule: Rule, claimed: list[Evaluation]) -> None:
        try:
            prepared = await self._database.read(
                prepare, rule, claimed, self._workspace.settle_time
            )
        except Exception:
            log.exception("Could not load the runs for rule %s", rule.id)
            fault = Unavailable("The run could not be read from the database.")
            prepared = [Claim(rule, evaluation).not_judged(fault) for evaluation in claimed]
        for item in prepared:
            if isinstance(item, Claim):
                self._tasks.create_task(self._judge(lane, item))
            else:
                self._finish(lane, item)

    async def _judge(self, lane: Lane, claim: Claim) -> None:
        async with lane.slots:
            standing = lane.hold, lane.has_answered
            result = claim.untried() if lane.is_paused else await _ask(lane, claim)
            self._holds_changed |= standing != (lane.hold, lane.has_answered)
        self._finish(lane, result)

    def _finish(self, lane: Lane, result: Result) -> None:
        lane.release(result.evaluation)
        self._unrecorded.append(result)
        self._recorder.wake()
        self._claimer.wake()

    async def _record(self) -> None:
        if batch := self._unrecorded[:]:
            await self._record_batch(batch)
            del self._unrecorded[: len(batch)]
            self._holder.drop(lease_of(result.evaluation) for result in batch)

    async def _record_batch(self, batch: list[Result]) -> None:
        """A result that the database will never take must not hold up the others for ever."""
        try:
            await self._database.write(results.record, batch)
        except Overloaded:
            raise
        except Exception:
            if len(batch) > 1:
                for result in batch:
                    await self._record_batch([result])
                return
            log.exception("Could not record evaluation %s", batch[0].evaluation.pk)
            claim = Claim(batch[0].rule, batch[0].evaluation)
            failure = claim.ended("failed", "internal", "The result could not be stored.")
            await self._database.write(results.record, [failure])


def _claimable(rule: Rule, due: dict[int, set[Priority]]) -> set[Priority]:
    """Past the spend limit, live work is claimed to be skipped, and a backfill waits."""
    return due.get(rule.pk, set()) - ({Priority.BACKFILL} if rule.is_over_limit else set())


async def _ask(lane: Lane, claim: Claim) -> Result:
    started = clock.now()
    others_succeed = lane.has_answered and not lane.hold
    questions = claim.rule.evaluator.definition.questions
    try:
        verdict = await lane.judge.judge(claim.state or "", questions, fresh=claim.evaluation.fresh)
        lane.note_answer()
        return claim.judged(verdict, clock.now() - started)
    except JudgeError as error:
        lane.note_error(error)
        return claim.not_judged(error, others_succeed=others_succeed)
    except Exception as error:
        log.exception("Judging evaluation %s failed", claim.evaluation.pk)
        return claim.ended("failed", "internal", f"Judging failed: {type(error).__name__}.")
