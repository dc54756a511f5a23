"""Filling a review queue with a random sample of a rule's runs, and those that would teach most."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid
from tracejudge.domain.labels import Label, Origin
from tracejudge.domain.review import NewItem, Queue, QueueDefinition
from tracejudge.domain.rules import Rule
from tracejudge.learning.choosing import worth_labelling
from tracejudge.learning.examples import Example, groups_of
from tracejudge.rules.places import Place
from tracejudge.rules.reports.cards import keys_of
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import rules
from tracejudge.store.learning import labelled
from tracejudge.store.review import labels, review_items, review_queues
from tracejudge.store.tracing import feedback, runs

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


def rules_of(connection: Connection, queue: Queue) -> list[Rule]:
    """Those that fill `queue`. Evaluators with the same name share one."""
    return [rule for rule in rules.search(connection) if queue_name(rule) == queue.name]


async def label_more(
    workspace: Workspace, rule: Rule, count: int = USUAL_COUNT, keys: Collection[str] = ()
) -> Filled:
    draw = await workspace.database.read(_draw, rule, count, keys_of(rule.evaluator, keys))
    return await workspace.database.write(_fill, rule, draw)


def _draw(connection: Connection, rule: Rule, count: int, keys: Sequence[str]) -> _Draw:
    project_pks = Place.of(rule).project_pks(connection)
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
    rows = {example.id: example for examples in fresh.values() for example in examples}
    drawn = _widened(connection, rule, picks.random, rows, count)
    informative = [id for id in picks.informative if id not in drawn][: count - len(drawn)]
    origins: dict[str, Origin] = dict.fromkeys(drawn, "random")
    origins |= dict.fromkeys(informative, "informative")
    new = [pool[id]._replace(origin=origin) for id, origin in origins.items()]
    random.shuffle(new)  # so that stopping halfway still gives some of each
    # Earlier rounds took the hard runs out. Giving those the same chance keeps the sample fair.
    chance = len(drawn) / (len(pool) - len(known))
    redrawn = {id for id in known if random.random() < chance}
    return _Draw(
        new,
        [pool[id]._replace(origin="random") for id in redrawn & queued],
        [each for each in given if each.subject in redrawn and each.origin in labelled.PICKED],
    )


def _widened(
    connection: Connection, rule: Rule, drawn: list[str], rows: Mapping[str, Example], count: int
) -> list[str]:
    """A random sample that is worth its size: a thread, or a state, counts only once in a rate."""
    if len(rows) <= count:
        return list(rows)  # nothing is left out, so nothing is skewed
    ids = drawn + random.sample(list(rows.keys() - set(drawn)), count - len(drawn))
    query = runs.RunQuery(ids=ids)
    found = [] if rule.policy.threads else runs.search(connection, query, None, with_payload=False)
    threads = {run.id: run.thread_id or run.trace_id for run in found}
    groups = groups_of([replace(rows[id], thread=threads.get(id)) for id in ids])
    sizes = range(len(drawn), count)
    return ids[: next((size for size in sizes if len(set(groups[:size])) >= len(drawn)), count)]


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
