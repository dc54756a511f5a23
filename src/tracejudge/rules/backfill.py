"""Applying a rule to the past. It shares live selection's query and its unique insert."""

from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.rules import AnyRule, Policy, Rule
from tracejudge.rules.editing import count_since
from tracejudge.rules.places import Place
from tracejudge.rules.selector import entry_for
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.judging import backfills, rules, selection
from tracejudge.store.judging.backfills import Backfill
from tracejudge.store.judging.queue import Entry
from tracejudge.store.tracing.runs import Position

MOST_PENDING = 2 * bulk.CHUNK
CHECK_AGAIN = clock.SECOND // 2


class Past(NamedTuple):
    """A backfill to start along with a save."""

    since: clock.Micros
    estimated: int


def plan(
    connection: Connection,
    place: Place,
    policy: Policy,
    since: clock.Micros | None,
    rule: AnyRule | None = None,
) -> Past | None:
    """Counting is slow, so it comes before the write."""
    if since is None:
        return None
    return Past(since, count_since(connection, place, policy, since, rule))


async def start(workspace: Workspace, rule: AnyRule, since: clock.Micros) -> Backfill:
    estimated = await workspace.database.read(count_since, Place.of(rule), rule.policy, since, rule)
    return await workspace.database.write(backfills.start, rule.pk, since, estimated)


async def advance(workspace: Workspace, ids: list[str]) -> dict[str, clock.Micros]:
    """The timer job. The cursor is stored with what it queued, so a restart resumes from there."""
    database, again = workspace.database, {}
    for backfill in await database.read(backfills.running, ids):
        if backfill.scanned_all and not backfill.pending:
            await database.write(backfills.complete, backfill)
        elif backfill.scanned_all or backfill.pending >= MOST_PENDING:
            again[backfill.id] = clock.now() + CHECK_AGAIN
        else:
            rule, entries, reached = await database.read(_scan, backfill, workspace.settle_time)
            # After an edit this is re-judging, which does not take remembered answers.
            fresh = isinstance(rule, Rule) and rule.evaluator.version > 1
            await database.write(backfills.feed, backfill, entries, reached, fresh=fresh)
            again[backfill.id] = clock.now()
    return again


def _scan(
    connection: Connection, backfill: Backfill, settle_time: clock.Micros
) -> tuple[AnyRule, list[Entry], Position | None]:
    rule = rules.get_any(connection, backfill.rule_id)
    places = {project.pk: project for project in Place.of(rule).projects(connection)}
    stretch = selection.window(connection, places, backfill.since, backfill.cursor)
    found = selection.among(connection, rule.policy, bool(rule.dataset_id), stretch)
    entries = [entry_for(rule, places[item.project_pk], item, settle_time) for item in found]
    return rule, entries, stretch[-1] if len(stretch) == bulk.CHUNK else None
