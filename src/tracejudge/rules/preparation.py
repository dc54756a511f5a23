"""From claimed evaluations to the states that the judge will read."""

import logging

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import TooLarge
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.rules import Rule
from tracejudge.domain.state import MissingValue
from tracejudge.rules import readiness
from tracejudge.rules.outcomes import Claim
from tracejudge.store.judging.results import Result
from tracejudge.store.judging.subjects import Loaded

log = logging.getLogger(__name__)


def prepare(
    connection: Connection, rule: Rule, claimed: list[Evaluation], settle_time: clock.Micros
) -> list[Claim | Result]:
    """A claim with its state, or the result of one that goes no further for now."""
    prepared: list[Claim | Result] = []
    sound = []
    for evaluation in claimed:
        claim = Claim(rule, evaluation)
        if evaluation.crashes >= readiness.MAX_CRASHES:
            reason = f"Set aside: a worker died {evaluation.crashes} times while judging it."
            prepared.append(claim.ended("failed", "crash", reason))
        elif rule.is_over_limit:
            prepared.append(claim.ended("skipped", "spend_limit", rule.limit_reason))
        else:
            sound.append(evaluation)

    template = rule.evaluator.definition.state
    for evaluation, state in readiness.check(connection, rule, template, sound, settle_time):
        claim = Claim(rule, evaluation)
        if isinstance(state, readiness.Wait):
            prepared.append(claim.put_back(state.cause, None, state.until))
        else:
            prepared.append(_render(claim, state) if state else claim.dropped())
    return prepared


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
