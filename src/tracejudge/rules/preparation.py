"""From claimed evaluations to the states that the judge will read."""

import logging
from collections import defaultdict

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import TooLarge
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Rule
from tracejudge.domain.state import MissingValue
from tracejudge.rules.outcomes import Claim
from tracejudge.store import projects, selection, subjects, threads, trees
from tracejudge.store.leases import Priority
from tracejudge.store.results import Result
from tracejudge.store.subjects import Loaded

log = logging.getLogger(__name__)

MAX_CRASHES = 5


def prepare(
    connection: Connection, rule: Rule, claimed: list[Evaluation], settle_time: clock.Micros
) -> list[Claim | Result]:
    """A claim with its state, or the result of one that goes no further for now."""
    prepared: list[Claim | Result] = []
    by_project = defaultdict(list)
    for evaluation in claimed:
        claim = Claim(rule, evaluation)
        if evaluation.crashes >= MAX_CRASHES:
            reason = f"Set aside: a worker died {evaluation.crashes} times while judging it."
            prepared.append(claim.ended("failed", "crash", reason))
        elif rule.is_over_limit:
            prepared.append(claim.ended("skipped", "spend_limit", rule.limit_reason))
        else:
            by_project[evaluation.project_pk].append(claim)

    template, of_threads = rule.evaluator.definition.state, rule.policy.threads
    known = projects.by_pk(connection, set(by_project)) if of_threads else {}
    for project_pk, claims in by_project.items():
        ids = _still_selected(connection, rule, project_pk, [c.evaluation for c in claims])
        found = subjects.load(connection, template, project_pk, ids, of_threads=of_threads)
        arrivals = {}
        if rule.policy.uses_totals:
            arrivals = trees.last_arrivals(connection, [c.evaluation.trace_id for c in claims])
        for claim in claims:
            if not (loaded := found.get(claim.evaluation.subject)):
                prepared.append(claim.dropped())
                continue
            waiting = _wait_for_idle(claim, loaded, known[project_pk]) if of_threads else None
            arrival = arrivals.get(claim.evaluation.trace_id, loaded.last_arrival)
            waiting = waiting or _wait_to_settle(claim, arrival, settle_time)
            prepared.append(waiting or _render(claim, loaded))
    return prepared


def _still_selected(
    connection: Connection, rule: Rule, project_pk: int, claimed: list[Evaluation]
) -> set[str]:
    """Narrowing a rule also narrows its queue, but for what a user has asked for by name."""
    doubtful = [
        item
        for item in claimed
        if (item.queued_at < rule.updated_at or rule.policy.uses_totals)
        and not (item.fresh and item.priority == Priority.LIVE)
    ]
    kept = {item.subject for item in claimed}
    if doubtful:
        traces, policy = {item.trace_id for item in doubtful}, (rule.policy, bool(rule.dataset_id))
        (selected,) = selection.in_traces(connection, project_pk, traces, [policy])
        kept -= {item.subject for item in doubtful} - {found.subject for found, _ in selected}
    return kept


def _wait_for_idle(claim: Claim, loaded: Loaded, project: Project) -> Result | None:
    revision = max(turn.finished_at or 0 for turn in loaded.all_turns)
    if revision > claim.evaluation.revision:
        return claim.dropped()  # it was resumed, and the new revision has its own evaluation
    idle_at = threads.idle_at(loaded.all_turns, claim.rule.policy.idle_time(project))
    return claim.put_back("idle", None, idle_at) if idle_at > clock.now() else None


def _wait_to_settle(
    claim: Claim, last_arrival: clock.Micros | None, settle_time: clock.Micros
) -> Result | None:
    if last_arrival and (settled_at := last_arrival + settle_time) > clock.now():
        return claim.put_back("settling", None, settled_at)
    return None


def _render(claim: Claim, loaded: Loaded) -> Claim | Result:
    claim.runs = loaded.subject.turns or [loaded.subject.run]
    try:
        claim.state = claim.rule.evaluator.definition.state.render(loaded.subject)
    except MissingValue as error:
        return claim.ended("skipped", "missing_value", str(error))
    except TooLarge as error:
        return claim.ended("skipped", "unfit_state", str(error))
    except Exception as error:
        log.exception("Could not render the state of evaluation %s", claim.evaluation.pk)
        return claim.ended(
            "failed", "internal", f"The state could not be made: {type(error).__name__}."
        )
    return claim
