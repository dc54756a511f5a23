"""An evaluator against its labels: report cards, files of labels, and comparisons of edits."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from tracejudge.api.bodies import MIB, read_body
from tracejudge.api.replies import Empty
from tracejudge.api.replies import reports as replies
from tracejudge.api.route import Described
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    Id,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    Words,
    new_router,
)
from tracejudge.api.rule_bodies import EvaluatorFields
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.labels import Author
from tracejudge.domain.questions import Question
from tracejudge.domain.rules import Rule
from tracejudge.rules.reports import cards, comparisons, sampling, uploads
from tracejudge.rules.reports.cards import Report
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import rules
from tracejudge.store.learning import labelled_jobs
from tracejudge.store.learning.labelled import Labelled

router = new_router("reports")

_PATH = "/v1/runs/rules/{rule_id}"
_MOST_PROBLEMS = 1000


class SampleBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    count: int = Field(default=sampling.USUAL_COUNT, ge=1, le=sampling.MAX_COUNT)
    keys: list[str] = []


class EditBody(EvaluatorFields):
    """The fields that would change the evaluator."""

    model_config = ConfigDict(extra="forbid")


async def _rule(database: TheDatabase, rule_id: Id) -> Rule:
    return await database.read(rules.get, rule_id)


TheRule = Annotated[Rule, Depends(_rule)]


@router.get(f"{_PATH}/report", dependencies=READERS)
async def read_report(
    workspace: TheWorkspace,
    rule: TheRule,
    key: Words,
    precision: Annotated[float, Query(gt=0, le=1)] = cards.USUAL_PRECISION,
    plain: bool = False,
    only_random: bool = False,
) -> replies.Report:
    """A card for each question, or for those named by `key`."""
    evaluator, choices = rule.evaluator, cards.Choices(precision, plain, only_random)
    job = await workspace.database.read(labelled_jobs.find, evaluator.id)
    reports = await cards.reports_of(workspace, evaluator, key, choices)
    questions = {each.key: _card(workspace, each) for each in reports}
    return replies.Report.of(evaluator, evaluator_id=evaluator.id, asking=job, questions=questions)


@router.post(f"{_PATH}/report/asking", dependencies=EDITORS, status_code=202)
async def ask_again(database: TheDatabase, rule: TheRule) -> Empty:
    """Asks the judge about every labelled example that has no answer."""
    await database.write(cards.ask_again, rule.evaluator)
    return Empty()


@router.delete(f"{_PATH}/report/asking", dependencies=EDITORS)
async def stop_asking(database: TheDatabase, rule: TheRule) -> Empty:
    await database.write(labelled_jobs.cancel, rule.evaluator.id)
    return Empty()


@router.post(f"{_PATH}/labels", dependencies=EDITORS)
@Described(takes={"application/octet-stream": "CSV or JSON Lines."})
async def upload_labels(
    request: Request, workspace: TheWorkspace, rule: TheRule, key: str | None = None
) -> replies.LabelReceipt:
    """The body is a CSV or JSON Lines file. `key` is the question that a bare `label` answers."""
    content = await read_body(request, uploads.MAX_MIB * MIB)
    author = Author(request.auth.id, request.auth.name)
    receipt = await uploads.upload(workspace, rule, content, author, key)
    problems = [sentence for _, sentence in receipt.problems[:_MOST_PROBLEMS]]
    return replies.LabelReceipt.of(receipt, problem_count=len(receipt.problems), problems=problems)


@router.delete(f"{_PATH}/labels", dependencies=EDITORS)
async def remove_uploaded_labels(workspace: TheWorkspace, rule: TheRule) -> Empty:
    """Removes the states that came from files. Labels on runs and threads stay."""
    await cards.remove_uploaded(workspace, rule.evaluator)
    return Empty()


@router.post(f"{_PATH}/label-more", dependencies=EDITORS)
async def label_more(
    workspace: TheWorkspace, rule: TheRule, body: SampleBody | None = None
) -> replies.Drawn:
    """Fills the evaluator's review queue with a random sample and the most informative runs."""
    body = body or SampleBody()
    queue, drawn, informative = await sampling.label_more(workspace, rule, body.count, body.keys)
    url = workspace.links.page("queues", queue.id, "review")
    return replies.Drawn(queue_id=queue.id, url=url, random=drawn, informative=informative)


@router.post(f"{_PATH}/comparisons", dependencies=EDITORS, status_code=202)
async def start_comparison(
    workspace: TheWorkspace, rule: TheRule, body: EditBody
) -> replies.StartedComparison:
    """Has an edit judge the labelled examples, in the background. The evaluator does not change."""
    edit = body.definition(workspace.definition_of(rule.evaluator))
    return replies.StartedComparison(
        id=await comparisons.start(workspace, rule, edit), status="running"
    )


@router.get(f"{_PATH}/comparisons/{{id}}", dependencies=READERS)
async def read_comparison(
    workspace: TheWorkspace, rule: TheRule, id: Id, limit: Limit = 100, offset: Offset = 0
) -> replies.Comparison:
    """`limit` and `offset` page through each question's flips."""
    found = await comparisons.read(workspace, rule.evaluator, id)
    page = slice(offset, offset + limit)
    questions = {each.key: _compared(workspace, each, page) for each in found.questions}
    status = "running" if found.is_running else found.job.status
    return replies.Comparison.of(found.job, id=id, status=status, questions=questions)


@router.delete(f"{_PATH}/comparisons/{{id}}", dependencies=EDITORS)
async def stop_comparison(database: TheDatabase, rule: TheRule, id: Id) -> Empty:
    await database.read(labelled_jobs.comparison, rule.evaluator.pk, id)
    await database.write(labelled_jobs.cancel, id)
    return Empty()


def _compared(
    workspace: Workspace, compared: comparisons.Compared, page: slice
) -> replies.QuestionComparison:
    flips = [
        _example(workspace, compared.question, flip.example)
        | {"change": flip.change, "old": flip.old.to_wire(), "new": flip.new.to_wire()}
        for flip in compared.flips[page]
    ]
    return replies.QuestionComparison.of(
        compared,
        fixed=compared.count("fixed"),
        broken=compared.count("broken"),
        still_wrong=compared.count("still_wrong"),
        lost_labels=compared.lost,
        unanswered=compared.problems,
        flips=flips,
    )


def _card(workspace: Workspace, report: Report) -> replies.ReportCard:
    disagreements = [
        _example(workspace, report.question, report.examples[each.example.id])
        | {"answer": report.card.outcomes[each.answer], "probability": each.probability}
        for each in report.card.disagreements
    ]
    return replies.ReportCard.of(
        report,
        report.card,
        type=report.question.type,
        disagreements=disagreements,
        unanswered=report.problems,
        outdated_labels=report.outdated,
    )


def _example(workspace: Workspace, question: Question, each: Labelled) -> JsonObject:
    about, place = each.about, {"row_id": each.row_id}
    if each.rule and about.is_thread:
        place = {"thread_id": about.id, "project_id": each.rule.project_id}
    elif each.rule:
        place = {"run_id": about.id, "url": workspace.links.page("runs", about.id)}
    label = list(question.outcomes)[each.label]
    return place | {"state": each.state, "label": label, "origin": each.origin}
