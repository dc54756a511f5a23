"""Applying a file: all of it in one transaction, or none of it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import Connection

from tracejudge.domain.errors import Conflict
from tracejudge.domain.evaluators import Evaluator
from tracejudge.manifests import inventory
from tracejudge.manifests.changes import changes_in
from tracejudge.manifests.evaluator_plan import EvaluatorStep
from tracejudge.manifests.kinds.base import Scene
from tracejudge.manifests.loading import load
from tracejudge.manifests.names import Names
from tracejudge.manifests.planning import Plan
from tracejudge.manifests.problems import BadManifest, Path
from tracejudge.manifests.report import Applied
from tracejudge.manifests.sections import Section
from tracejudge.rules import editing
from tracejudge.rules.drafts import Draft, draft
from tracejudge.rules.learning.switches import notices_for
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.judging import evaluators


class _Rehearsed(Exception):
    """Rolls a dry run back."""


async def apply(
    workspace: Workspace,
    content: bytes,
    variables: Mapping[str, str],
    *,
    dry_run: bool = False,
    prune: bool = False,
    is_admin: bool = False,
) -> Applied:
    """`variables` fills `${NAME}` in headers and other secrets. Raises BadManifest."""
    source = await asyncio.to_thread(load, content, variables)

    def make_plan(connection: Connection) -> Plan:
        stored = inventory.take(connection, workspace)
        scene = Scene(workspace, stored, Names(stored), variables, is_admin)
        return Plan(source, scene, prune=prune)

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
        if dry_run:
            raise _Rehearsed
        return current

    # Some faults show only with the rest of the file in place, so a dry run saves too.
    if not plan.is_empty:
        with suppress(_Rehearsed):
            plan = await workspace.database.write(save)
    changes = await asyncio.to_thread(lambda: list(changes_in(plan, notices, estimates)))
    others = {"evaluators": len(plan.evaluators.others), "rules": 0}
    others |= {each.kind.section: len(each.others) for each in plan.sections if each.others}
    return Applied(dry_run, changes, others)


async def _drafts(
    workspace: Workspace, plan: Plan
) -> tuple[dict[str, Draft], dict[str, tuple[str, ...]]]:
    """For each evaluator to be saved: its draft, and what its user must be told of its judge."""
    drafts, notices = {}, {}
    for label, step in plan.evaluators.steps.items():
        if step.needs_saving:
            known = len(plan.problems)
            for key, spec in zip(("judge", "escalation"), step.definition.judges, strict=False):
                with plan.problems.checking("evaluators", label, key):
                    await workspace.judges.get(spec)
            if len(plan.problems) == known:
                notices[label] = await notices_for(workspace, step.definition)
                with plan.problems.checking("evaluators", label, "questions"):
                    drafts[label] = await draft(workspace, step.definition)
    return drafts, notices


def _estimates(connection: Connection, plan: Plan) -> dict[Path, int]:
    """Counted beforehand, so that ingest does not wait for the counting."""
    found: dict[Path, int] = {}
    for section in plan.sections:
        for index, each in section.steps.items():
            if (estimate := section.kind.estimate(connection, each)) is not None:
                found[section.kind.section, index] = estimate
    return found


def _carry_out(
    connection: Connection, plan: Plan, drafts: Mapping[str, Draft], estimates: Mapping[Path, int]
) -> None:
    """In an order in which nothing ever refers to what is not there."""
    _delete(connection, plan, plan.watchers)
    for new in plan.new_places:
        plan.names.give(f"{new.kind}s", inventory.create_place(connection, new), new.name)
    _save(connection, plan, plan.targets, estimates)
    for label, step in plan.evaluators.steps.items():
        with plan.problems.stopping("evaluators", label, "state"):
            saved = _save_evaluator(connection, step, drafts.get(label))
        plan.names.give("evaluators", saved.id, label)
    _save(connection, plan, plan.watchers, estimates)
    for unused in plan.evaluators.deleted:
        evaluators.delete(connection, unused.id)
    _delete(connection, plan, plan.targets)


def _save(
    connection: Connection, plan: Plan, sections: list[Section], estimates: Mapping[Path, int]
) -> None:
    for section in sections:
        # Edits come first, since a new one may take the name that an edit gives up.
        for index, step in sorted(section.steps.items(), key=lambda pair: not pair[1].stored):
            with plan.problems.stopping(*(path := (section.kind.section, index))):
                id = section.kind.save(connection, step, estimates.get(path, 0))
            plan.names.give(section.kind.section, id, step.entry.name)


def _delete(connection: Connection, plan: Plan, sections: list[Section]) -> None:
    for section in sections:
        for id in section.deleted:
            with plan.problems.stopping(section.kind.section):
                section.kind.delete(connection, id)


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
