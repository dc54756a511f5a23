"""How rules are read. One that judges comes with its evaluator and this week's spend."""

from collections.abc import Collection
from dataclasses import fields
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.automations import Actions
from tracejudge.domain.rules import Automation, BaseRule, Hold, Policy, Rule, week_start
from tracejudge.store import schema
from tracejudge.store.bulk import AnyRow, AnySelect
from tracejudge.store.judging import evaluators
from tracejudge.store.schema import projects, rules, weekly_spend


class AutomationDefinition(BaseModel):
    policy: Policy
    actions: Actions


_parse = lru_cache(maxsize=4096)(Policy.model_validate_json)
_parse_automation = lru_cache(maxsize=4096)(AutomationDefinition.model_validate_json)

_COMMON = (rules, projects.c.id.label("project_id"), projects.c.name.label("project_name"))
AUTOMATIONS = (
    sa.select(*_COMMON)
    .outerjoin(projects, projects.c.pk == rules.c.project_pk)
    .where(rules.c.evaluator_pk.is_(None))
    .order_by(rules.c.pk)
)
JUDGING = (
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
ENABLED = JUDGING.where(rules.c.enabled)


_place = projects.alias("place")
_project_pks = sa.bindparam("project_pks", expanding=True, type_=schema.Int)
_is_selecting = sa.and_(
    rules.c.enabled,
    rules.c.automation_id.is_(None),
    rules.c.project_pk.in_(_project_pks)
    | rules.c.dataset_id.in_(sa.select(_place.c.dataset_id).where(_place.c.pk.in_(_project_pks))),
)
SELECTING = JUDGING.where(_is_selecting), AUTOMATIONS.where(_is_selecting)


def narrowed(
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


def read(connection: Connection, query: AnySelect, **values: Any) -> list[Rule]:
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


def read_automations(connection: Connection, query: AnySelect, **values: Any) -> list[Automation]:
    rows = connection.execute(query, values).all()
    return [Automation(**_common(row), **dict(_parse_automation(row.definition))) for row in rows]


_STORED_AS_NAMED = [field.name for field in fields(BaseRule) if field.name != "policy"]


def _common(row: AnyRow) -> dict[str, Any]:
    return {name: getattr(row, name) for name in _STORED_AS_NAMED}
