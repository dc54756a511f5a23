"""Claims due evaluations, has them judged, and records the results."""

import logging
from collections import defaultdict
from typing import TypeAlias

from tracejudge.domain.errors import Overloaded, UserError
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.rules import Hold, Rule
from tracejudge.judges.protocol import Unavailable
from tracejudge.monitoring import metrics
from tracejudge.rules import asking, recording
from tracejudge.rules.lane import Lane
from tracejudge.rules.lanes import Sharer
from tracejudge.rules.outcomes import Claim
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk, schema
from tracejudge.store.judging import queue, rules
from tracejudge.store.judging.results import Result
from tracejudge.store.learning import escalations
from tracejudge.store.leases import Priority, lease_of
from tracejudge.work.holder import Holder
from tracejudge.work.loop import POLL_SECONDS, Loop

log = logging.getLogger(__name__)

Route: TypeAlias = Lane | str
"""A judge's lane, or the reason that escalations cannot have their second judge's for now."""

_POSTPONED_AT_ONCE = 250
_WHILE_WORK_WAITS_SECONDS = 0.25


class Dispatcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = database = workspace.database
        self._lanes = workspace.lanes
        self._unrecorded: list[Result] = []
        self._standings: list[tuple[Hold | None, bool]] = []
        self._holder = Holder(database, schema.evaluations)
        self._claimer = Loop(self._claim, every=POLL_SECONDS, gather=0.025)
        self._recorder = Loop(self._record, every=60, gather=0.06)
        database.listen("evaluations", self._claimer.wake)
        database.listen("judges", self._try_held_judges)
        if database.is_shared:
            self._lanes.sharer = Sharer(database, self._claimer.wake)

    async def run(self) -> None:
        sharer = self._lanes.sharer
        parts = [part.run for part in (self._claimer, self._recorder, sharer) if part]
        try:
            await self._holder.work(*parts, settle=self._record)
        finally:
            if sharer:
                await sharer.give_back()

    async def _claim(self) -> None:
        if len(self._unrecorded) >= bulk.CHUNK:
            return  # the database is behind, and more answers would only pile up
        due, next_at = await self._database.read(queue.outlook)
        self._claimer.wake_at(next_at)
        if due:
            self._claimer.wake_in(_WHILE_WORK_WAITS_SECONDS)
        standings = [(lane.hold, lane.has_news) for lane in self._lanes.values()]
        holds_changed, self._standings = standings != self._standings, standings
        if not due and not holds_changed:
            return
        # A hold is shown on every rule of its judge, also those with nothing to claim.
        enabled = await self._database.read(rules.enabled, None if holds_changed else list(due))
        if not (demands := await self._demands(enabled, due)):
            return
        write = self._workspace.claims.take(list(demands.values()))
        granted = await self._holder.claim(write, queue.evaluations_in)
        for route, shares in zip(demands, granted, strict=True):
            for rule, claimed in shares:
                if isinstance(route, Lane):
                    route.take(claimed)
                self._holder.start(self._work_on(route, rule, claimed))

    async def _demands(
        self, enabled: list[Rule], due: dict[int, set[Priority]]
    ) -> dict[Route, queue.Demand[Rule]]:
        waiting: defaultdict[Route, list[tuple[Rule, set[Priority]]]] = defaultdict(list)
        for lane, lane_rules in (await self._by_lane(enabled)).items():
            await self._show_hold(lane, lane_rules)
            for rule in lane_rules:
                if wanted := _for_first_judge(rule, due):
                    waiting[lane].append((rule, wanted))
        for rule in enabled:
            for priority in escalations.PRIORITIES & due.get(rule.pk, set()):
                if route := await self._escalation_route(rule, priority):
                    waiting[route].append((rule, {priority}))
        demands = {route: _demand_of(route, wanting) for route, wanting in waiting.items()}
        return {route: demand for route, demand in demands.items() if demand.room}

    async def _by_lane(self, enabled: list[Rule]) -> dict[Lane, list[Rule]]:
        grouped = defaultdict(list)
        for rule in enabled:
            try:
                self._workspace.fitted_models.check(rule.evaluator.definition)
                grouped[self._lanes.of(await self._workspace.judge_of(rule.evaluator))].append(rule)
            except UserError as error:
                await self._set_hold([rule], Hold("not_ready", str(error)))
        return grouped

    async def _escalation_route(self, rule: Rule, priority: Priority) -> Route | None:
        """What has no answers yet does not queue for a judge in trouble. What is late does."""
        is_late = priority is Priority.ESCALATED_LATE
        try:
            spec = self._workspace.definition_of(rule.evaluator).second_judge
            lane = self._lanes.of(await self._workspace.judges.get(spec)) if spec else None
        except UserError as error:
            return None if is_late else str(error)
        return lane if is_late or not lane else lane.delay or lane

    async def _show_hold(self, lane: Lane, lane_rules: list[Rule]) -> None:
        # A hold from before a restart, or from another process, stands until the judge answers.
        if lane.has_news:
            await self._set_hold(lane_rules, lane.hold)

    async def _set_hold(self, affected: list[Rule], hold: Hold | None) -> None:
        if outdated := [rule.pk for rule in affected if rule.hold != hold]:
            await self._database.write(rules.set_hold, outdated, hold)

    def _try_held_judges(self) -> None:
        for lane in self._lanes.values():
            lane.try_again_now()
        self._claimer.wake()

    async def _work_on(self, route: Route, rule: Rule, claimed: list[Evaluation]) -> None:
        try:
            if isinstance(route, str) or claimed[0].priority in escalations.PRIORITIES:
                steps = await asking.for_second_judge(self._workspace, route, rule, claimed)
            else:
                steps = await asking.for_first_judge(self._workspace, route, rule, claimed)
        except Overloaded:
            steps = [Claim(rule, evaluation).untried() for evaluation in claimed]
        except Exception:
            log.exception("Could not load the runs for rule %s", rule.id)
            fault = Unavailable("The run could not be read from the database.")
            steps = [Claim(rule, evaluation).not_judged(fault) for evaluation in claimed]
        for step in steps:
            if isinstance(step, Result):
                self._finish(route, step)
            else:
                self._holder.start(self._judge(route, step))

    async def _judge(self, route: Route, work: asking.Work) -> None:
        self._finish(route, await work.result())

    def _finish(self, route: Route, result: Result) -> None:
        if isinstance(route, Lane):
            route.release()
        self._unrecorded.append(result)
        self._recorder.wake()
        self._claimer.wake()

    async def _record(self) -> None:
        if batch := self._unrecorded[:]:
            await self._record_batch(batch)
            del self._unrecorded[: len(batch)]
            settled = [lease_of(result.evaluation) for result in batch]
            self._holder.drop(settled)
            self._workspace.claims.let_go(settled)
            self._claimer.wake()  # some may have gone back to the queue

    async def _record_batch(self, batch: list[Result]) -> None:
        """A result that the database will never take must not hold up the others for ever."""
        try:
            kept = await self._database.write(recording.record, batch)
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
            kept = await self._database.write(recording.record, [failure])
        metrics.count_evaluations(result.columns for result in kept if result.columns)


def _demand_of(route: Route, wanting: list[tuple[Rule, set[Priority]]]) -> queue.Demand[Rule]:
    if not isinstance(route, Lane):
        return queue.Demand(wanting, _POSTPONED_AT_ONCE)
    room = route.offer()
    if any(Priority.BACKFILL in priorities for _, priorities in wanting):
        room = min(room, route.room_beside_backfill)
    return queue.Demand(wanting, room)


def _for_first_judge(rule: Rule, due: dict[int, set[Priority]]) -> set[Priority]:
    """Past the spend limit, live work is claimed to be skipped, and a backfill waits."""
    wanted = due.get(rule.pk, set()) - escalations.PRIORITIES
    return wanted - {Priority.BACKFILL} if rule.is_over_limit else wanted
