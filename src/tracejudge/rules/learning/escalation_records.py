"""What is stored for escalation, in the transaction that records the results."""

from collections import defaultdict

from sqlalchemy import Connection

from tracejudge.domain.review import NewItem
from tracejudge.store.judging.results import Result
from tracejudge.store.learning import escalations
from tracejudge.store.review import review_items


def keep_first_verdicts(connection: Connection, kept: list[Result]) -> None:
    escalations.hold(connection, {r.evaluation.pk: r.held_back for r in kept if r.held_back})
    ended = [
        result.evaluation.pk
        for result in kept
        if result.rule.evaluator.definition.second_judge and "status" in (result.columns or ())
    ]
    escalations.forget(connection, ended)


def send_to_review(connection: Connection, kept: list[Result]) -> None:
    by_queue = defaultdict(list)
    for result in kept:
        if result.review_queue_id:
            rule, judged = result.rule, result.evaluation
            about = judged.project_pk, judged.subject, judged.is_thread
            item = NewItem(*about, rule.evaluator.pk, "escalation", rule.id)
            by_queue[result.review_queue_id].append(item)
    for queue_id, items in sorted(by_queue.items()):
        review_items.add(connection, queue_id, items)
