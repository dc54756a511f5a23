"""Evaluations as a queue: putting them in, claiming them, and putting them back."""

import math
import random
from collections.abc import Collection, Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.evaluations import UNANSWERED, Evaluation
from tracejudge.domain.rules import NO_VERSION, AnyRule, Automation, Rule
from tracejudge.store import bulk, leases, schema
from tracejudge.store.bulk import AnySelect
from tracejudge.store.database import announce
from tracejudge.store.judging import evaluators
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.leases import Priority
from tracejudge.store.lists import is_among
from tracejudge.store.metadata import storable
from tracejudge.store.schema import evaluations, evaluator_versions, rules

R = TypeVar("R", bound=AnyRule)
Shares: TypeAlias = list[tuple[R, list[Evaluation]]]


class Entry(NamedTuple):
    rule: AnyRule
    candidate: Candidate
    due_at: clock.Micros
    cause: str | None = None
    """Why it waits until then."""


# Each part costs a few statements, so many rules take turns rather than one row each.
_SMALLEST_PART = 8

_COLUMNS = (
    "rule_pk", "version_pk", "project_pk", "subject", "revision", "trace_id", "status", "cause",
    "fresh", "backfill_pk", "queued_at", "due_at", "priority",
)  # fmt: skip

_is_waiting_on_thread = sa.and_(
    evaluations.c.subject == sa.bindparam("thread"),
    evaluations.c.rule_pk == sa.bindparam("rule"),
    evaluations.c.status == "queued",
    evaluations.c.token.is_(None),
)
_DROP_EARLIER_REVISIONS = evaluations.delete().where(
    _is_waiting_on_thread, evaluations.c.revision < sa.bindparam("current")
)
_END_WAIT = (
    evaluations.update()
    .where(_is_waiting_on_thread, evaluations.c.cause.in_(["idle", "awaiting_answer"]))
    .values(due_at=sa.bindparam("now"))
)


def announce_work(connection: Connection) -> None:
    announce(connection, "evaluations")
    announce(connection, "automations")


def enqueue(
    connection: Connection,
    entries: Sequence[Entry],
    *,
    priority: Priority = Priority.LIVE,
    backfill_pk: int | None = None,
    fresh: bool = False,
) -> None:
    """What the rule's current version has queued or judged already is left alone."""
    if not entries:
        return
    # The rules were read in an earlier transaction, and may have been edited or deleted since.
    owners = {entry.rule.pk: entry.rule for entry in entries}
    judging = {pk: rule.evaluator.pk for pk, rule in owners.items() if isinstance(rule, Rule)}
    current = evaluators.current_version_pks(connection, judging.values()) if judging else {}
    edited_at = last_edits(connection, set(owners))
    versions = {pk: current[judging[pk]] if pk in judging else NO_VERSION for pk in edited_at}
    now = clock.now()
    rows = [
        (
            rule.pk, versions[rule.pk], found.project_pk, storable(found.subject),
            found.revision, found.trace_id, "queued", cause, fresh, backfill_pk, now,
            due_at if edited_at[rule.pk] == rule.updated_at else now, int(priority),
        )
        for rule, found, due_at, cause in entries
        if rule.pk in edited_at
    ]  # fmt: skip
    bulk.insert_rows(connection, evaluations, _COLUMNS, rows, skip_existing=True)
    if resumed := [
        {"thread": found.subject, "rule": rule.pk, "current": found.revision}
        for rule, found, _, _ in entries
        if found.revision
    ]:
        connection.execute(_DROP_EARLIER_REVISIONS, resumed)
    # What has changed may be the answer that a waiting thread lacked.
    if answered := [
        {"thread": found.subject, "rule": rule.pk, "now": now}
        for rule, found, _, _ in entries
        if found.revision and rule.policy.uses_feedback
    ]:
        connection.execute(_END_WAIT, answered)
    for rule in owners.values():
        announce(connection, "automations" if isinstance(rule, Automation) else "evaluations")


_LAST_EDITS = (
    sa.select(rules.c.pk, rules.c.updated_at)
    .where(is_among(rules.c.pk, "pks"))
    .with_for_update(read=True)
)


def last_edits(connection: Connection, rule_pks: set[int]) -> dict[int, clock.Micros]:
    """A wait that was worked out before a rule's last edit may be too long, and is dropped."""
    return dict(connection.execute(_LAST_EDITS, {"pks": rule_pks}).all())


class Outlook(NamedTuple):
    due: dict[int, set[Priority]]
    """For each rule, the priorities at which it has something to claim."""
    next_at: clock.Micros | None
    """When more will be due."""


def outlook(connection: Connection, *, of_automations: bool = False) -> Outlook:
    now, due, later = clock.now(), dict[int, set[Priority]](), []
    for rule_pk, *moments in connection.execute(_outlook_query(of_automations)).all():
        for priority, moment in zip(Priority, moments, strict=True):
            if moment is not None and moment <= now:
                due.setdefault(rule_pk, set()).add(priority)
            elif moment is not None:
                later.append(moment)
    return Outlook(due, min(later, default=None))


@cache
def _outlook_query(of_automations: bool) -> AnySelect:
    of_rule = evaluations.c.rule_pk == rules.c.pk
    lanes = [of_rule & (evaluations.c.priority == int(priority)) for priority in Priority]
    acts = rules.c.evaluator_pk.is_(None)
    of_kind = rules.c.enabled & (acts if of_automations else ~acts)
    moments = [leases.next_due(evaluations, lane) for lane in lanes]
    return sa.select(rules.c.pk, *moments).where(of_kind)


class Demand(NamedTuple, Generic[R]):
    """What one judge, or the loop that performs automations, can take on."""

    waiting: list[tuple[R, set[Priority]]]
    room: int


_CLAIM_ORDER = (Priority.LIVE, Priority.ESCALATED, Priority.ESCALATED_LATE, Priority.BACKFILL)


def claim(
    connection: Connection, demands: Sequence[Demand[R]], *, takes_a_suspect: bool = True
) -> list[Shares[R]]:
    """Among them all, there is one suspect at most."""
    suspect = _claim_a_suspect(connection, demands) if takes_a_suspect else {}
    return [_meet(connection, demand, suspect.get(at, [])) for at, demand in enumerate(demands)]


def evaluations_in(granted: list[Shares[R]]) -> list[Evaluation]:
    return [each for shares in granted for _, claimed in shares for each in claimed]


def _claim_a_suspect(connection: Connection, demands: Sequence[Demand[R]]) -> dict[int, Shares[R]]:
    """By the position of the demand that it goes to."""
    wanting = [
        (at, rule)
        for at, demand in enumerate(demands)
        for rule, priorities in demand.waiting
        if demand.room and Priority.SUSPECT in priorities
    ]
    random.shuffle(wanting)
    for at, rule in wanting:
        if claimed := _claim(connection, rule, Priority.SUSPECT, 1):
            return {at: [(rule, claimed)]}
    return {}


def _meet(connection: Connection, demand: Demand[R], suspect: Shares[R]) -> Shares[R]:
    """Live work goes before backfill, and the rules at one priority get equal parts."""
    room, shares = demand.room - len(suspect), [*suspect]
    for priority in _CLAIM_ORDER:
        wanting = [rule for rule, priorities in demand.waiting if priority in priorities]
        random.shuffle(wanting)  # so that no rule always gets the remainder
        while wanting and room:
            part = min(room, max(_SMALLEST_PART, math.ceil(room / len(wanting))))
            rule = wanting.pop(0)
            if claimed := _claim(connection, rule, priority, part):
                shares.append((rule, claimed))
                room -= len(claimed)
            if len(claimed) == part:
                wanting.append(rule)  # it may have more, for room that the others leave
    return shares


_IS_IN_LANE = sa.and_(
    evaluations.c.rule_pk == sa.bindparam("rule"),
    evaluations.c.priority == sa.bindparam("rank"),
    evaluations.c.version_pk == sa.bindparam("version"),
)


def _claim(
    connection: Connection, rule: AnyRule, priority: Priority, limit: int
) -> list[Evaluation]:
    """Newest first: under a backlog, fresh answers are worth more than old ones."""
    lane = {"rule": rule.pk, "rank": int(priority), "version": rule.version_pk}
    rows = leases.claim(connection, evaluations, _IS_IN_LANE, limit, newest_first=True, **lane)
    return list(map(Evaluation._make, rows))


def drop(connection: Connection, pks: Collection[int]) -> None:
    if pks:
        connection.execute(evaluations.delete().where(evaluations.c.pk.in_(pks)))


def requeue(connection: Connection, pks: Sequence[int], priority: Priority) -> None:
    _start_again(connection, evaluations.c.pk.in_(pks), priority, fresh=True)


_INCOMPLETE = sa.select(evaluations.c.pk).where(
    is_among(evaluations.c.trace_id, "trace_ids"),
    evaluations.c.status == "skipped",
    evaluations.c.cause == "missing_value",
    sa.exists().where(
        evaluator_versions.c.pk == evaluations.c.version_pk,
        evaluator_versions.c.evaluator_pk == schema.evaluators.c.pk,
        evaluators.IS_CURRENT,
    ),
)


def revive_incomplete(connection: Connection, trace_ids: Collection[str]) -> None:
    """More of these traces has come, perhaps the very value that a state was missing."""
    for pks in bulk.chunks(connection.scalars(_INCOMPLETE, {"trace_ids": trace_ids}).all()):
        is_still_skipped = evaluations.c.status == "skipped"
        _start_again(connection, evaluations.c.pk.in_(pks) & is_still_skipped, Priority.LIVE)


def revive_unanswered(connection: Connection, entries: Sequence[Entry], backfill_pk: int) -> int:
    """Give a backfill those of its finds that were skipped or failed before. Returns how many."""
    if not entries:
        return 0
    rule = entries[0].rule
    which = sa.and_(
        evaluations.c.subject.in_([entry.candidate.subject for entry in entries]),
        evaluations.c.version_pk == rule.version_pk,
        evaluations.c.rule_pk + 0 == rule.pk,  # so that the subjects' index is used
        evaluations.c.status.in_(UNANSWERED),
    )
    return _start_again(connection, which, Priority.BACKFILL, backfill_pk=backfill_pk)


def _start_again(
    connection: Connection,
    which: sa.ColumnElement[bool],
    priority: Priority,
    *,
    fresh: bool = False,
    backfill_pk: int | None = None,
) -> int:
    """As if they were new. Any feedback of theirs stays until it is replaced."""
    now = clock.now()
    count = connection.execute(
        evaluations.update()
        .where(which, evaluations.c.token.is_(None))
        .values(status="queued", cause=None, reason=None, fresh=fresh, finished_at=None)
        .values(queued_at=now, due_at=now, priority=int(priority), backfill_pk=backfill_pk)
        .values(attempts=0, crashes=0, failing_since=None)
    ).rowcount
    if count:
        announce_work(connection)
    return count


def reconsider_idle(connection: Connection, which: sa.ColumnElement[bool]) -> None:
    """After a change of these rules' idle time. A thread that is not idle goes back to waiting."""
    now = clock.now()
    edited = rules.update().where(which).values(updated_at=now).returning(rules.c.pk)
    # A rule at a time and with every priority named, so that it reads only pending rows.
    waiting = evaluations.update().where(
        evaluations.c.priority.in_(Priority), evaluations.c.due_at > now
    )
    waiting = waiting.where(evaluations.c.token.is_(None), evaluations.c.cause == "idle")
    for pk in connection.scalars(edited).all():
        connection.execute(waiting.where(evaluations.c.rule_pk == pk).values(due_at=now))
    announce_work(connection)
