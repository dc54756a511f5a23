"""Filling a review queue with a random sample of a rule's runs, and those that would teach most."""

import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid
from tracejudge.domain.labels import Label, Origin
from tracejudge.domain.review import NewItem, Queue, QueueDefinition
from tracejudge.domain.rules import Rule
from tracejudge.learning.choosing import worth_labelling
from tracejudge.learning.examples import Example
from tracejudge.rules.editing import Place
from tracejudge.rules.reports.cards import keys_of
from tracejudge.rules.workspace import Workspace
from tracejudge.store import feedback, labelled, labels, review_items, review_queues

USUAL_COUNT = 50
MAX_COUNT = 500
POOL = 2000
"""They are drawn from this many of the latest."""


class Filled(NamedTuple):
    queue: Queue
    random: int
    informative: int


class _Draw(NamedTuple):
    new: list[NewItem]
    waiting: list[NewItem]
    labels: list[Label]
    """With `waiting`: picked earlier for being informative, and now drawn by chance as well."""


def queue_name(rule: Rule) -> str:
    return f"Labels for {rule.evaluator.name[:100]}"


async def label_more(
    workspace: Workspace, rule: Rule, count: int = USUAL_COUNT, keys: Collection[str] = ()
) -> Filled:
    draw = await workspace.database.read(_draw, rule, count, keys_of(rule.evaluator, keys))
    return await workspace.database.write(_fill, rule, draw)


def _draw(connection: Connection, rule: Rule, count: int, keys: Sequence[str]) -> _Draw:
    project_pks = Place(rule.project_id, rule.dataset_id).project_pks(connection)
    given = labels.standing(connection, project_pks, keys)
    queue = review_queues.named(connection, queue_name(rule))
    queued = review_items.waiting_subjects(connection, queue.pk) if queue else set()
    taken = queued | {label.subject for label in given}

    pool: dict[str, NewItem] = {}
    fresh: dict[str, list[Example]] = {key: [] for key in keys}
    known = {}
    for about, key, state, answer in labelled.recently_judged(connection, rule, keys, POOL):
        if state is not None:
            pool[about.id] = NewItem(about.project_pk, about.id, about.is_thread, rule.evaluator.pk)
            example = Example(about.id, state, judged=answer.probabilities if answer else None)
            if about.id in taken:
                known[about.id] = example
            else:
                fresh[key].append(example)
    if len(pool) == len(known):
        noun = "threads" if rule.policy.threads else "runs"
        raise Invalid(
            f"All of the latest judged {noun} have a label, or are in the queue already."
            if pool
            else f"No {noun} have been judged yet. Apply the evaluator to past {noun} first."
        )

    picks = worth_labelling(list(fresh.values()), list(known.values()), count)
    origins: dict[str, Origin] = dict.fromkeys(picks.random, "random")
    origins |= dict.fromkeys(picks.informative, "informative")
    new = [pool[id]._replace(origin=origin) for id, origin in origins.items()]
    random.shuffle(new)  # so that stopping halfway still gives some of each
    # Earlier rounds took the hard runs out. Giving those the same chance keeps the sample fair.
    chance = len(picks.random) / (len(pool) - len(known))
    redrawn = {id for id in known if random.random() < chance}
    return _Draw(
        new,
        [pool[id]._replace(origin="random") for id in redrawn & queued],
        [each for each in given if each.subject in redrawn and each.origin in labelled.PICKED],
    )


def _fill(connection: Connection, rule: Rule, draw: _Draw) -> Filled:
    about = "A random sample, and the runs that would teach the evaluator most."
    definition = QueueDefinition.model_validate({"name": queue_name(rule), "description": about})
    queue = review_queues.ensure(connection, definition)
    added = review_items.add(connection, queue.id, draw.new, extend_retention=True)
    review_items.add(connection, queue.id, draw.waiting)
    for label in draw.labels:
        for entry in feedback.search(connection, ids=[label.id], include_superseded=True):
            labels.give(connection, entry, label.author, "random", revision=label.revision or None)
    drawn = sum(item.origin == "random" for item in added)
    return Filled(queue, drawn, len(added) - drawn)
