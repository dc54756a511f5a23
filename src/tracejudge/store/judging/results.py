"""Recording how evaluations ended, with their feedback, in one transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.evaluations import Evaluation, original_of
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import dumps
from tracejudge.domain.learning import Audited, Tally
from tracejudge.domain.rules import Rule, week_start
from tracejudge.domain.runs import Run
from tracejudge.store import bulk, leases
from tracejudge.store.connections import written_answers
from tracejudge.store.judging import evaluators, queue
from tracejudge.store.lists import is_among
from tracejudge.store.metadata import storable
from tracejudge.store.schema import evaluations, feedback, runs, weekly_spend
from tracejudge.store.tracing import changes, threads
from tracejudge.store.tracing import feedback as feedback_store


class Spend(NamedTuple):
    evaluations: int
    input_tokens: int
    cost_usd: float


@dataclass(slots=True)
class Result:
    rule: Rule
    evaluation: Evaluation
    columns: dict[str, Any] | None
    """The evaluation's new values. None removes it: its subject is gone or has moved on."""
    runs: Sequence[Run] = ()
    """What was judged: the run, or a thread's turns. The feedback sits on the last."""
    answers: list[Feedback] = field(default_factory=list)
    spend: Spend | None = None
    tally: Tally | None = None
    audits: Sequence[Audited] = ()
    held_back: str | None = None
    """The first judge's verdict, to keep until the second has answered."""
    review_queue_id: str | None = None


def record(connection: Connection, results: Sequence[Result]) -> list[Result]:
    """Returns those that left any trace: their lease still holds, and their runs still exist."""
    claims = [leases.lease_of(result.evaluation) for result in results]
    held = leases.still_held(connection, evaluations, claims)
    results = [result for result in results if leases.lease_of(result.evaluation) in held]
    gone = deleted_runs(connection, {run.pk for result in results for run in result.runs})
    kept = [r for r in results if r.columns and not any(run.pk in gone for run in r.runs)]

    _end_outdated_waits(connection, kept)
    leases.settle(connection, evaluations, {r.evaluation.pk: r.columns or {} for r in kept})
    if removed := {lease.pk for lease in held} - {result.evaluation.pk for result in kept}:
        connection.execute(evaluations.delete().where(evaluations.c.pk.in_(removed)))
    if answered := [result for result in kept if result.answers]:
        _add_answers(connection, answered)
    add_spend(connection, _spend_of(kept))  # last, since every worker needs the same few rows
    return kept


_FIND_RUNS = sa.select(runs.c.pk).where(is_among(runs.c.pk, "pks"))
_LOCK_RUNS = _FIND_RUNS.order_by(runs.c.id).with_for_update(read=True)


def deleted_runs(connection: Connection, run_pks: set[int]) -> set[int]:
    """The others cannot be deleted until the transaction ends."""
    gone: set[int] = set()
    # On PostgreSQL, a run that ingest was rewriting escapes the lock, but is still there.
    while unlocked := run_pks - set(connection.scalars(_LOCK_RUNS, {"pks": run_pks})):
        run_pks = set(connection.scalars(_FIND_RUNS, {"pks": unlocked}))
        gone |= unlocked - run_pks
    return gone


def _end_outdated_waits(connection: Connection, results: list[Result]) -> None:
    """An edit or a new turn ends the waits in the queue, but passes over work that is held."""
    waiting = [(r, r.columns) for r in results if r.columns and r.columns["cause"] == "idle"]
    if not waiting:
        return
    edited_at = queue.last_edits(connection, {result.rule.pk for result, _ in waiting})
    held = [(result.evaluation.project_pk, result.evaluation.subject) for result, _ in waiting]
    revisions = threads.revisions(connection, held)
    for (result, columns), thread in zip(waiting, held, strict=True):
        was_edited = edited_at.get(result.rule.pk) != result.rule.updated_at
        if was_edited or revisions.get(thread, 0) > result.evaluation.revision:
            columns["due_at"] = clock.now()


_FEEDBACK_COLUMNS = (
    "id", "key", "kind", "score", "value", "value_is_json", "source", "run_id", "thread_id",
    "trace_id", "project_pk", "subject_start", "evaluation_pk", "evaluator_pk", "version_pk",
    "revision", "superseded", "created_at", "modified_at",
)  # fmt: skip


def _add_answers(connection: Connection, results: list[Result]) -> None:
    rows = [
        (
            answer.id, answer.key, answer.kind, answer.score,
            answer.value and storable(answer.value), False, dumps(answer.source), answer.run_id,
            answer.thread_id, result.runs[-1].trace_id, result.evaluation.project_pk,
            result.runs[-1].start_time, result.evaluation.pk, result.rule.evaluator.pk,
            result.evaluation.version_pk, result.evaluation.revision, False,
            answer.created_at, answer.modified_at,
        )
        for result in results
        for answer in result.answers
    ]  # fmt: skip
    _replace_repeats(connection, [a for r in results if _may_repeat(r) for a in r.answers])
    bulk.insert_rows(connection, feedback, _FEEDBACK_COLUMNS, rows, skip_existing=True)
    _supersede(connection, [result.evaluation for result in results])
    written_answers.note(
        connection, ((r.evaluation.project_pk, a.id) for r in results for a in r.answers)
    )
    evaluators.note_models(
        connection,
        {
            (result.evaluation.version_pk, original["model"])
            for result in results
            for answer in result.answers
            if answer.source and (original := original_of(answer.source["metadata"]))
        },
    )
    feedback_store.extend_retention(
        connection,
        (run.trace_id for r in results if r.rule.policy.extend_retention for run in r.runs),
    )
    touched = [(result.evaluation.project_pk, result.runs[-1].trace_id) for result in results]
    changes.append(connection, touched, is_feedback=True)


def _may_repeat(result: Result) -> bool:
    """Besides a retry's, answers are replaced that stood in while a second judge was away."""
    return result.evaluation.fresh or result.rule.evaluator.definition.second_judge is not None


def _replace_repeats(connection: Connection, answers: list[Feedback]) -> None:
    """A retry has the ids of the first try. Whatever people have added to those entries stays."""
    if answers:
        connection.execute(
            feedback.update().where(feedback.c.id == sa.bindparam("repeated")),
            [
                {"repeated": answer.id, "score": answer.score, "value": answer.value}
                | {"source": dumps(answer.source), "modified_at": answer.modified_at}
                for answer in answers
            ],
        )


def _superseding(subject: Sequence[str], *where: sa.ColumnElement[bool]) -> sa.Update:
    """By ranking, since comparing each pair is slow where many evaluators judge one run."""
    place = sa.func.rank().over(
        partition_by=feedback.c[*subject, "evaluator_pk"],
        order_by=[part.desc() for part in feedback.c["revision", "version_pk", "evaluation_pk"]],
    )
    answers = sa.select(feedback.c.pk, place.label("place"))
    ranked = answers.where(feedback.c.evaluator_pk.is_not(None), *where).subquery()
    is_outranked = feedback.c.pk.in_(sa.select(ranked.c.pk).where(ranked.c.place > 1))
    return feedback.update().where(~feedback.c.superseded, is_outranked).values(superseded=True)


_SUPERSEDE_ON_RUNS = _superseding(
    ["run_id"], feedback.c.revision == 0, is_among(feedback.c.run_id, "run_ids")
)


def _supersede(connection: Connection, judged: list[Evaluation]) -> None:
    """Of one evaluator's verdicts on one subject, only the latest counts."""
    if run_ids := {item.subject for item in judged if not item.is_thread}:
        connection.execute(_SUPERSEDE_ON_RUNS, {"run_ids": run_ids})
    if on_threads := [item for item in judged if item.is_thread]:
        connection.execute(
            _superseding(
                ["project_pk", "thread_id"],
                feedback.c.project_pk.in_({item.project_pk for item in on_threads}),
                feedback.c.thread_id.in_({item.subject for item in on_threads}),
            )
        )


def _spend_of(results: list[Result]) -> dict[int, Spend]:
    by_rule = defaultdict(list)
    for result in results:
        if result.spend:
            by_rule[result.rule.pk].append(result.spend)
    return {pk: Spend(*map(sum, zip(*spent, strict=True))) for pk, spent in by_rule.items()}


def add_spend(connection: Connection, by_rule: Mapping[int, tuple[int, int, float]]) -> None:
    """Count a `Spend` towards each rule's week."""
    if not by_rule:
        return
    week = week_start(clock.now())
    insert = bulk.upsert(connection, weekly_spend)
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=["rule_pk", "week_start"],
            set_={name: weekly_spend.c[name] + insert.excluded[name] for name in Spend._fields},
        ),
        [
            {"rule_pk": rule_pk, "week_start": week} | Spend(*spend)._asdict()
            for rule_pk, spend in sorted(by_rule.items())
        ],
    )
