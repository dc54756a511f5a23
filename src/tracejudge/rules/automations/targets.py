"""What an automation's steps point at, and whether that is still there."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.automations import Kind, Step
from tracejudge.domain.destinations import Destination
from tracejudge.domain.errors import NotFound
from tracejudge.domain.rules import Automation, Rule
from tracejudge.store.datasets import datasets
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import evaluators, rules
from tracejudge.store.review import review_queues

NOUNS: dict[Kind, str] = {
    "queue": "review queue",
    "dataset": "dataset",
    "webhook": "destination",
    "evaluator": "evaluator",
    "retention": "extended retention",
}


class Targets(NamedTuple):
    names: dict[Step, str | None]
    destinations: list[Destination]
    companion: Rule | None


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


def of_each(connection: Connection, automations: Sequence[Automation]) -> list[Targets]:
    """What several of them share is looked up once."""
    named = cache(partial(name_of, connection))
    saved = {each.id: each for each in destinations.search(connection)} if automations else {}
    return [
        Targets(
            {step: named(step) for step in each.actions.steps},
            [saved[id] for id in each.actions.destination_ids if id in saved],
            rules.companion_of(connection, each) if each.actions.evaluator_id else None,
        )
        for each in automations
    ]


def why_missing(step: Step) -> str:
    return f"Its {NOUNS[step.kind]} has been deleted. Choose another, and then retry."
