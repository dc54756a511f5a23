"""What the server has, read once for a plan or an export."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import Rule
from tracejudge.rules.editing import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store import backfills, datasets, evaluators, projects, rules
from tracejudge.store.backfills import Backfill


class NamedPlace(NamedTuple):
    """A project or a dataset, as a file refers to it."""

    kind: Literal["project", "dataset"]
    name: str


@dataclass(frozen=True)
class Inventory:
    evaluators: list[Evaluator]
    """Oldest first, as are the rules."""
    definitions: dict[str, Definition]
    """By evaluator id, with their headers."""
    rules: list[Rule]
    backfills: dict[int, list[Backfill]]
    """By rule pk."""
    places: dict[NamedPlace, Place]
    dataset_names: dict[str, str]

    def place_of(self, rule: Rule) -> NamedPlace:
        if rule.dataset_id:
            return NamedPlace("dataset", self.dataset_names.get(rule.dataset_id, rule.dataset_id))
        return NamedPlace("project", rule.project_name or "")


def take(connection: Connection, workspace: Workspace) -> Inventory:
    # Rules come first, so that each one's evaluator is there even if it has just been made.
    all_rules = rules.search(connection)
    all_evaluators = evaluators.all_current(connection)
    by_rule = defaultdict(list)
    for backfill in backfills.of_rules(connection, [rule.pk for rule in all_rules]):
        by_rule[backfill.rule_pk].append(backfill)
    dataset_names = {dataset.id: dataset.name for dataset in datasets.search(connection)}
    places = {NamedPlace("project", p.name): Place(p.id) for p in projects.search(connection)}
    places |= {NamedPlace("dataset", name): Place(None, id) for id, name in dataset_names.items()}
    definitions = {each.id: workspace.definition_of(each) for each in all_evaluators}
    return Inventory(all_evaluators, definitions, all_rules, by_rule, places, dataset_names)


def create_place(connection: Connection, place: NamedPlace) -> Place:
    if place.kind == "project":
        return Place(project_id=projects.create(connection, place.name).id)
    return Place(dataset_id=datasets.create(connection, place.name).id)
