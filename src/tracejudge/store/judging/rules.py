"""Rules of both kinds: those that judge, and automations."""

import uuid
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.automations import Actions
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.projects import check_name
from tracejudge.domain.rules import AnyRule, Automation, BaseRule, Hold, Policy, Rule
from tracejudge.store import bulk, schema, timers
from tracejudge.store.deliveries import deliveries
from tracejudge.store.judging import queue, rule_rows
from tracejudge.store.schema import evaluations, rules, weekly_spend

CLEARING_TIMER = "deleted rules"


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
    definition = rule_rows.AutomationDefinition(policy=policy, actions=actions)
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
    definition = rule_rows.AutomationDefinition(policy=policy, actions=actions)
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
    found = rule_rows.read(
        connection, rule_rows.JUDGING.where(rules.c.automation_id == automation.id)
    )
    return found[0] if found else None


def enabled(connection: Connection, pks: Collection[int] | None = None) -> list[Rule]:
    return rule_rows.read(
        connection,
        rule_rows.ENABLED if pks is None else rule_rows.ENABLED.where(rules.c.pk.in_(pks)),
    )


def enabled_automations(connection: Connection, pks: Collection[int]) -> list[Automation]:
    return rule_rows.read_automations(
        connection, rule_rows.AUTOMATIONS.where(rules.c.enabled, rules.c.pk.in_(pks))
    )


def selecting_in(connection: Connection, project_pks: Collection[int]) -> list[AnyRule]:
    judging, acting = rule_rows.SELECTING
    pks = list(project_pks)
    return [
        *rule_rows.read(connection, judging, project_pks=pks),
        *rule_rows.read_automations(connection, acting, project_pks=pks),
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
    query = rule_rows.narrowed(rule_rows.JUDGING, ids, project_id, dataset_id, name_contains)
    if evaluator_id:
        query = query.where(schema.evaluators.c.id == evaluator_id)
    return rule_rows.read(connection, query)


def automations(
    connection: Connection,
    *,
    ids: Collection[str] = (),
    project_id: str | None = None,
    dataset_id: str | None = None,
    name_contains: str | None = None,
) -> list[Automation]:
    query = rule_rows.narrowed(rule_rows.AUTOMATIONS, ids, project_id, dataset_id, name_contains)
    return rule_rows.read_automations(connection, query)


def of_both_kinds(
    connection: Connection, /, *, evaluator_id: str | None = None, **wanted: Any
) -> list[AnyRule]:
    """Oldest first. An automation stands for its companion."""
    judging = search(connection, evaluator_id=evaluator_id, **wanted)
    acting = automations(connection, **wanted)
    found: list[AnyRule] = [rule for rule in judging if not rule.automation_id]
    found += [a for a in acting if not evaluator_id or a.actions.evaluator_id == evaluator_id]
    return sorted(found, key=lambda rule: rule.pk)
