"""Making what an automation will add or send, on a reader; then doing so, in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sqlalchemy import Connection

from tracejudge.datasets import collecting
from tracejudge.datasets.uploads import ExampleFields
from tracejudge.domain import clock
from tracejudge.domain.automations import Outcome, Step, read_outcomes, write_outcomes
from tracejudge.domain.deliveries import Message
from tracejudge.domain.evaluations import Evaluation, Status
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.links import Links
from tracejudge.domain.review import NewItem
from tracejudge.domain.rules import Automation
from tracejudge.domain.runs import Run
from tracejudge.domain.state import StateTemplate, Subject
from tracejudge.rules import readiness
from tracejudge.rules.automations import payloads, targets
from tracejudge.rules.readiness import Wait
from tracejudge.store import bulk, leases
from tracejudge.store.deliveries import deliveries
from tracejudge.store.judging import automation_log, queue, results, rules
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.leases import Priority
from tracejudge.store.review import review_items
from tracejudge.store.schema import evaluations
from tracejudge.store.tracing import feedback

Columns: TypeAlias = dict[str, Any]

_THREADS_AT_ONCE = 10
"""The ids of all their turns go into one query."""
_READS_ONLY_THE_RUN = StateTemplate(prompt=[("human", "{{name}}")])


@dataclass(slots=True)
class Job:
    entry: Evaluation
    subject: Subject
    example: ExampleFields | None = None
    payload: JsonObject = field(default_factory=dict)

    @property
    def runs(self) -> Sequence[Run]:
        return self.subject.turns or [self.subject.run]


@dataclass(slots=True)
class Plan:
    automation: Automation
    claimed: Sequence[Evaluation]
    """Those that get neither a job nor columns are dropped."""
    jobs: list[Job] = field(default_factory=list)
    columns: dict[int, Columns] = field(default_factory=dict)
    """By pk, for entries that wait or end without being acted on."""


def ended(status: Status, cause: str | None = None, reason: str | None = None) -> Columns:
    finished = {"due_at": None, "finished_at": clock.now()}
    return {"status": status, "cause": cause, "reason": reason, **finished}


def prepare(
    connection: Connection,
    links: Links,
    automation: Automation,
    claimed: Sequence[Evaluation],
    settle_time: clock.Micros,
) -> Plan:
    plan, actions = Plan(automation, claimed), automation.actions
    acted_on: dict[str, int] = {}
    if acts_on_threads := automation.policy.threads:
        thread_ids = {entry.subject for entry in claimed}
        acted_on = automation_log.latest_revisions(connection, automation.pk, thread_ids)
    sound = []
    for entry in claimed:
        if entry.crashes >= readiness.MAX_CRASHES:
            reason = f"Set aside: a worker died {entry.crashes} times while acting on it."
            plan.columns[entry.pk] = ended("failed", "crash", reason)
        elif entry.revision < acted_on.get(entry.subject, 0):
            reason = "The automation has acted on this thread when it had more turns."
            plan.columns[entry.pk] = ended("done", None, reason)
        else:
            sound.append(entry)
    checked = readiness.check(connection, automation, _READS_ONLY_THE_RUN, sound, settle_time)
    for entry, state in checked:
        if isinstance(state, Wait):
            plan.columns[entry.pk] = {"cause": state.cause, "reason": None, "due_at": state.until}
        elif state:
            plan.jobs.append(Job(entry, state.subject))

    if plan.jobs and actions.dataset_id:
        made = _examples(connection, automation, actions.dataset_id, plan.jobs)
        for job, example in zip(plan.jobs, made, strict=True):
            job.example = example
    if actions.destination_ids:
        for jobs in bulk.chunks(plan.jobs, _THREADS_AT_ONCE if acts_on_threads else bulk.CHUNK):
            bodies = payloads.build(
                connection, links, automation, [(j.entry, j.runs) for j in jobs]
            )
            for job, payload in zip(jobs, bodies, strict=True):
                job.payload = payload
    return plan


def _examples(
    connection: Connection, automation: Automation, dataset_id: str, jobs: list[Job]
) -> list[ExampleFields]:
    subjects, corrected = [job.subject for job in jobs], automation.actions.prefer_correction
    if automation.policy.threads:
        return [collecting.of_thread(dataset_id, subject) for subject in subjects]
    return collecting.of_runs(connection, dataset_id, subjects, prefer_correction=corrected)


def carry_out(connection: Connection, plan: Plan) -> None:
    """Only work whose lease still holds is done, so it is done once whoever else has tried."""
    automation = plan.automation
    edited_at = queue.last_edits(connection, {automation.pk}).get(automation.pk)
    held = leases.still_held(connection, evaluations, list(map(leases.lease_of, plan.claimed)))
    jobs = [job for job in plan.jobs if leases.lease_of(job.entry) in held]
    # After an edit or a deletion, what was prepared may hold what is no longer to be sent.
    run_pks = {run.pk for job in jobs for run in job.runs}
    if edited_at != automation.updated_at or results.deleted_runs(connection, run_pks):
        leases.give_back(connection, evaluations, held)
        queue.announce_work(connection)
        return
    columns = plan.columns | _act(connection, automation, jobs)
    leases.settle(connection, evaluations, {pk: columns[pk] for pk, _ in held if pk in columns})
    queue.drop(connection, {pk for pk, _ in held} - columns.keys())


def _act(connection: Connection, automation: Automation, jobs: list[Job]) -> dict[int, Columns]:
    """A retry repeats no step that has succeeded."""
    outcomes = {
        job.entry.pk: {done.step: done for done in read_outcomes(job.entry.state) if done.succeeded}
        for job in jobs
    }
    for step in automation.actions.steps:
        if due := [job for job in jobs if step not in outcomes[job.entry.pk]]:
            for job, outcome in zip(due, _take(connection, automation, step, due), strict=True):
                outcomes[job.entry.pk][step] = outcome
    return {pk: _summary(list(by_step.values())) for pk, by_step in outcomes.items()}


def _summary(outcomes: list[Outcome]) -> Columns:
    state = {"state": write_outcomes(outcomes)}
    if not (failures := [outcome.message for outcome in outcomes if not outcome.succeeded]):
        return ended("done") | state
    status: Status = "failed" if len(failures) == len(outcomes) else "partial"
    return ended(status, "missing_target", "\n".join(failures)) | state


def _take(
    connection: Connection, automation: Automation, step: Step, jobs: list[Job]
) -> list[Outcome]:
    if (name := targets.name_of(connection, step)) is None:
        return [Outcome(step, False, targets.why_missing(step))] * len(jobs)
    made: Sequence[str | None] = [None] * len(jobs)
    match step.kind:
        case "queue":
            items = [_review_item(automation, job.entry) for job in jobs]
            review_items.add(connection, step.target_id, items)
            message = f"Added to the review queue '{name}'."
        case "dataset":
            examples = [job.example for job in jobs if job.example]
            collecting.add(connection, step.target_id, examples)
            made, message = [each.id for each in examples], f"Added to the dataset '{name}'."
        case "webhook":
            messages = [_message(automation, step.target_id, job) for job in jobs]
            deliveries.enqueue(connection, messages)
            made = [deliveries.id_of(step.target_id, each.key) for each in messages]
            message = f"Stored for delivery to '{name}'."
        case "evaluator":
            _pass_on(connection, automation, [job.entry for job in jobs])
            message = f"Queued for the evaluator '{name}'."
        case "retention":
            feedback.extend_retention(connection, (r.trace_id for job in jobs for r in job.runs))
            message = "Moved to extended retention."
    return [Outcome(step, True, message, id) for id in made]


def _review_item(automation: Automation, entry: Evaluation) -> NewItem:
    subject = entry.project_pk, entry.subject, entry.is_thread
    # Labels on a plain sample say how often a judge is right. Those on picked runs do not.
    is_sample = automation.policy.is_plain_sample and not entry.fresh
    return NewItem(*subject, origin="random" if is_sample else "automation", rule_id=automation.id)


def _message(automation: Automation, destination_id: str, job: Job) -> Message:
    return Message(
        key=f"{automation.id}/{job.entry.revision}/{job.entry.subject}",
        destination_id=destination_id,
        source_id=automation.id,
        title=automation.name,
        payload=job.payload,
        project_pk=job.entry.project_pk,
        trace_ids={run.trace_id for run in job.runs},
    )


def _pass_on(connection: Connection, automation: Automation, entries: list[Evaluation]) -> None:
    """A backfill's work stays the backfill's: behind live work, and cancelled with it."""
    companion, now = rules.companion_of(connection, automation), clock.now()
    assert companion, "saving an automation that runs an evaluator makes one"
    for priority, backfill_pk in {(entry.priority, entry.backfill_pk) for entry in entries}:
        alike = [
            queue.Entry(companion, Candidate.of(e), now)
            for e in entries
            if (e.priority, e.backfill_pk) == (priority, backfill_pk)
        ]
        is_later = backfill_pk or priority == Priority.BACKFILL
        rank = Priority.BACKFILL if is_later else Priority.LIVE
        queue.enqueue(connection, alike, priority=rank, backfill_pk=backfill_pk)
