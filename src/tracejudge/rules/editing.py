"""Creating and changing evaluators and rules. Whatever can be checked is checked before saving."""

from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import AnyRule, BaseRule, Policy, Rule
from tracejudge.rules.drafts import Draft, draft, draft_if_changed
from tracejudge.rules.places import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.judging import backfills, evaluators, logs, rules, selection

Model = TypeVar("Model", bound=BaseModel)


def check_fit(definition: Definition, policy: Policy, *, on_dataset: bool) -> None:
    if policy.threads and on_dataset:
        raise Invalid("Threads are judged in a project, not on a dataset.")
    definition.state.check_for(threads=policy.threads, dataset=on_dataset)


async def create_rule(
    workspace: Workspace,
    name: str,
    place: Place,
    evaluator: Definition | str,
    policy: Policy,
    *,
    enabled: bool = True,
    backfill_from: clock.Micros | None = None,
) -> Rule:
    """`evaluator` defines a new one, or is the id of one to attach."""
    new = evaluator if isinstance(evaluator, str) else await draft(workspace, evaluator)
    estimated = 0
    if backfill_from is not None:
        estimated = await workspace.database.read(count_since, place, policy, backfill_from)

    def save(connection: Connection) -> Rule:
        if isinstance(new, Draft):
            saved = evaluators.create(connection, name, new.definition, new.sealed_headers)
        else:
            saved = evaluators.get(connection, new)
        rule = attach(connection, name, place, saved, policy, enabled=enabled)
        if backfill_from is not None:
            backfills.start(connection, rule.pk, backfill_from, estimated)
        return rule

    return await workspace.database.write(save)


async def update_rule(
    workspace: Workspace,
    rule: Rule,
    *,
    name: str | None = None,
    definition: Definition | None = None,
    policy: Policy | None = None,
    enabled: bool | None = None,
    backfill_from: clock.Micros | None = None,
) -> Rule:
    """A changed definition becomes a new version, for every rule that uses the evaluator."""
    new = definition and await draft_if_changed(workspace, rule.evaluator, definition)
    wanted, estimated = policy or rule.policy, 0
    if backfill_from is not None:
        estimated = await workspace.database.read(
            count_since, Place.of(rule), wanted, backfill_from, None if new else rule
        )

    def save(connection: Connection) -> Rule:
        bulk.take_turns(connection, rule.evaluator.id)
        current = rules.get(connection, rule.id)
        if new and current.evaluator.version != rule.evaluator.version:
            raise Conflict("Someone has just changed this evaluator. Read it again first.")
        if new:
            revise(connection, rule.evaluator, new)
        # An evaluator that was named after its rule keeps in step with it.
        if name and current.evaluator.name == current.name:
            evaluators.rename(connection, current.evaluator.id, name)
        if backfill_from is not None:
            backfills.start(connection, rule.pk, backfill_from, estimated)
        merged = with_edits(current.policy, rule.policy, wanted)
        return change(connection, current, name=name, policy=merged, enabled=enabled)

    return await workspace.database.write(save)


def with_edits(current: Model, seen: Model, wanted: Model) -> Model:
    """Only what the caller changed is applied, so that an edit made meanwhile is kept."""
    edits = {field: value for field, value in wanted if value != getattr(seen, field)}
    return current.model_validate(dict(current) | edits)


def attach(
    connection: Connection,
    name: str,
    place: Place,
    evaluator: Evaluator,
    policy: Policy,
    *,
    enabled: bool,
    automation_id: str | None = None,
) -> Rule:
    check_fit(evaluator.definition, policy, on_dataset=bool(place.dataset_id))
    selection.try_out(connection, policy, bool(place.dataset_id))
    project_pks = place.project_pks(connection)
    return rules.create(
        connection,
        name,
        evaluator.pk,
        policy,
        project_pk=project_pks[0] if place.project_id else None,
        dataset_id=place.dataset_id,
        enabled=enabled,
        automation_id=automation_id,
    )


def change(
    connection: Connection,
    rule: Rule,
    *,
    name: str | None = None,
    policy: Policy | None = None,
    enabled: bool | None = None,
) -> Rule:
    policy = policy or rule.policy
    enabled = rule.enabled if enabled is None else enabled
    name = rule.name if name is None else name
    if (name, policy, enabled) != (rule.name, rule.policy, rule.enabled):
        rules.check_independent(rule)
    check_new_policy(connection, rule, policy)
    return rules.update(connection, rule, name, policy, enabled)


def check_new_policy(connection: Connection, rule: BaseRule, policy: Policy) -> None:
    if policy.threads != rule.policy.threads:
        raise Invalid("A rule cannot switch between runs and threads. Make a new one.")
    if policy != rule.policy:
        selection.try_out(connection, policy, bool(rule.dataset_id))


def revise(connection: Connection, evaluator: Evaluator, new: Draft) -> Evaluator:
    for rule in rules.search(connection, evaluator_id=evaluator.id):
        try:
            check_fit(new.definition, rule.policy, on_dataset=bool(rule.dataset_id))
        except Invalid as error:
            raise Invalid(f"For the rule '{rule.name}': {error}") from None
    return evaluators.add_version(connection, evaluator.id, new.definition, new.sealed_headers)


def count_since(
    connection: Connection,
    place: Place,
    policy: Policy,
    since: clock.Micros,
    rule: AnyRule | None = None,
) -> int:
    """How many runs or threads a backfill would queue. What `rule` has done is left out."""
    project_pks, unless = place.project_pks(connection), logs.has_entry(rule) if rule else None
    return selection.count(connection, policy, bool(place.dataset_id), project_pks, since, unless)
