"""What a reviewer does on the pages: completing an item, taking that back, correcting an answer."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.labels import FINAL, Author, blank
from tracejudge.domain.review import Item, Queue
from tracejudge.review import prompts, sheets
from tracejudge.review.sent import question_of
from tracejudge.store.review import labels, review_items, reviews
from tracejudge.store.tracing import feedback


class Reviewer(NamedTuple):
    author: Author
    holder: str
    """Stands for their browser."""


class Given(NamedTuple):
    key: str
    answer: str
    revision: int
    """Of the thread as the page showed it. It may have been judged again since."""


def next_item(connection: Connection, queue: Queue, reviewer: Reviewer) -> Item | None:
    """A thread can lose its turns to another with nothing deleted, and must not block the queue."""
    while item := reviews.reserve_next(connection, queue, reviewer.holder, reviewer.author.id):
        if sheets.runs_of(connection, item):
            break
        review_items.remove(connection, queue.pk, [item.id])
    return item


def complete(
    connection: Connection, queue: Queue, item_id: str, reviewer: Reviewer, given: Sequence[Given]
) -> None:
    """Also after the reservation has run out: the work is done, and worth keeping."""
    item = review_items.get(connection, item_id, queue.pk)
    sheet = sheets.of_item(connection, queue, item)
    asked, answers = sheet.prompts, {each.key: each for each in given if each.answer.strip()}
    if missing := [key for key in asked if asked[key].is_required and key not in answers]:
        raise Invalid(f"'{missing[0]}' needs an answer.")
    if unknown := answers.keys() - asked.keys():
        raise Invalid(f"'{min(unknown)}' is no longer asked. Reload the page.")
    reviews.complete(connection, queue, item, reviewer.author.id, reviewer.holder)
    entries = [asked[k].answered(_blank(k, item, sheet), answers[k].answer) for k in answers]
    if not item.is_thread:
        labels.give_all(connection, entries, reviewer.author, item.origin)
        return
    for entry in entries:
        revision = answers[entry.key].revision or None
        labels.give(connection, entry, reviewer.author, item.origin, revision=revision)


def answer_one(
    connection: Connection,
    queue: Queue,
    item: Item,
    key: str,
    author: Author,
    score: float | None,
    value: str | None,
    *,
    is_final: bool,
) -> None:
    """With neither a score nor a value, withdraws the answer. An item has one final for a key."""
    stored_key = key + FINAL * is_final
    if is_final or (score is None and value is None):
        for label in labels.of_item(connection, item):
            if label.key == stored_key and (is_final or label.author.id == author.id):
                labels.withdraw(connection, label)
    if score is None and value is None:
        return
    sheet = sheets.of_item(connection, queue, item)
    for part in sheet.parts:
        for prompt in part.prompts:
            if prompt.key == key:
                entry = prompt.answered(_blank(stored_key, item, sheet), prompt.named(score, value))
                labels.give(connection, entry, author, item.origin, revision=part.revision or None)
                return
    raise NotFound(f"This item is not asked about '{key}'.")


def _blank(key: str, item: Item, sheet: sheets.Sheet) -> Feedback:
    run_id, thread_id = (None, item.subject) if item.is_thread else (item.subject, None)
    return blank(key, run_id, thread_id, sheet.project.id)


def skip(connection: Connection, queue: Queue, item_id: str, reviewer: Reviewer) -> None:
    reviews.skip(connection, review_items.get(connection, item_id, queue.pk), reviewer.holder)


def undo(connection: Connection, queue: Queue, item_id: str, reviewer: Reviewer) -> Item:
    """Brings back an item that was skipped or completed, without the labels that it was given."""
    item = review_items.get(connection, item_id, queue.pk)
    if completed_at := reviews.reopen(connection, queue, item, reviewer.author.id):
        asked = sheets.of_item(connection, queue, item).prompts
        for label in labels.of_item(connection, item):
            is_own = label.author.id == reviewer.author.id
            if is_own and label.key in asked and label.given_at >= completed_at:
                labels.withdraw(connection, label)
    return reviews.take_back(connection, queue, item, reviewer.holder)


def correct(connection: Connection, answer_id: str, author: Author, given: str) -> None:
    """Labels the subject of a judge's answer. With nothing `given`, withdraws the label."""
    answer = feedback.get(connection, answer_id)
    if not (question := question_of(connection, answer)):
        raise NotFound("This answer's evaluator has been deleted, and its question with it.")
    if not given:
        labels.withdraw_from(connection, answer, author)
        return
    entry = blank(answer.key, answer.run_id, answer.thread_id, answer.project_id)
    entry = prompts.of_question(answer.key, question).answered(entry, given)
    labels.give(connection, entry, author, revision=answer.revision)
