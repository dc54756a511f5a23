"""What an automation's steps point at, and whether that is still there."""

from sqlalchemy import Connection

from tracejudge.domain.automations import Kind, Step
from tracejudge.domain.errors import NotFound
from tracejudge.domain.rules import Automation
from tracejudge.store import datasets, destinations, evaluators, review_queues

NOUNS: dict[Kind, str] = {
    "queue": "review queue",
    "dataset": "dataset",
    "webhook": "destination",
    "evaluator": "evaluator",
    "retention": "extended retention",
}


def name_of(connection: Connection, step: Step) -> str | None:
    """None if it is gone."""
    try:
        match step.kind:
            case "queue":
                return review_queues.get(connection, step.target_id).name
            case "dataset":
                return datasets.get(connection, step.target_id).name
            case "webhook":
                return destinations.get(connection, step.target_id).name
            case "evaluator":
                return evaluators.get(connection, step.target_id).name
            case "retention":
                return NOUNS["retention"]
    except NotFound:
        return None


def names(connection: Connection, automation: Automation) -> dict[Step, str | None]:
    return {step: name_of(connection, step) for step in automation.actions.steps}


def why_missing(step: Step) -> str:
    return f"Its {NOUNS[step.kind]} has been deleted. Choose another, and then retry."
