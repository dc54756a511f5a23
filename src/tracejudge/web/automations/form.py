"""The form that makes or edits an automation."""

from typing import Annotated, NamedTuple
from urllib.parse import urlencode
from zlib import crc32

from fastapi import Depends, Request, Response
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.automations import Actions
from tracejudge.domain.errors import Conflict
from tracejudge.domain.projects import DEFAULT_IDLE_SECONDS, check_name
from tracejudge.domain.rules import Automation, Policy
from tracejudge.rules import backfill
from tracejudge.rules.automations import editing as automations
from tracejudge.rules.places import Place
from tracejudge.store.datasets import datasets
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import backfills, evaluators, rules
from tracejudge.store.review import review_queues
from tracejudge.web.controls import as_input
from tracejudge.web.evaluators import live, policy_fields
from tracejudge.web.evaluators.configure import USUAL_BACKFILL
from tracejudge.web.evaluators.editor import Home, TheFields
from tracejudge.web.evaluators.fields import Fields
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import EDITORS, TheDatabase, TheForm, TheWorkspace, new_router

router = new_router()

_TARGETS = ("queue_id", "dataset_id", "evaluator_id")
_SWITCHES = [name for name, field in Actions.model_fields.items() if field.annotation is bool]


class Opened(NamedTuple):
    home: Home
    automation: Automation | None

    @property
    def policy(self) -> Policy:
        return self.automation.policy if self.automation else Policy()

    @property
    def query(self) -> str:
        named = {"automation_id": self.automation.id} if self.automation else vars(self.home.place)
        return urlencode({name: id for name, id in named.items() if id})

    @property
    def revision(self) -> str:
        """Tells whether someone else has saved it since a form was opened."""
        saved = self.automation
        return str(crc32(repr(saved and (saved.name, saved.policy, saved.actions)).encode()))


async def _opened(request: Request, workspace: TheWorkspace) -> Opened:
    origin = {**request.query_params, **request.path_params}
    if id := origin.get("automation_id"):
        found = await workspace.database.read(rules.get_automation, id)
        place = Place.of(found)
        return Opened(await Home.of(workspace, place), found)
    place = Place(origin.get("project_id"), origin.get("dataset_id"))
    return Opened(await Home.of(workspace, place), None)


TheOpened = Annotated[Opened, Depends(_opened)]


@router.get("/projects/{project_id}/automations/new", dependencies=EDITORS)
@router.get("/datasets/{dataset_id}/automations/new", dependencies=EDITORS)
@router.get("/automations/{automation_id}/edit", dependencies=EDITORS)
async def show(request: Request, database: TheDatabase, opened: TheOpened) -> Response:
    automation, project = opened.automation, opened.home.project
    past = await database.read(backfills.of_rules, [automation.pk] if automation else [])
    return render(
        request,
        "automations/form.html",
        opened=opened,
        home=opened.home,
        rule=automation,
        policy=policy_fields.show(opened.policy),
        actions=automation.actions if automation else Actions.model_construct(),
        choices=await database.read(_choices, opened.home),
        destinations=await database.read(destinations.search),
        usual_idle_seconds=as_input((project and project.idle_seconds) or DEFAULT_IDLE_SECONDS),
        backfill_from=clock.now() - USUAL_BACKFILL,
        is_backfilling=any(each.status == "running" for each in past),
    )


def _choices(connection: Connection, home: Home) -> dict[str, list[tuple[str, str]]]:
    others = [each for each in datasets.search(connection) if each.id != home.place.dataset_id]
    return {
        "queue_id": [(each.id, each.name) for each in review_queues.every(connection)],
        "dataset_id": [(each.id, each.name) for each in others],
        "evaluator_id": [(each.id, each.name) for each in evaluators.all_current(connection)],
    }


@router.post("/automation-form/save", dependencies=EDITORS)
async def save(
    request: Request, database: TheDatabase, opened: TheOpened, form: TheFields, sent: TheForm
) -> Response:
    name, before, place = form.line("name"), opened.automation, opened.home.place
    if not name:
        form.refuse("name", "Give it a name.")
    with form.checking("name"):
        check_name(name)
    policy, since = policy_fields.read(form, opened.policy), policy_fields.backfill_from(form)
    with form.checking("actions"):
        actions = _actions(form.part("actions"), sent.getlist("actions.destination_ids"))
    form.raise_mistakes()
    if before and form["revision"] != opened.revision:
        raise Conflict(
            "This automation was changed after you opened the page, and saving would undo that. "
            "Open it in another tab, and make your changes there."
        )
    past = await database.read(backfill.plan, place, policy, since, before)

    def write(connection: Connection) -> Automation:
        if not before:
            return automations.create(connection, name, place, policy, actions, past=past)
        return automations.change(
            connection, before, name=name, policy=policy, actions=actions, past=past
        )

    saved = await database.write(write)
    return redirect(request, f"/ui/automations/{saved.id}", "Saved" if before else "Created")


def _actions(form: Fields, destination_ids: list[str]) -> Actions:
    return Actions.model_validate(
        {name: form.line(name) or None for name in _TARGETS}
        | {name: bool(form[name]) for name in _SWITCHES}
        | {"destination_ids": destination_ids}
    )


@router.post("/automation-form/matches", dependencies=EDITORS)
async def count_matches(
    request: Request, database: TheDatabase, opened: TheOpened, form: TheFields
) -> Response:
    return await live.matches_of(request, database, opened.home, opened.policy, form, "acted on")


@router.post("/automation-form/backfill", dependencies=EDITORS)
async def estimate_backfill(
    request: Request, database: TheDatabase, opened: TheOpened, form: TheFields
) -> Response:
    """For the form, and with `as_saved` for the dialog on the automation's page."""
    policy = opened.policy if form["as_saved"] else policy_fields.read(form, opened.policy)
    since = policy_fields.backfill_from(form)
    past = None
    if not form.mistakes:
        place = opened.home.place
        past = await database.read(backfill.plan, place, policy, since, opened.automation)
    return render(
        request,
        "automations/estimate.html",
        past=past,
        threads=policy.threads,
        mistake=form.mistakes.get("backfill_from"),
    )
