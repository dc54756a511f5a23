"""The Report card tab, and the ways of giving it labels."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query, Request, Response

from tracejudge.domain.labels import Author
from tracejudge.domain.rules import Rule
from tracejudge.learning.report import FEWEST_ABOVE_THRESHOLD, LEAST_LABELS
from tracejudge.rules.reports import cards, sampling, uploads
from tracejudge.store.learning import labelled, labelled_jobs
from tracejudge.store.review import review_items, review_queues
from tracejudge.web.evaluators.rule_page import TheHome, TheRule
from tracejudge.web.gate import read_body
from tracejudge.web.learning import mistakes
from tracejudge.web.pages import is_from_script, redirect, render
from tracejudge.web.routing import EDITORS, TheDatabase, TheWorkspace, new_router

router = new_router()

PRECISIONS = (0.8, 0.9, 0.95, 0.99)


@router.get("/rules/{rule_id}/report")
async def report_card(
    request: Request,
    workspace: TheWorkspace,
    rule: TheRule,
    home: TheHome,
    key: str | None = None,
    precision: Annotated[float, Query(gt=0, le=1)] = cards.USUAL_PRECISION,
    plain: bool = False,
    only_random: bool = False,
) -> Response:
    database, evaluator = workspace.database, rule.evaluator
    # Read first, so that a job which ends meanwhile still has the page look again.
    job = await database.read(labelled_jobs.find, evaluator.id)
    key = key or next(iter(evaluator.definition.questions))
    choices = cards.Choices(precision, plain, only_random)
    (report,) = await cards.reports_of(workspace, evaluator, [key], choices)
    queue = await database.read(review_queues.named, sampling.queue_name(rule))
    progress = await database.read(review_items.progress, [queue.pk]) if queue else {}
    return render(
        request,
        f"learning/{'card' if is_from_script(request) else 'report'}.html",
        home=home,
        rule=rule,
        report=report,
        choices=choices,
        precisions=PRECISIONS,
        least_labels=LEAST_LABELS,
        fewest_above=FEWEST_ABOVE_THRESHOLD,
        mistakes=mistakes.of(report.card),
        job=job,
        queue=queue,
        waiting=progress[queue.pk].waiting if queue else 0,
        picked=labelled.PICKED,
        most_mib=uploads.MAX_MIB,
    )


@router.post("/rules/{rule_id}/report/upload", dependencies=EDITORS)
async def upload(
    request: Request, workspace: TheWorkspace, rule: TheRule, key: str | None = None
) -> Response:
    content = await read_body(request, "file", uploads.MAX_MIB)
    author = Author(request.auth.id, request.auth.name)
    receipt = await uploads.upload(workspace, rule, content, author, key)
    return render(request, "learning/receipt.html", receipt=receipt)


@router.post("/rules/{rule_id}/report/remove-uploaded", dependencies=EDITORS)
async def remove_uploaded(
    request: Request, workspace: TheWorkspace, rule: TheRule, key: str
) -> Response:
    await cards.remove_uploaded(workspace, rule.evaluator)
    return _back(request, rule, key, "Removed")


@router.post("/rules/{rule_id}/report/label-more", dependencies=EDITORS)
async def label_more(request: Request, workspace: TheWorkspace, rule: TheRule) -> Response:
    queue, drawn, informative = await sampling.label_more(workspace, rule)
    notice = f"Added {drawn} at random"
    if informative:
        notice += f", and the {informative} that would teach most"
    return redirect(request, f"/ui/queues/{queue.id}/review", notice)


@router.post("/rules/{rule_id}/report/ask", dependencies=EDITORS)
async def ask_again(request: Request, database: TheDatabase, rule: TheRule, key: str) -> Response:
    await database.write(cards.ask_again, rule.evaluator)
    return _back(request, rule, key)


@router.post("/rules/{rule_id}/report/stop", dependencies=EDITORS)
async def stop_asking(request: Request, database: TheDatabase, rule: TheRule, key: str) -> Response:
    await database.write(labelled_jobs.cancel, rule.evaluator.id)
    return _back(request, rule, key, "Stopped")


def _back(request: Request, rule: Rule, key: str, notice: str = "") -> Response:
    return redirect(request, f"/ui/rules/{rule.id}/report?{urlencode({'key': key})}", notice)
