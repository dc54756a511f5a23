"""Creating and changing automations. Their targets are checked in the transaction that saves.

One that runs an evaluator owns a companion: an evaluator's rule with the same name and policy,
which selects nothing itself. Holds, spend and retries are then those of any other evaluator.
"""

from sqlalchemy import Connection

from tracejudge.domain.automations import Actions, Step
from tracejudge.domain.errors import Invalid
from tracejudge.domain.rules import Automation, Policy
from tracejudge.rules import editing
from tracejudge.rules.automations import targets
from tracejudge.rules.backfill import Past
from tracejudge.rules.places import Place
from tracejudge.store import bulk
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import backfills, evaluators, rules, selection


def create(
    connection: Connection,
    name: str,
    place: Place,
    policy: Policy,
    actions: Actions,
    *,
    enabled: bool = True,
    past: Past | None = None,
) -> Automation:
    if policy.threads and place.dataset_id:
        raise Invalid("Threads are acted on in a project, not on a dataset.")
    project_pks = place.project_pks(connection)
    _check_targets(connection, actions, actions.steps, place.dataset_id)
    selection.try_out(connection, policy, bool(place.dataset_id))
    automation = rules.create_automation(
        connection,
        name,
        policy,
        actions,
        project_pk=project_pks[0] if place.project_id else None,
        dataset_id=place.dataset_id,
        enabled=enabled,
    )
    _keep_companion_in_step(connection, automation)
    if past:
        backfills.start(connection, automation.pk, *past)
    return automation


def change(
    connection: Connection,
    automation: Automation,
    *,
    name: str | None = None,
    policy: Policy | None = None,
    actions: Actions | None = None,
    enabled: bool | None = None,
    past: Past | None = None,
) -> Automation:
    """Only what differs from `automation` is applied, so that an edit made meanwhile is kept."""
    bulk.take_turns(connection, automation.id)
    current = rules.get_automation(connection, automation.id)
    policy = editing.with_edits(current.policy, automation.policy, policy or automation.policy)
    actions = editing.with_edits(current.actions, automation.actions, actions or automation.actions)
    editing.check_new_policy(connection, current, policy)
    # A target that has gone meanwhile must not stand in the way of pausing, say.
    added = [step for step in actions.steps if step not in current.actions.steps]
    _check_targets(connection, actions, added, current.dataset_id)
    name = current.name if name is None else name
    enabled = current.enabled if enabled is None else enabled
    changed = rules.update_automation(connection, current, name, policy, actions, enabled)
    _keep_companion_in_step(connection, changed)
    if past:
        backfills.start(connection, changed.pk, *past)
    return changed


def _check_targets(
    connection: Connection, actions: Actions, new: list[Step], dataset_id: str | None
) -> None:
    if dataset_id and actions.dataset_id == dataset_id:
        raise Invalid(
            "An automation on a dataset cannot add to that dataset: each experiment would "
            "enlarge the next."
        )
    destinations.require(connection, actions.destination_ids, "webhook")
    for step in new:
        if targets.name_of(connection, step) is None:
            raise Invalid(f"There is no {targets.NOUNS[step.kind]} with the id {step.target_id}.")


def _keep_companion_in_step(connection: Connection, automation: Automation) -> None:
    companion, wanted = rules.companion_of(connection, automation), automation.actions.evaluator_id
    name, policy, enabled = automation.name, automation.policy, automation.enabled
    if companion and companion.evaluator.id == wanted:
        rules.update(connection, companion, name, policy, enabled)
        return
    if companion:
        rules.remove(connection, companion.pk)
    if wanted:
        place = Place.of(automation)
        evaluator = evaluators.get(connection, wanted)
        editing.attach(
            connection, name, place, evaluator, policy, enabled=enabled, automation_id=automation.id
        )
