"""An evaluator's page: what its rule has done and is doing, and its versions."""

from itertools import pairwise
from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Query, Request, Response
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.evaluations import Status
from tracejudge.domain.rules import Rule
from tracejudge.manifests import changes, headers, writing
from tracejudge.rules.editing import Place
from tracejudge.store import evaluators, logs, rules
from tracejudge.web.evaluators.configure import USUAL_BACKFILL
from tracejudge.web.evaluators.editor import Home
from tracejudge.web.evaluators.standing import CAUSES, Standing, standing_of
from tracejudge.web.pages import is_from_script, render
from tracejudge.web.routing import TheDatabase, TheWorkspace, new_router

router = new_router()

PAGE_SIZE = 25
_LARGEST_PK = 2**63 - 1


async def _rule(database: TheDatabase, rule_id: str) -> Rule:
    return await database.read(rules.get, rule_id)


TheRule = Annotated[Rule, Depends(_rule)]


async def _home(workspace: TheWorkspace, rule: TheRule) -> Home:
    return await Home.of(workspace, Place(rule.project_id, rule.dataset_id))


TheHome = Annotated[Home, Depends(_home)]


class Trouble(NamedTuple):
    status: str
    cause: str
    number: int
    latest_reason: str | None

    @property
    def can_retry(self) -> bool:
        return self.status != "queued" or self.cause == "unavailable"


@router.get("/rules/{rule_id}")
async def activity(
    request: Request,
    workspace: TheWorkspace,
    rule: TheRule,
    home: TheHome,
    status: Status | None = None,
    cause: str | None = None,
    before: Annotated[int | None, Query(ge=1, le=_LARGEST_PK)] = None,
) -> Response:
    standing = await standing_of(workspace, rule, count_done=True)
    entries = await workspace.database.read(
        logs.entries,
        rule.pk,
        statuses=[status] if status else (),
        cause=cause,
        before_pk=before,
        limit=PAGE_SIZE + 1,
    )
    return render(
        request,
        f"evaluators/{'activity' if is_from_script(request) else 'rule'}.html",
        home=home,
        rule=rule,
        standing=standing,
        troubles=await workspace.database.read(_troubles, standing),
        causes=CAUSES,
        entries=entries[:PAGE_SIZE],
        has_older=len(entries) > PAGE_SIZE,
        chosen_status=status,
        cause=cause,
        before=before,
        backfill_from=clock.now() - USUAL_BACKFILL,
    )


@router.get("/rules/{rule_id}/logs/{pk}")
async def log_entry(
    request: Request,
    database: TheDatabase,
    rule: TheRule,
    home: TheHome,
    pk: Annotated[int, Path(ge=1, le=_LARGEST_PK)],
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


def _troubles(connection: Connection, standing: Standing) -> list[Trouble]:
    """Commonest first. Waiting for a thread or a trace to end is no trouble."""
    found = []
    for status in ("failed", "partial", "skipped", "queued"):
        for cause, number in standing.activity.causes.get(status, {}).items():
            if cause not in (*logs.WAITS, "escalated"):
                latest = logs.entries(
                    connection, standing.rule.pk, statuses=[status], cause=cause, limit=1
                )
                reason = latest[0].evaluation.reason if latest else None
                found.append(Trouble(status, cause, number, reason))
    return sorted(found, key=lambda trouble: -trouble.number)
