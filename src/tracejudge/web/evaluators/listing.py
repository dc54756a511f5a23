"""The Evaluators tab of a project or a dataset."""

from collections import defaultdict

from fastapi import Request, Response

from tracejudge.domain.rules import Rule
from tracejudge.manifests import templates
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import covering, evaluators, rules
from tracejudge.web.evaluators.editor import Home
from tracejudge.web.evaluators.standing import standings_of
from tracejudge.web.pages import is_from_script, render
from tracejudge.web.routing import TheDataset, TheProject, TheWorkspace, new_router

router = new_router()


@router.get("/projects/{project_id}/evaluators")
async def of_project(request: Request, workspace: TheWorkspace, project: TheProject) -> Response:
    here = await workspace.database.read(covering.rules, project)
    return await _tab(request, workspace, Home(project=project), here)


@router.get("/datasets/{dataset_id}/evaluators")
async def of_dataset(request: Request, workspace: TheWorkspace, dataset: TheDataset) -> Response:
    here = await workspace.database.read(rules.search, dataset_id=dataset.id)
    return await _tab(request, workspace, Home(dataset=dataset), here)


async def _tab(request: Request, workspace: Workspace, home: Home, here: list[Rule]) -> Response:
    project, dataset = home.project, home.dataset
    standings = await standings_of(workspace, here)
    if is_from_script(request):
        return render(request, "evaluators/rules.html", home=home, standings=standings)
    used_here = {rule.evaluator.id for rule in here}
    places = defaultdict(list)
    for rule in await workspace.database.read(rules.search):
        places[rule.evaluator.id].append(rule.project_name or "a dataset")
    existing = await workspace.database.read(evaluators.all_current)
    return render(
        request,
        "evaluators/list.html",
        home=home,
        project=project,
        dataset=dataset,
        standings=standings,
        templates=[each for each in templates.catalogue() if project or not each.threads],
        existing=sorted(existing, key=lambda each: (each.id in used_here, each.name.casefold())),
        used_here=used_here,
        places=places,
    )
