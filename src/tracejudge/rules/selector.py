"""Turns the log of changed traces into queued evaluations."""

from collections import defaultdict

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import AnyRule, Automation, Rule
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.judging import new_feedback, queue, rules, selection
from tracejudge.store.judging.queue import Entry
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.tracing import changes, projects, trees
from tracejudge.store.tracing.changes import Change
from tracejudge.work.loop import POLL_SECONDS, Loop


class Selector:
    def __init__(self, workspace: Workspace) -> None:
        self._database = workspace.database
        self._settle_time = workspace.settle_time
        self._batch: list[Change] = []
        self._loop = Loop(self.step, every=POLL_SECONDS, gather=0.04)
        self._database.listen("changes", self._loop.wake)

    async def run(self) -> None:
        try:
            await self._loop.run()
        finally:
            if self._batch and self._database.is_shared:
                await self._database.write(changes.give_back, self._batch)

    async def step(self) -> bool:
        """Handle the oldest changes. Returns whether more are waiting."""
        # A batch that a step before could not finish is still this process's to handle.
        self._batch = batch = self._batch or await self._next_batch()
        if not batch:
            return False
        if grown := {change.trace_id for change in batch if not change.is_feedback}:
            await self._database.write(self._take_in, grown)
        # Filters run on a reader, so that a slow one never holds up ingest.
        entries = await self._database.read(self._match, batch)
        # In pieces, for the same reason. After a crash in between, the repeats are ignored.
        while len(entries) > bulk.CHUNK:
            await self._database.write(queue.enqueue, entries[-bulk.CHUNK :])
            del entries[-bulk.CHUNK :]
        await self._database.write(_hand_over, batch, entries)
        self._batch = []
        return len(batch) == bulk.CHUNK

    async def _next_batch(self) -> list[Change]:
        if not self._database.is_shared:
            return await self._database.read(changes.oldest)
        if not await self._database.read(changes.any_unclaimed):
            return []
        return await self._database.write(changes.claim)

    async def promote_orphans(self, trace_ids: list[str]) -> dict[str, clock.Micros]:
        return await self._database.write(
            trees.promote_orphans, trace_ids, self._settle_time, clock.now()
        )

    def _take_in(self, connection: Connection, grown: set[str]) -> None:
        trees.mend(connection, grown, self._settle_time)
        queue.revive_incomplete(connection, grown)

    def _match(self, connection: Connection, batch: list[Change]) -> list[Entry]:
        by_project = defaultdict(list)
        for change in batch:
            by_project[change.project_pk].append(change)
        enabled = rules.selecting_in(connection, by_project)
        entries = []
        for project in projects.by_pk(connection, set(by_project) if enabled else set()).values():
            if covering := [rule for rule in enabled if rule.covers(project)]:
                entries += self._match_in(connection, project, covering, by_project[project.pk])
        # Two selectors may find the same, and would deadlock if they queued it in different orders.
        return sorted(entries, key=lambda e: (e.candidate.arrived_at, e.candidate, e.rule.pk))

    def _match_in(
        self, connection: Connection, project: Project, covering: list[AnyRule], batch: list[Change]
    ) -> list[Entry]:
        concerned = [(rule, traces) for rule in covering if (traces := _concern(rule, batch))]
        selected = selection.in_traces(
            connection,
            project.pk,
            set().union(*(traces for _, traces in concerned)),
            [(rule.policy, bool(rule.dataset_id)) for rule, _ in concerned],
        )
        return [
            entry_for(rule, project, candidate, self._settle_time)
            for (rule, traces), found in zip(concerned, selected, strict=True)
            for candidate in _news(connection, rule, [each for each in found if each[1] in traces])
        ]


def _concern(rule: AnyRule, batch: list[Change]) -> set[str]:
    """The traces whose changes could have made this rule match."""
    uses_feedback = rule.policy.uses_feedback
    return {
        change.trace_id
        for change in batch
        if change.changed_at >= rule.live_since and (uses_feedback or not change.is_feedback)
    }


def _news(
    connection: Connection, rule: AnyRule, found: list[tuple[Candidate, str]]
) -> list[Candidate]:
    """A label or an erased turn changes an old trace too, and must not set an automation off."""
    if isinstance(rule, Automation):
        old = {trace_id for each, trace_id in found if each.arrived_at < rule.live_since}
        concerned = new_feedback.traces_with(connection, rule, old)
        found = [
            (each, trace_id)
            for each, trace_id in found
            if each.arrived_at >= rule.live_since or trace_id in concerned
        ]
    return list(dict.fromkeys(each for each, _ in found))


def entry_for(
    rule: AnyRule, project: Project, found: Candidate, settle_time: clock.Micros
) -> Entry:
    """The due time is a first guess. Whoever claims the work checks that the wait is over."""
    if rule.policy.threads:
        # The answer that it filters on may show that the thread is idle already.
        wait = 0 if rule.policy.uses_feedback else rule.policy.idle_time(project)
        return Entry(rule, found, found.arrived_at + wait, "idle")
    reads_children = isinstance(rule, Rule) and rule.evaluator.definition.state.needs_children
    if reads_children or rule.policy.uses_totals:
        return Entry(rule, found, found.arrived_at + settle_time, "settling")
    return Entry(rule, found, found.arrived_at)


def _hand_over(connection: Connection, batch: list[Change], entries: list[Entry]) -> None:
    queue.enqueue(connection, entries)
    changes.remove(connection, batch)
