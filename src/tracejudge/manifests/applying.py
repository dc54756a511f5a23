"""Applying a file: all of it in one transaction, or none of it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tracejudge.domain.errors import Conflict
from tracejudge.domain.evaluators import Evaluator
from tracejudge.manifests import inventory
from tracejudge.manifests.changes import Change, changes_in
from tracejudge.manifests.loading import load
from tracejudge.manifests.planning import EvaluatorStep, Plan
from tracejudge.manifests.problems import BadManifest
from tracejudge.rules import backfill, editing
from tracejudge.rules.editing import Draft
from tracejudge.rules.workspace import Workspace
from tracejudge.store import backfills, bulk, evaluators, rules, selection


@dataclass(frozen=True)
class Report:
    dry_run: bool
    changes: list[Change]
    left_alone: dict[str, int]
    """How many evaluators and rules the server has that the file does not mention."""


async def apply(
    workspace: Workspace,
    content: bytes,
    variables: Mapping[str, str],
    *,
    dry_run: bool = False,
    prune: bool = False,
) -> Report:
    """`variables` fills `${NAME}` in header values. Raises BadManifest."""
    source = await asyncio.to_thread(load, content)

    def make_plan(connection: Connection) -> Plan:
        return Plan(source, inventory.take(connection, workspace), variables, prune=prune)

    plan = await workspace.database.read(make_plan)
    drafts, notices = await _drafts(workspace, plan)
    if plan.problems:
        raise BadManifest(plan.problems)
    estimates = await workspace.database.read(_estimates, plan)

    def save(connection: Connection) -> Plan:
        """Plans again under the lock, since another apply may have got there first."""
        bulk.take_turns(connection, "apply")
        current = make_plan(connection)
        if current.problems:
            raise BadManifest(current.problems)
        _carry_out(connection, current, drafts, estimates)
        return current

    if not dry_run and not plan.is_empty:
        plan = await workspace.database.write(save)
    changes = await asyncio.to_thread(lambda: list(changes_in(plan, notices, estimates)))
    others = {"evaluators": len(plan.other_evaluators), "rules": len(plan.other_rules)}
    return Report(dry_run, changes, others)


async def _drafts(
    workspace: Workspace, plan: Plan
) -> tuple[dict[str, Draft], dict[str, tuple[str, ...]]]:
    """For each evaluator to be saved: its draft, and what its user must be told of its judge."""
    drafts, notices = {}, {}
    for label, step in plan.evaluators.items():
        if step.needs_saving:
            with plan.checking("evaluators", label, "judge"):
                notices[label] = (await workspace.judges.get(step.definition.judge)).info.notices
                with plan.checking("evaluators", label, "questions"):
                    drafts[label] = await editing.draft(workspace, step.definition)
    return drafts, notices


def _estimates(connection: Connection, plan: Plan) -> dict[int, int]:
    """Counted beforehand, so that ingest does not wait for the counting."""
    found = {}
    for index, step in plan.rules.items():
        place, policy = plan.stored.places.get(step.place), step.entry.policy
        if place is None or (since := step.backfill_from) is None:
            continue
        if step.stored and not plan.evaluators[step.entry.evaluator].needs_saving:
            rule = replace(step.stored, policy=policy)
            found[index] = backfill.count_unjudged(connection, rule, since)
        else:
            pks = place.project_pks(connection)
            found[index] = selection.count(connection, policy, bool(place.dataset_id), pks, since)
    return found


def _carry_out(
    connection: Connection, plan: Plan, drafts: Mapping[str, Draft], estimates: Mapping[int, int]
) -> None:
    for rule in plan.deleted_rules:
        rules.delete(connection, rule.id)
    for evaluator in plan.deleted_evaluators:
        evaluators.delete(connection, evaluator.id)
    new_places = {place: inventory.create_place(connection, place) for place in plan.new_places}
    places = plan.stored.places | new_places
    saved = {
        label: _save_evaluator(connection, step, drafts.get(label))
        for label, step in plan.evaluators.items()
    }
    for index, step in plan.rules.items():
        entry = step.entry
        name, policy, enabled = entry.display_name, entry.policy, not entry.paused
        rule = step.stored or editing.attach(
            connection, name, places[step.place], saved[entry.evaluator], policy, enabled=enabled
        )
        if step.is_edited:
            editing.change(connection, rule, name=name, policy=policy, enabled=enabled)
        if step.backfill_from is not None:
            backfills.start(connection, rule.pk, step.backfill_from, estimates.get(index, 0))


def _save_evaluator(connection: Connection, step: EvaluatorStep, draft: Draft | None) -> Evaluator:
    stored = step.stored
    if stored and step.is_renamed:
        evaluators.rename(connection, stored.id, step.name)
    if stored and not step.needs_saving:
        return stored
    if not draft or draft.definition != step.definition:
        raise Conflict(f"'{step.name}' was edited while the file was being applied. Try again.")
    if stored:
        return editing.revise(connection, stored, draft)
    return evaluators.create(connection, step.name, draft.definition, draft.sealed_headers)
