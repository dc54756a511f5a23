"""Rules and automations. One that judges is read with its evaluator and this week's spend."""

import uuid
from collections.abc import Collection
from dataclasses import fields
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.automations import Actions
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.projects import check_name
from tracejudge.domain.rules import AnyRule, Automation, BaseRule, Hold, Policy, Rule, week_start
from tracejudge.store import bulk, deliveries, evaluators, queue, schema, timers
from tracejudge.store.bulk import AnyRow, AnySelect
from tracejudge.store.schema import evaluations, projects, rules, weekly_spend

CLEARING_TIMER = "deleted rules"


class _AutomationDefinition(BaseModel):
    policy: Policy
    actions: Actions


_parse = lru_cache(maxsize=4096)(Policy.model_validate_json)
_parse_automation = lru_cache(maxsize=4096)(_AutomationDefinition.model_validate_json)

_COMMON = (rules, projects.c.id.label("project_id"), projects.c.name.label("project_name"))
_AUTOMATIONS = (
    sa.select(*_COMMON)
    .outerjoin(projects, projects.c.pk == rules.c.project_pk)
    .where(rules.c.evaluator_pk.is_(None))
    .order_by(rules.c.pk)
)
_SELECT = (
    sa.select(*_COMMON, weekly_spend.c.cost_usd, *(c.label(None) for c in evaluators.COLUMNS))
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
    automation_id: str | None = None,
) -> Rule:
    values = {"project_pk": project_pk, "dataset_id": dataset_id, "enabled": enabled}
    own = {"evaluator_pk": evaluator_pk, "automation_id": automation_id}
    return get(connection, _insert(connection, name, policy, **values, **own))


def create_automation(
    connection: Connection,
    name: str,
    policy: Policy,
    actions: Actions,
    *,
    project_pk: int | None,
    dataset_id: str | None,
    enabled: bool,
) -> Automation:
    definition = _AutomationDefinition(policy=policy, actions=actions)
    values = {"project_pk": project_pk, "dataset_id": dataset_id, "enabled": enabled}
    return get_automation(connection, _insert(connection, name, definition, **values))


def _insert(connection: Connection, name: str, definition: BaseModel, **values: Any) -> str:
    id, now = str(uuid.uuid4()), clock.now()
    connection.execute(
        rules.insert()
        .values(id=id, name=check_name(name), definition=definition.model_dump_json(), **values)
        .values(live_since=now, created_at=now, updated_at=now)
    )
    return id


def update(connection: Connection, rule: Rule, name: str, policy: Policy, enabled: bool) -> Rule:
    _update(connection, rule, name, policy, policy, enabled)
    return get(connection, rule.id)


def update_automation(
    connection: Connection,
    automation: Automation,
    name: str,
    policy: Policy,
    actions: Actions,
    enabled: bool,
) -> Automation:
    definition = _AutomationDefinition(policy=policy, actions=actions)
    _update(connection, automation, name, policy, definition, enabled)
    return get_automation(connection, automation.id)


def _update(
    connection: Connection,
    rule: BaseRule,
    name: str,
    policy: Policy,
    definition: BaseModel,
    enabled: bool,
) -> None:
    now = clock.now()
    connection.execute(
        rules.update()
        .where(rules.c.pk == rule.pk)
        .values(
            name=check_name(name),
            definition=definition.model_dump_json(),
            enabled=enabled,
            live_since=now if enabled and not rule.enabled else rule.live_since,
            updated_at=now,
        )
    )
    if policy.idle_seconds != rule.policy.idle_seconds:
        queue.reconsider_idle(connection, rules.c.pk == rule.pk)
    queue.announce_work(connection)


def set_hold(connection: Connection, pks: Collection[int], hold: Hold | None) -> None:
    values = {"hold_cause": hold and hold.cause, "hold_reason": hold and hold.reason}
    connection.execute(rules.update().where(rules.c.pk.in_(pks)).values(values))


def delete(connection: Connection, id: str) -> None:
    """Its queue, log and deliveries go. The feedback, examples and review items stay."""
    rule = get_any(connection, id)
    if isinstance(rule, Rule):
        check_independent(rule)
    elif companion := companion_of(connection, rule):
        remove(connection, companion.pk)
    deliveries.remove_of_source(connection, rule.id)
    remove(connection, rule.pk)


def check_independent(rule: Rule) -> None:
    if rule.automation_id:
        raise Conflict(f"The automation '{rule.name}' runs this evaluator. Change it there.")


def remove(connection: Connection, pk: int) -> None:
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


def get_automation(connection: Connection, id: str) -> Automation:
    if found := automations(connection, ids=[id]):
        return found[0]
    raise NotFound(f"There is no automation with the id {id}.")


def get_any(connection: Connection, id: str) -> AnyRule:
    found = automations(connection, ids=[id])
    return found[0] if found else get(connection, id)


def companion_of(connection: Connection, automation: Automation) -> Rule | None:
    """The rule through which it runs its evaluator."""
    found = _read(connection, _SELECT.where(rules.c.automation_id == automation.id))
    return found[0] if found else None


def enabled(connection: Connection, pks: Collection[int] | None = None) -> list[Rule]:
    return _read(connection, _ENABLED if pks is None else _ENABLED.where(rules.c.pk.in_(pks)))


def enabled_automations(connection: Connection, pks: Collection[int]) -> list[Automation]:
    return _read_automations(connection, _AUTOMATIONS.where(rules.c.enabled, rules.c.pk.in_(pks)))


_place = projects.alias("place")
_project_pks = sa.bindparam("project_pks", expanding=True, type_=schema.Int)
_is_selecting = sa.and_(
    rules.c.enabled,
    rules.c.automation_id.is_(None),
    rules.c.project_pk.in_(_project_pks)
    | rules.c.dataset_id.in_(sa.select(_place.c.dataset_id).where(_place.c.pk.in_(_project_pks))),
)
_SELECTING = _SELECT.where(_is_selecting), _AUTOMATIONS.where(_is_selecting)


def selecting_in(connection: Connection, project_pks: Collection[int]) -> list[AnyRule]:
    judging, acting = _SELECTING
    pks = list(project_pks)
    return [
        *_read(connection, judging, project_pks=pks),
        *_read_automations(connection, acting, project_pks=pks),
    ]


def search(
    connection: Connection,
    *,
    ids: Collection[str] = (),
    project_id: str | None = None,
    dataset_id: str | None = None,
    evaluator_id: str | None = None,
    name_contains: str | None = None,
) -> list[Rule]:
    """Those that judge."""
    query = _narrowed(_SELECT, ids, project_id, dataset_id, name_contains)
    if evaluator_id:
        query = query.where(schema.evaluators.c.id == evaluator_id)
    return _read(connection, query)


def automations(
    connection: Connection,
    *,
    ids: Collection[str] = (),
    project_id: str | None = None,
    dataset_id: str | None = None,
    name_contains: str | None = None,
) -> list[Automation]:
    query = _narrowed(_AUTOMATIONS, ids, project_id, dataset_id, name_contains)
    return _read_automations(connection, query)


def of_both_kinds(
    connection: Connection, *, evaluator_id: str | None = None, **wanted: Any
) -> list[AnyRule]:
    """Oldest first. An automation stands for its companion."""
    judging = search(connection, evaluator_id=evaluator_id, **wanted)
    acting = automations(connection, **wanted)
    found: list[AnyRule] = [rule for rule in judging if not rule.automation_id]
    found += [a for a in acting if not evaluator_id or a.actions.evaluator_id == evaluator_id]
    return sorted(found, key=lambda rule: rule.pk)


def _narrowed(
    query: AnySelect,
    ids: Collection[str],
    project_id: str | None,
    dataset_id: str | None,
    name_contains: str | None,
) -> AnySelect:
    if ids:
        query = query.where(rules.c.id.in_(ids))
    if project_id:
        query = query.where(projects.c.id == project_id)
    if dataset_id:
        query = query.where(rules.c.dataset_id == dataset_id)
    if name_contains:
        query = query.where(rules.c.name.icontains(name_contains, autoescape=True))
    return query


def _read(connection: Connection, query: AnySelect, **values: Any) -> list[Rule]:
    rows = connection.execute(query, {"week_start": week_start(clock.now()), **values}).all()
    return [
        Rule(
            **_common(row),
            policy=_parse(row.definition),
            evaluator=evaluators.from_columns(row[-len(evaluators.COLUMNS) :]),
            hold=Hold(row.hold_cause, row.hold_reason) if row.hold_cause else None,
            spent_this_week=row.cost_usd or 0.0,
            automation_id=row.automation_id,
        )
        for row in rows
    ]


def _read_automations(connection: Connection, query: AnySelect, **values: Any) -> list[Automation]:
    rows = connection.execute(query, values).all()
    return [Automation(**_common(row), **dict(_parse_automation(row.definition))) for row in rows]


_STORED_AS_NAMED = [field.name for field in fields(BaseRule) if field.name != "policy"]


def _common(row: AnyRow) -> dict[str, Any]:
    return {name: getattr(row, name) for name in _STORED_AS_NAMED}
