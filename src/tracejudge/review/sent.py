"""Which feedback that comes through the API is a label.

It is one if it is marked as one, or if a reviewer's key answers an evaluator's question, or as a
`correction` of an evaluator's answer. An ingest key, which applications hold, never gives one.
"""

from dataclasses import replace as replace_fields
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from tracejudge.access.keys import Key, Role
from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.errors import Conflict, Invalid, UserError
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json
from tracejudge.domain.labels import FINAL, Author, blank, outcome_in, outcome_of, saying
from tracejudge.domain.questions import Question
from tracejudge.store.deletion import strays
from tracejudge.store.judging import covering, evaluators, origins
from tracejudge.store.review import labels
from tracejudge.store.tracing import feedback, projects, rejections, runs
from tracejudge.store.tracing.ingest import store_batch


def author_of(key: Key) -> Author:
    return Author(key.id, key.name)


def save(connection: Connection, entry: Feedback, sender: Key) -> Feedback:
    strays.adopt_into_projects(connection, [entry])
    if _may_be_label(entry, sender) and (label := _as_label(connection, entry, sender)):
        return labels.give(connection, label, author_of(sender), revision=label.revision)
    if labels.by_id(connection, entry.id):
        raise Conflict(f"A label has the id {entry.id}.")
    feedback.save(connection, [entry])
    return entry


def save_batch(connection: Connection, batch: Batch, sender: Key) -> list[Rejection]:
    """Returns the runs and labels that could not be stored."""
    plain = [entry for entry in batch.feedback if not _may_be_label(entry, sender)]
    excess = store_batch(connection, replace_fields(batch, feedback=plain))
    strays.adopt_into_projects(connection, plain)
    refused = []
    for entry in batch.feedback:
        if _may_be_label(entry, sender):
            try:
                save(connection, entry, sender)
            except UserError as error:
                refused.append(Rejection(f"feedback.{entry.id}", str(error)))
    rejections.add(connection, refused)
    return excess + refused


def update(connection: Connection, id: str, changes: dict[str, Any], sender: Key) -> Feedback:
    if changes.keys() & {"score", "value"} and labels.by_id(connection, id):
        anew = {"score": None, "value": None} | changes
        return save(connection, replace(feedback.get(connection, id), **anew), sender)
    after = feedback.update(connection, id, **changes)
    if "correction" in changes and (question := question_of(connection, after)):
        author = author_of(sender)
        if (outcome := corrected(question, after.key, after.correction)) is not None:
            entry = blank(after.key, after.run_id, after.thread_id, after.project_id)
            entry = saying(replace(entry, source=None), question, outcome)
            labels.give(connection, entry, author, revision=after.revision)
        elif after.correction is None:
            labels.withdraw_from(connection, after, author)
    return after


def question_of(connection: Connection, answer: Feedback) -> Question | None:
    """As it was asked. None unless this is the answer of an evaluator that still exists."""
    for origin in origins.of_feedback(connection, [answer.id]):
        if origin.evaluator:
            return origin.evaluator.definition.questions.get(answer.key)
    return None


def corrected(question: Question, key: str, correction: Json) -> int | None:
    """A correction is free-form, so only one that says `label` can be a mistake."""
    if not isinstance(correction, dict):
        return outcome_in(question, None, correction)
    if "label" in correction:
        return outcome_of(question, correction["label"])
    return outcome_in(
        question, correction.get("score"), correction.get("value", correction.get(key))
    )


def _is_marked(entry: Feedback) -> bool:
    return entry.details.get("label") is True


def _may_be_label(entry: Feedback, sender: Key) -> bool:
    return _is_marked(entry) or (sender.role == Role.REVIEWER and entry.kind == "user")


def _as_label(connection: Connection, entry: Feedback, sender: Key) -> Feedback | None:
    if sender.role == Role.INGEST:
        raise Invalid("An ingest key cannot give labels. Use a reviewer's key.")
    is_answered = entry.score is not None or entry.value is not None
    if not is_answered or not (entry.run_id or entry.thread_id):
        if _is_marked(entry):
            raise Invalid("A label needs a run or a thread, and a score or a value.")
        return None
    entry, questions = _placed(connection, entry)
    for question in questions:
        if (outcome := outcome_in(question, entry.score, entry.value)) is not None:
            return saying(entry, question, outcome)
    if not _is_marked(entry):
        return None
    if questions:
        outcome_of(questions[0], entry.score if entry.value is None else entry.value)
    if entry.key.endswith(FINAL) and sender.role == Role.REVIEWER:
        raise Invalid("A reviewer's key cannot set a final answer.")
    # Its evaluator may be yet to come, and will read it as it can.
    return entry


def _placed(connection: Connection, entry: Feedback) -> tuple[Feedback, list[Question]]:
    """With the questions that it may be answering."""
    if entry.run_id and not entry.thread_id:
        for answer in feedback.search(connection, run_ids=[entry.run_id], keys=[entry.key]):
            if question := question_of(connection, answer):
                # A thread's answer sits on its last turn, which is where a script finds it.
                moved = replace(entry, thread_id=answer.thread_id, revision=answer.revision)
                return moved, [question]
    found = runs.search(connection, runs.RunQuery(ids=[entry.run_id or ""]), 1, with_payload=False)
    if found:
        project = projects.by_pk(connection, {found[0].project_pk})[found[0].project_pk]
    elif entry.thread_id:
        project = projects.get(connection, entry.project_id or "")
    else:
        project = None
    if project:
        asking = [rule.evaluator for rule in covering.rules(connection, project)]
    else:
        asking = evaluators.all_current(connection)
    definitions = (evaluator.definition for evaluator in asking)
    return entry, [each.questions[entry.key] for each in definitions if entry.key in each.questions]
