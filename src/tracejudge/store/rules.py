"""Rules, each read together with its evaluator's current version and this week's spend."""

import uuid
from collections.abc import Collection
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import NotFound
from tracejudge.domain.projects import check_name
from tracejudge.domain.rules import Hold, Policy, Rule, week_start
from tracejudge.store import bulk, evaluators, queue, schema, timers
from tracejudge.store.bulk import AnySelect
from tracejudge.store.database import announce
from tracejudge.store.schema import evaluations, projects, rules, weekly_spend

CLEARING_TIMER = "deleted rules"

_parse = lru_cache(maxsize=4096)(Policy.model_validate_json)

_SELECT = (
    sa.select(
        rules,
        projects.c.id.label("project_id"),
        projects.c.name.label("project_name"),
        weekly_spend.c.cost_usd,
        *(column.label(None) for column in evaluators.COLUMNS),
    )
    .select_from(evaluators.ALL_VERSIONS)
    .join(rules, rules.c.evaluator_pk == schema.evaluators.c.pk)
    .outerjoin(projects, projects.c.pk == rules.c.project_pk)
    .outerjoin(
        weekly_spend,
        (weekly_spend.c.rule_pk == rules.c.pk)
        & (weekly_spend.c.week_start == sa.bindparam("week_start")),
    )
    .where(evaluators.IS_CURRENT)
    .order_by(rules.c.pk)
)
_ENABLED = _SELECT.where(rules.c.enabled)


def create(
    connection: Connection,
    name: str,
    evaluator_pk: int,
    policy: Policy,
    *,
    project_pk: int | None,
    dataset_id: str | None,
    enabled: bool,
) -> Rule:
    id, now = str(uuid.uuid4()), clock.now()
    connection.execute(
        rules.insert().values(
            id=id,
            name=check_name(name),
            project_pk=project_pk,
            dataset_id=dataset_id,
            evaluator_pk=evaluator_pk,
            definition=policy.model_dump_json(),
            enabled=enabled,
            live_since=now,
            created_at=now,
            updated_at=now,
        )
    )
    return get(connection, id)


def update(connection: Connection, rule: Rule, name: str, policy: Policy, enabled: bool) -> Rule:
    now = clock.now()
    connection.execute(
        rules.update()
        .where(rules.c.pk == rule.pk)
        .values(
            name=check_name(name),
            definition=policy.model_dump_json(),
            enabled=enabled,
            live_since=now if enabled and not rule.enabled else rule.live_since,
            updated_at=now,
        )
    )
    if policy.idle_seconds != rule.policy.idle_seconds:
        queue.reconsider_idle(connection, rules.c.pk == rule.pk)
    announce(connection, "evaluations")
    return get(connection, rule.id)


def set_hold(connection: Connection, pks: Collection[int], hold: Hold | None) -> None:
    values = {"hold_cause": hold and hold.cause, "hold_reason": hold and hold.reason}
    connection.execute(rules.update().where(rules.c.pk.in_(pks)).values(values))


def delete(connection: Connection, id: str) -> None:
    """Its queue and its log go; its feedback stays."""
    pk = get(connection, id).pk
    connection.execute(rules.delete().where(rules.c.pk == pk))
    connection.execute(weekly_spend.delete().where(weekly_spend.c.rule_pk == pk))
    pending = evaluations.c.due_at.is_not(None)
    connection.execute(evaluations.delete().where(evaluations.c.rule_pk == pk, pending))
    timers.set_for(connection, CLEARING_TIMER, clear_logs(connection, [str(pk)]))


def clear_logs(connection: Connection, deleted_pks: list[str]) -> dict[str, clock.Micros]:
    """A piece at a time, since ingest waits meanwhile. Returns those with more to clear."""
    of_rules = sa.select(evaluations.c.pk).where(
        evaluations.c.rule_pk.in_([*map(int, deleted_pks)])
    )
    piece = evaluations.delete().where(evaluations.c.pk.in_(of_rules.limit(bulk.CHUNK)))
    is_done = connection.execute(piece).rowcount < bulk.CHUNK
    return {} if is_done else dict.fromkeys(deleted_pks, clock.now())


def get(connection: Connection, id: str) -> Rule:
    if found := search(connection, ids=[id]):
        return found[0]
    raise NotFound(f"There is no rule with the id {id}.")


def enabled(connection: Connection, pks: Collection[int] | None = None) -> list[Rule]:
    return _read(connection, _ENABLED if pks is None else _ENABLED.where(rules.c.pk.in_(pks)))


def enabled_on(connection: Connection, project_pks: Collection[int]) -> list[Rule]:
    place = projects.alias("place")
    datasets = sa.select(place.c.dataset_id).where(place.c.pk.in_(list(project_pks)))
    applies = rules.c.project_pk.in_(list(project_pks)) | rules.c.dataset_id.in_(datasets)
    return _read(connection, _ENABLED.where(applies))


def search(
    connection: Connection,
    *,
    ids: Collection[str] = (),
    project_id: str | None = None,
    dataset_id: str | None = None,
    evaluator_id: str | None = None,
    name_contains: str | None = None,
) -> list[Rule]:
    query = _SELECT
    if ids:
        query = query.where(rules.c.id.in_(ids))
    for column, value in (
        (projects.c.id, project_id),
        (rules.c.dataset_id, dataset_id),
        (schema.evaluators.c.id, evaluator_id),
    ):
        if value:
            query = query.where(column == value)
    if name_contains:
        query = query.where(rules.c.name.icontains(name_contains, autoescape=True))
    return _read(connection, query)


def _read(connection: Connection, query: AnySelect) -> list[Rule]:
    return [
        Rule(
            pk=row.pk,
            id=row.id,
            name=row.name,
            project_pk=row.project_pk,
            project_id=row.project_id,
            project_name=row.project_name,
            dataset_id=row.dataset_id,
            evaluator=evaluators.from_columns(row[-len(evaluators.COLUMNS) :]),
            policy=_parse(row.definition),
            enabled=row.enabled,
            live_since=row.live_since,
            hold=Hold(row.hold_cause, row.hold_reason) if row.hold_cause else None,
            spent_this_week=row.cost_usd or 0.0,
            created_at=row.created_at,
            updated_at=row.updated_at,
        )
        for row in connection.execute(query, {"week_start": week_start(clock.now())}).all()
    ]
