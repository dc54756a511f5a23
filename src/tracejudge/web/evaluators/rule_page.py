"""An evaluator's page: what its rule has done and is doing, and its versions."""

from itertools import pairwise
from typing import Annotated

from fastapi import Depends, Path, Request, Response

from tracejudge.domain.rules import Rule
from tracejudge.manifests import changes, headers, writing
from tracejudge.rules.places import Place
from tracejudge.store.judging import evaluators, logs, rules
from tracejudge.web.evaluators import log_view
from tracejudge.web.evaluators.editor import Home
from tracejudge.web.evaluators.log_view import LARGEST_PK, TheLogQuery
from tracejudge.web.evaluators.standing import CAUSES, standings_of
from tracejudge.web.pages import render
from tracejudge.web.routing import TheDatabase, TheWorkspace, new_router

router = new_router()


async def _rule(database: TheDatabase, rule_id: str) -> Rule:
    return await database.read(rules.get, rule_id)


TheRule = Annotated[Rule, Depends(_rule)]


async def _home(workspace: TheWorkspace, rule: TheRule) -> Home:
    return await Home.of(workspace, Place.of(rule))


TheHome = Annotated[Home, Depends(_home)]


@router.get("/rules/{rule_id}")
async def activity(
    request: Request,
    workspace: TheWorkspace,
    rule: TheRule,
    home: TheHome,
    wanted: TheLogQuery,
) -> Response:
    (standing,) = await standings_of(workspace, [rule], count_done=True)
    return await log_view.activity_page(
        request,
        workspace.database,
        "evaluators/rule.html",
        rule,
        standing,
        wanted,
        home=home,
        causes=CAUSES,
    )


@router.get("/rules/{rule_id}/logs/{pk}")
async def log_entry(
    request: Request,
    database: TheDatabase,
    rule: TheRule,
    home: TheHome,
    pk: Annotated[int, Path(ge=1, le=LARGEST_PK)],
) -> Response:
    entry = await database.read(logs.entry, rule.pk, pk)
    return render(request, "evaluators/log_entry.html", home=home, rule=rule, entry=entry)


@router.get("/rules/{rule_id}/versions")
async def versions(
    request: Request, workspace: TheWorkspace, rule: TheRule, home: TheHome
) -> Response:
    history = await workspace.database.read(evaluators.history, rule.evaluator.id)
    models = await workspace.database.read(evaluators.models, [v.version_pk for v in history])
    definitions = [workspace.definition_of(version) for version in history]
    differences = [None, *(changes.difference(*pair) for pair in pairwise(definitions))]
    texts = [
        writing.to_yaml(writing.evaluator_fields(each, headers.hidden(each.judge.headers, {})))
        for each in definitions
    ]
    return render(
        request,
        "evaluators/versions.html",
        home=home,
        rule=rule,
        versions=list(zip(history, differences, texts, strict=True))[::-1],
        models=models,
    )
