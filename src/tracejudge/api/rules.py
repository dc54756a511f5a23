"""Creating, listing, changing and deleting rules, on LangSmith's routes."""

from typing import Literal

from fastapi import Depends, Request, Response
from sqlalchemy import Connection

from tracejudge.api.replies import Empty, Page
from tracejudge.api.replies import rules as replies
from tracejudge.api.route import reply
from tracejudge.api.routing import EDITORS, READERS, Id, Ids, TheWorkspace, new_router, time_in
from tracejudge.api.rule_bodies import NewDecisionModel, NewRule, RuleChange
from tracejudge.api.rule_views import as_v2, show_rules, structured
from tracejudge.domain.clock import Micros
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import AnyRule, Automation
from tracejudge.domain.validation import refuse_repeated_names
from tracejudge.rules import backfill, editing
from tracejudge.rules.automations import editing as automations
from tracejudge.rules.places import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import evaluators, rules

router = new_router("rules")


async def _has_no_repeats(request: Request) -> None:
    refuse_repeated_names(await request.body())


_SAVERS = [*EDITORS, Depends(_has_no_repeats)]


async def _shown(workspace: Workspace, rule: AnyRule) -> Response:
    return reply((await show_rules(workspace, [rule]))[0])


async def _create(
    workspace: Workspace, body: NewDecisionModel | NewRule, evaluator: Definition | str
) -> Response:
    rule = await editing.create_rule(
        workspace,
        body.display_name,
        body.place,
        evaluator,
        body.policy(),
        enabled=body.is_enabled is not False,
        backfill_from=time_in(body.backfill_from),
    )
    return await _shown(workspace, rule)


@router.post("/v1/runs/rules/decision-models", dependencies=_SAVERS, response_model=replies.Rule)
async def create_decision_model(workspace: TheWorkspace, body: NewDecisionModel) -> Response:
    """Creates an evaluator, and the rule that applies it."""
    return await _create(workspace, body, body.definition())


@router.post("/v1/runs/rules", dependencies=EDITORS, response_model=replies.Rule)
async def create_rule(request: Request, workspace: TheWorkspace, body: NewRule) -> Response:
    """Makes an automation, or applies an existing evaluator to another project or dataset."""
    if body.evaluator_id and not body.other_actions:
        return await _create(workspace, body, body.evaluator_id)
    body.check_role(request)
    name, place, policy = body.display_name, body.place, body.policy()
    past = await workspace.database.read(backfill.plan, place, policy, time_in(body.backfill_from))

    def save(connection: Connection) -> Automation:
        actions = body.actions(connection, workspace.vault, None)
        enabled = body.is_enabled is not False
        return automations.create(
            connection, name, place, policy, actions, enabled=enabled, past=past
        )

    return await _shown(workspace, await workspace.database.write(save))


@router.get("/v1/runs/rules", dependencies=READERS, response_model=list[replies.Rule])
@router.get("/v2/runs/rules", dependencies=READERS, response_model=Page[replies.RuleV2])
async def list_rules(
    request: Request,
    workspace: TheWorkspace,
    id: Ids,
    session_id: Id | None = None,
    project_id: Id | None = None,
    dataset_id: Id | None = None,
    evaluator_id: Id | None = None,
    name_contains: str | None = None,
    type: Literal["session", "dataset", "PROJECT", "DATASET"] | None = None,
) -> Response:
    found = await workspace.database.read(
        rules.of_both_kinds,
        ids=id,
        project_id=session_id or project_id,
        dataset_id=dataset_id,
        evaluator_id=evaluator_id,
        name_contains=name_contains,
    )
    if type:
        found = [rule for rule in found if bool(rule.dataset_id) == (type.lower() == "dataset")]
    shown = await show_rules(workspace, found)
    if request.url.path.startswith("/api/v2"):
        return reply({"items": [as_v2(rule) for rule in shown], "next_cursor": None})
    return reply(shown)


@router.get("/v1/runs/rules/{rule_id}", dependencies=READERS, response_model=replies.Rule)
async def read_rule(workspace: TheWorkspace, rule_id: Id) -> Response:
    return await _shown(workspace, await workspace.database.read(rules.get_any, rule_id))


@router.patch("/v1/runs/rules/{rule_id}", dependencies=_SAVERS, response_model=replies.Rule)
async def update_rule(
    request: Request, workspace: TheWorkspace, rule_id: Id, body: RuleChange
) -> Response:
    """Changing the judge, state or questions makes a new version. `is_enabled` pauses."""
    rule = await workspace.database.read(rules.get_any, rule_id)
    (shown,) = await show_rules(workspace, [rule])
    body.check_against(rule, shown)
    # A rule that is sent back whole repeats its last backfill's id and date, and asks for none.
    sent = body.backfill_id, body.backfill_from
    is_echo = sent == (shown.get("backfill_id"), shown.get("backfill_from"))
    since = None if is_echo else time_in(body.backfill_from)
    if isinstance(rule, Automation):
        body.check_role(request)
        return await _shown(workspace, await _change_automation(workspace, rule, body, since))
    saved = await editing.update_rule(
        workspace,
        rule,
        name=body.display_name,
        definition=body.definition(workspace.definition_of(rule.evaluator)),
        policy=body.policy(rule.policy),
        enabled=body.is_enabled,
        backfill_from=since,
    )
    return await _shown(workspace, saved)


async def _change_automation(
    workspace: Workspace, automation: Automation, body: RuleChange, since: Micros | None
) -> Automation:
    place = Place.of(automation)
    policy = body.policy(automation.policy)
    past = await workspace.database.read(backfill.plan, place, policy, since, automation)

    def save(connection: Connection) -> Automation:
        return automations.change(
            connection,
            automation,
            name=body.display_name,
            policy=policy,
            actions=body.actions(connection, workspace.vault, automation.actions),
            enabled=body.is_enabled,
            past=past,
        )

    return await workspace.database.write(save)


@router.delete("/v1/runs/rules/{rule_id}", dependencies=EDITORS)
async def delete_rule(workspace: TheWorkspace, rule_id: Id) -> Empty:
    """Its feedback, examples and review items stay, and so does its evaluator."""
    await workspace.database.write(rules.delete, rule_id)
    return Empty()


@router.get("/v1/evaluators", dependencies=READERS)
async def list_evaluators(workspace: TheWorkspace) -> list[replies.Evaluator]:
    return [_version(e) for e in await workspace.database.read(evaluators.all_current)]


@router.get(
    "/v1/evaluators/{evaluator_id}/versions",
    dependencies=READERS,
    summary="List an evaluator's versions",
)
async def list_versions(workspace: TheWorkspace, evaluator_id: Id) -> list[replies.Evaluator]:
    """Oldest first."""
    history = await workspace.database.read(evaluators.history, evaluator_id)
    return [_version(evaluator) for evaluator in history]


@router.delete("/v1/evaluators/{evaluator_id}", dependencies=EDITORS)
async def delete_evaluator(workspace: TheWorkspace, evaluator_id: Id) -> Empty:
    await workspace.database.write(evaluators.delete, evaluator_id)
    return Empty()


def _version(evaluator: Evaluator) -> replies.Evaluator:
    learning = evaluator.definition.model_dump(include={"student", "escalation", "corrections"})
    return replies.Evaluator.of(evaluator, **structured(evaluator), **learning)
