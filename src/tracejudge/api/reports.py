"""An evaluator against its labels: report cards, files of labels, and comparisons of edits."""

from dataclasses import asdict
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from tracejudge.api.bodies import MIB, read_body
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
    reply,
    time_out,
)
from tracejudge.api.rule_bodies import EvaluatorFields
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.labels import Author
from tracejudge.domain.questions import Question
from tracejudge.domain.rules import Rule
from tracejudge.learning.bounds import Rate
from tracejudge.rules.reports import cards, comparisons, sampling, uploads
from tracejudge.rules.reports.cards import Report
from tracejudge.rules.workspace import Workspace
from tracejudge.store import labelled_jobs, rules
from tracejudge.store.labelled import Labelled
from tracejudge.store.labelled_jobs import Job

router = new_router("reports")

_PATH = "/v1/runs/rules/{rule_id}"
_MOST_PROBLEMS = 1000
_PLAIN_FIGURES = (
    "outcomes", "labels", "counted", "labels_needed", "labels_for_margin", "majority", "kappa",
    "levels_off", "confusion", "calibration_error", "wanted_precision",
)  # fmt: skip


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
) -> Response:
    """A card for each question, or for those named by `key`."""
    evaluator, choices = rule.evaluator, cards.Choices(precision, plain, only_random)
    job = await workspace.database.read(labelled_jobs.find, evaluator.id)
    reports = await cards.reports_of(workspace, evaluator, key, choices)
    return reply(
        {
            "evaluator_id": evaluator.id,
            "version": evaluator.version,
            "asking": job and _job(job),
            "questions": {each.key: _report(workspace, each) for each in reports},
        }
    )


@router.post(f"{_PATH}/report/asking", dependencies=EDITORS, status_code=202)
async def ask_again(database: TheDatabase, rule: TheRule) -> Response:
    """Asks the judge about every labelled example that has no answer."""
    await database.write(cards.ask_again, rule.evaluator)
    return reply({}, 202)


@router.delete(f"{_PATH}/report/asking", dependencies=EDITORS)
async def stop_asking(database: TheDatabase, rule: TheRule) -> Response:
    await database.write(labelled_jobs.cancel, rule.evaluator.id)
    return reply({})


@router.post(f"{_PATH}/labels", dependencies=EDITORS)
async def upload_labels(
    request: Request, workspace: TheWorkspace, rule: TheRule, key: str | None = None
) -> Response:
    """The body is a CSV or JSON Lines file. `key` is the question that a bare `label` answers."""
    content = await read_body(request, uploads.MAX_MIB * MIB)
    author = Author(request.auth.id, request.auth.name)
    receipt = await uploads.upload(workspace, rule, content, author, key)
    problems = [sentence for _, sentence in receipt.problems[:_MOST_PROBLEMS]]
    return reply(vars(receipt) | {"problem_count": len(receipt.problems), "problems": problems})


@router.delete(f"{_PATH}/labels", dependencies=EDITORS)
async def remove_uploaded(workspace: TheWorkspace, rule: TheRule) -> Response:
    """Removes the states that came from files. Labels on runs and threads stay."""
    await cards.remove_uploaded(workspace, rule.evaluator)
    return reply({})


@router.post(f"{_PATH}/label-more", dependencies=EDITORS)
async def label_more(
    workspace: TheWorkspace, rule: TheRule, body: SampleBody | None = None
) -> Response:
    """Fills the evaluator's review queue with a random sample and the most informative runs."""
    body = body or SampleBody()
    queue, drawn, informative = await sampling.label_more(workspace, rule, body.count, body.keys)
    place = {"queue_id": queue.id, "url": workspace.links.page("queues", queue.id, "review")}
    return reply(place | {"random": drawn, "informative": informative})


@router.post(f"{_PATH}/comparisons", dependencies=EDITORS, status_code=202)
async def start_comparison(workspace: TheWorkspace, rule: TheRule, body: EditBody) -> Response:
    """Has an edit judge the labelled examples, in the background. The evaluator does not change."""
    edit = body.definition(workspace.definition_of(rule.evaluator))
    return reply({"id": await comparisons.start(workspace, rule, edit), "status": "running"}, 202)


@router.get(f"{_PATH}/comparisons/{{id}}", dependencies=READERS)
async def read_comparison(
    workspace: TheWorkspace, rule: TheRule, id: Id, limit: Limit = 100, offset: Offset = 0
) -> Response:
    """`limit` and `offset` page through each question's flips."""
    found = await comparisons.read(workspace, rule.evaluator, id)
    questions = {
        each.key: {
            "rows": each.rows,
            "old": _rate(each.old),
            "new": _rate(each.new),
            "verdict": each.verdict,
            "fixed": each.count("fixed"),
            "broken": each.count("broken"),
            "still_wrong": each.count("still_wrong"),
            "lost_labels": each.lost,
            "unanswered": dict(each.problems),
            "flips": [
                _example(workspace, each.question, flip.example)
                | {"change": flip.change, "old": flip.old.to_wire(), "new": flip.new.to_wire()}
                for flip in each.flips[offset : offset + limit]
            ],
        }
        for each in found.questions
    }
    status = "running" if found.is_running else found.job.status
    return reply({"id": id, **_job(found.job), "status": status, "questions": questions})


@router.delete(f"{_PATH}/comparisons/{{id}}", dependencies=EDITORS)
async def stop_comparison(database: TheDatabase, rule: TheRule, id: Id) -> Response:
    await database.read(labelled_jobs.comparison, rule.evaluator.pk, id)
    await database.write(labelled_jobs.cancel, id)
    return reply({})


def _job(job: Job) -> JsonObject:
    plain = ("status", "reason", "asked", "remaining", "cost_usd")
    return {name: getattr(job, name) for name in plain} | {"started_at": time_out(job.started_at)}


def _rate(rate: Rate | None) -> JsonObject | None:
    return {"value": rate.value, **asdict(rate)} if rate else None


def _report(workspace: Workspace, report: Report) -> JsonObject:
    card, cut = report.card, report.card.threshold
    return {name: getattr(card, name) for name in _PLAIN_FIGURES} | {
        "type": report.question.type,
        "is_corrected": report.is_corrected,
        "correction_problem": report.correction_problem,
        "left_out": report.left_out,
        "agreement": _rate(card.agreement),
        "plain_agreement": _rate(report.plain_agreement),
        "recall": [*map(_rate, card.recall)],
        "precision": [*map(_rate, card.precision)],
        "reliability": [asdict(b) | {"observed": _rate(b.observed)} for b in card.reliability],
        "threshold": cut and asdict(cut) | {"precision": _rate(cut.precision)},
        "disagreements": [
            _example(workspace, report.question, report.examples[each.example.id])
            | {"answer": card.outcomes[each.answer], "probability": each.probability}
            for each in card.disagreements
        ],
        "sources": dict(report.sources),
        "unasked": report.unasked,
        "unanswered": dict(report.problems),
        "outdated_labels": report.outdated,
    }


def _example(workspace: Workspace, question: Question, each: Labelled) -> JsonObject:
    about, place = each.about, {"row_id": each.row_id}
    if each.rule and about.is_thread:
        place = {"thread_id": about.id, "project_id": each.rule.project_id}
    elif each.rule:
        place = {"run_id": about.id, "url": workspace.links.page("runs", about.id)}
    label = list(question.outcomes)[each.label]
    return place | {"state": each.state, "label": label, "origin": each.origin}
