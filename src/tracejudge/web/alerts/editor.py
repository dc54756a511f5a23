"""The form that creates or changes an alert, with its preview and its test."""

import asyncio
from dataclasses import astuple
from typing import Any

from fastapi import Request, Response
from sqlalchemy import Connection

from tracejudge.alerts import editing, notices, preview, wording
from tracejudge.alerts.measuring import Gauge
from tracejudge.deliveries.editing import address_of
from tracejudge.domain import clock
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Alert, Definition
from tracejudge.domain.errors import Conflict
from tracejudge.domain.projects import Project
from tracejudge.domain.questions import Choice, Noul, Question
from tracejudge.rules.workspace import Workspace
from tracejudge.store.browsing import feedback_columns
from tracejudge.store.deliveries import destinations
from tracejudge.store.tracing import projects
from tracejudge.web.alerts import form as fields
from tracejudge.web.alerts.pages import TheAlert
from tracejudge.web.errors import FieldErrors
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import (
    EDITORS,
    TheDatabase,
    TheForm,
    TheProject,
    TheWorkspace,
    new_router,
)

MOST_KEYS = 200

router = new_router()


@router.get("/projects/{project_id}/alerts/new", dependencies=EDITORS)
async def new_alert(
    request: Request, database: TheDatabase, project: TheProject, rule_id: str = ""
) -> Response:
    """With `rule_id`, it starts from that rule's questions."""
    values = await database.read(_form, project.id, None, rule_id)
    return render(request, "alerts/form.html", **values)


@router.get("/alerts/{alert_id}/edit", dependencies=EDITORS)
async def edit_alert(request: Request, database: TheDatabase, alert: TheAlert) -> Response:
    values = await database.read(_form, alert.project_id, alert)
    return render(request, "alerts/form.html", **values)


@router.post("/projects/{project_id}/alerts", dependencies=EDITORS)
async def create(
    request: Request, database: TheDatabase, project: TheProject, form: TheForm
) -> Response:
    try:
        alert = await database.write(editing.create, project.id, fields.definition_in(form))
    except Conflict as error:
        raise FieldErrors({"name": str(error)}) from None
    return redirect(request, f"/ui/alerts/{alert.id}", "Alert created")


@router.post("/alerts/{alert_id}", dependencies=EDITORS)
async def save(request: Request, database: TheDatabase, alert: TheAlert, form: TheForm) -> Response:
    definition = fields.definition_in(form, enabled=alert.definition.enabled)
    await database.write(editing.update, alert.id, definition)
    return redirect(request, f"/ui/alerts/{alert.id}", "Saved")


@router.post("/projects/{project_id}/alerts/preview", dependencies=EDITORS)
async def preview_form(
    request: Request, database: TheDatabase, project: TheProject, form: TheForm
) -> Response:
    return await _week(request, database, project.id, fields.condition_in(form))


@router.get("/alerts/{alert_id}/week")
async def preview_saved(request: Request, database: TheDatabase, alert: TheAlert) -> Response:
    return await _week(request, database, alert.project_id, alert.definition.condition)


@router.post("/projects/{project_id}/alerts/test", dependencies=EDITORS)
async def test_form(
    request: Request, workspace: TheWorkspace, project: TheProject, form: TheForm
) -> Response:
    return await _test(request, workspace, project, fields.definition_in(form))


@router.post("/alerts/{alert_id}/test", dependencies=EDITORS)
async def test_saved(request: Request, workspace: TheWorkspace, alert: TheAlert) -> Response:
    project = await workspace.database.read(projects.get, alert.project_id)
    return await _test(request, workspace, project, alert.definition)


async def _test(
    request: Request, workspace: Workspace, project: Project, definition: Definition
) -> Response:
    if not (chosen := await workspace.database.read(destinations.search, definition.destinations)):
        raise FieldErrors({"destinations": "Choose where to send it."})
    addresses = {to.id: address_of(workspace.vault, to) for to in chosen}
    errors = await asyncio.gather(
        *(
            notices.send_test(
                workspace.links, project, definition, to, definition.webhook_bodies.get(id)
            )
            for id, to in addresses.items()
        )
    )
    return render(request, "alerts/tested.html", results=zip(chosen, errors, strict=True))


async def _week(
    request: Request, database: TheDatabase, project_id: str, condition: Condition
) -> Response:
    week = await database.read(preview.preview, project_id, condition)
    is_time = condition.attribute in ("latency", "evaluator_lag")
    chart = {
        "format": "share"
        if condition.aggregation == "pct"
        else "duration"
        if is_time
        else "number",
        "scale": 0.01 if condition.aggregation == "pct" else clock.SECOND if is_time else 1,
        "points": [astuple(point) for point in week.points],
        "periods": [[p.fired_at, p.recovered_at or week.until] for p in week.periods],
    }
    return render(
        request, "alerts/week.html", week=week, chart=chart, condition=condition, wording=wording
    )


def _form(
    connection: Connection, project_id: str, alert: Alert | None, rule_id: str = ""
) -> dict[str, Any]:
    gauge = Gauge(connection, project_id)
    questions = {
        key: question
        for rule in gauge.rules
        for key, question in rule.evaluator.definition.questions.items()
    }
    columns = feedback_columns.of_project(
        connection, gauge.project.pk, on_threads=False, limit=MOST_KEYS
    )
    keys = {column.key: None for column in columns} | {
        key: list(question.outcomes) if isinstance(question, Choice) else []
        for key, question in questions.items()
    }
    own = [rule.evaluator.definition.questions for rule in gauge.rules if rule.id == rule_id]
    definition = alert.definition if alert else _suggestion(own[0] if own else questions)
    return {
        "project": gauge.project,
        "alert": alert,
        "values": fields.values_of(definition)
        | ({} if alert else {"name": "", "roots_only": True}),
        "keys": keys,
        "rules": gauge.rules,
        "destinations": destinations.search(connection),
        "fields": fields,
        "wording": wording,
    }


def _suggestion(questions: dict[str, Question]) -> Definition:
    """A new form starts with something that the project has, so that its chart is not empty."""
    usual: dict[str, Any] = {
        "name": "New",
        "aggregation": "pct",
        "window_seconds": 900,
        "min_count": 10,
    }
    if not questions:
        return Definition(attribute="error_count", threshold=10, **usual)
    key = max(questions, key=lambda key: isinstance(questions[key], Noul))
    outcomes = list(questions[key].outcomes)
    if isinstance(questions[key], Choice):
        usual["feedback_value"] = outcomes[0]
    else:
        usual["score_at_least"] = len(outcomes) - 1.5  # nearest to yes, or to the top level
    return Definition(attribute="feedback_score", feedback_key=key, threshold=25, **usual)
