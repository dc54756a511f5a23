"""What the server has, read once for a plan or an export."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection

from tracejudge.domain.alerts import Alert
from tracejudge.domain.destinations import Destination
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.review import Queue
from tracejudge.domain.rules import AnyRule, Automation, Rule
from tracejudge.manifests.values import NamedPlace
from tracejudge.rules.places import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store.alerts import alerts
from tracejudge.store.datasets import datasets
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import backfills, evaluators, rules
from tracejudge.store.judging.backfills import Backfill
from tracejudge.store.review import review_queues
from tracejudge.store.tracing import projects


@dataclass(frozen=True)
class Inventory:
    evaluators: list[Evaluator]
    """Oldest first, as are the rules."""
    definitions: dict[str, Definition]
    """By evaluator id, with their headers."""
    rules: list[Rule]
    companions: list[Rule]
    """The rules that belong to automations, which a file does not list."""
    automations: list[Automation]
    alerts: list[Alert]
    destinations: list[Destination]
    queues: list[Queue]
    backfills: dict[int, list[Backfill]]
    """By rule pk."""
    places: dict[NamedPlace, Place]
    dataset_names: dict[str, str]

    def place_of(self, rule: AnyRule) -> NamedPlace:
        if rule.dataset_id:
            return NamedPlace("dataset", self.dataset_names.get(rule.dataset_id, rule.dataset_id))
        return NamedPlace("project", rule.project_name or "")


def take(connection: Connection, workspace: Workspace) -> Inventory:
    # What refers comes first, so that what it refers to is there even if it has just been made.
    all_alerts, automations = alerts.search(connection), rules.automations(connection)
    all_rules = rules.search(connection)
    all_evaluators = evaluators.all_current(connection)
    by_rule = defaultdict(list)
    for begun in backfills.of_rules(
        connection, [rule.pk for rule in all_rules] + [each.pk for each in automations]
    ):
        by_rule[begun.rule_pk].append(begun)
    dataset_names = {dataset.id: dataset.name for dataset in datasets.search(connection)}
    places = {NamedPlace("project", p.name): Place(p.id) for p in projects.search(connection)}
    places |= {NamedPlace("dataset", name): Place(None, id) for id, name in dataset_names.items()}
    definitions = {each.id: workspace.definition_of(each) for each in all_evaluators}
    return Inventory(
        evaluators=all_evaluators,
        definitions=definitions,
        rules=[rule for rule in all_rules if not rule.automation_id],
        companions=[rule for rule in all_rules if rule.automation_id],
        automations=automations,
        alerts=all_alerts,
        destinations=destinations.search(connection),
        queues=review_queues.every(connection),
        backfills=by_rule,
        places=places,
        dataset_names=dataset_names,
    )


def create_place(connection: Connection, place: NamedPlace) -> str:
    """Returns its id."""
    if place.kind == "project":
        return projects.create(connection, place.name).id
    return datasets.create(connection, place.name).id
