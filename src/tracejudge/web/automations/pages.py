"""The list of automations, one automation's activity, and what they did with one run."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request, Response
from sqlalchemy import Connection

from tracejudge.domain.automations import Step, read_outcomes
from tracejudge.domain.destinations import Destination
from tracejudge.domain.rules import Automation, Rule
from tracejudge.rules import explanations
from tracejudge.rules.automations import targets
from tracejudge.rules.places import Place
from tracejudge.store.judging import covering, logs, rules
from tracejudge.store.tracing import projects, runs
from tracejudge.web.evaluators import log_view
from tracejudge.web.evaluators.editor import Home
from tracejudge.web.evaluators.log_view import LARGEST_PK, TheLogQuery
from tracejudge.web.evaluators.standing import Badge, Progress, progress_of
from tracejudge.web.pages import is_from_script, render
from tracejudge.web.routing import TheDatabase, TheDataset, TheProject, TheWorkspace, new_router

router = new_router()

CAUSES = {
    "missing_target": "A dataset or queue is gone",
    "crash": "The worker died",
    "internal": "A fault in tracejudge",
    "idle": "Waiting for the thread to go quiet",
    "settling": "Waiting for child runs",
    "awaiting_answer": "Waiting for the thread's new answers",
}


@dataclass(frozen=True)
class Standing(Progress):
    rule: Automation
    names: dict[Step, str | None]
    companion: Rule | None
    failing: list[Destination]

    @property
    def missing(self) -> list[str]:
        return [targets.why_missing(step) for step, name in self.names.items() if name is None]

    @property
    def badge(self) -> Badge:
        if not self.rule.enabled:
            return Badge("Paused", "")
        if self.missing:
            return Badge("Target deleted", "bad")
        if self.failing:
            return Badge("Webhook failing", "warning")
        if self.companion and self.companion.stopped_because:
            return Badge("Evaluator stopped", "warning")
        return self.working_badge


def _standings(
    connection: Connection, every: list[Automation], count_done: bool = False
) -> list[Standing]:
    parts = every, progress_of(connection, every, count_done), targets.of_each(connection, every)
    return [
        Standing(*progress, automation, names, companion, [d for d in receivers if d.trouble])
        for automation, progress, (names, receivers, companion) in zip(*parts, strict=True)
    ]


async def _automation(database: TheDatabase, automation_id: str) -> Automation:
    return await database.read(rules.get_automation, automation_id)


TheAutomation = Annotated[Automation, Depends(_automation)]


async def _home(workspace: TheWorkspace, automation: TheAutomation) -> Home:
    return await Home.of(workspace, Place.of(automation))


TheHome = Annotated[Home, Depends(_home)]


@router.get("/projects/{project_id}/automations")
async def of_project(request: Request, database: TheDatabase, project: TheProject) -> Response:
    here = await database.read(covering.automations, project)
    return await _tab(request, database, Home(project=project), here)


@router.get("/datasets/{dataset_id}/automations")
async def of_dataset(request: Request, database: TheDatabase, dataset: TheDataset) -> Response:
    here = await database.read(rules.automations, dataset_id=dataset.id)
    return await _tab(request, database, Home(dataset=dataset), here)


async def _tab(
    request: Request, database: TheDatabase, home: Home, here: list[Automation]
) -> Response:
    return render(
        request,
        f"automations/{'table' if is_from_script(request) else 'list'}.html",
        home=home,
        project=home.project,
        dataset=home.dataset,
        standings=await database.read(_standings, here),
    )


@router.get("/automations/{automation_id}")
async def activity(
    request: Request,
    database: TheDatabase,
    automation: TheAutomation,
    home: TheHome,
    wanted: TheLogQuery,
) -> Response:
    (standing,) = await database.read(_standings, [automation], count_done=True)
    return await log_view.activity_page(
        request,
        database,
        "automations/automation.html",
        automation,
        standing,
        wanted,
        home=home,
        causes=CAUSES,
    )


@router.get("/automations/{automation_id}/logs/{pk}")
async def log_entry(
    request: Request,
    database: TheDatabase,
    automation: TheAutomation,
    home: TheHome,
    pk: Annotated[int, Path(ge=1, le=LARGEST_PK)],
) -> Response:
    entry = await database.read(logs.entry, automation.pk, pk)
    return render(
        request,
        "automations/log_entry.html",
        home=home,
        rule=automation,
        entry=entry,
        outcomes=read_outcomes(entry.evaluation.state),
        causes=CAUSES,
    )


@router.get("/runs/{run_id}/automations")
async def of_run(request: Request, database: TheDatabase, run_id: str) -> Response:
    run = await database.read(runs.get, run_id)
    project = (await database.read(projects.by_pk, {run.project_pk}))[run.project_pk]
    reasons = await database.read(explanations.actions_on_run, run.id)
    return render(request, "automations/of_run.html", run=run, project=project, reasons=reasons)
