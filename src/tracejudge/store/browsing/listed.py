"""What is shown or exported of each run or thread in a listing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import Run
from tracejudge.store.browsing.listing import Listing
from tracejudge.store.schema import run_payloads, runs
from tracejudge.store.tracing import feedback, threads
from tracejudge.store.tracing import runs as run_store

BATCH_CHARACTERS = 2_000_000


class Item(NamedTuple):
    runs: list[Run]
    """The run, or a thread's turns."""
    feedback: list[Feedback]
    """Oldest first, without what is superseded."""


def load(
    connection: Connection, listing: Listing, pks: Sequence[int], *, with_payload: bool
) -> dict[int, Item]:
    """In the order of `pks`. One that has been deleted meanwhile is left out."""
    of_threads, project = listing.of_threads, listing.project
    chosen = runs.c.pk.in_(pks)
    if not (
        found := run_store.load(connection, chosen, with_payload=with_payload and not of_threads)
    ):
        return {}
    subjects = {run.pk: (run.thread_id or "") if of_threads else run.id for run in found}
    ids = list(subjects.values())
    if of_threads:
        members = threads.turns_of(connection, project.pk, ids, with_payload=with_payload)
        entries = feedback.search(connection, thread_ids=ids, project_ids=[project.id])
    else:
        members = {run.id: [run] for run in found}
        entries = feedback.search(connection, run_ids=ids)
    about = defaultdict(list)
    for entry in entries:
        about[entry.thread_id if of_threads else entry.run_id].append(entry)
    return {
        pk: Item(members[id], about[id]) for pk in pks if (id := subjects.get(pk, "")) in members
    }


def batches(connection: Connection, listing: Listing, pks: Sequence[int]) -> list[list[int]]:
    """`pks` in order, in groups whose payloads are small enough to load together."""
    texts = run_payloads.c["inputs", "outputs", "error", "metadata", "extra", "events"]
    size = sum((sa.func.coalesce(sa.func.length(text), 0) for text in texts), sa.literal(0))
    listed = threads.last.c
    query = sa.select(listed.pk, sa.func.sum(size)).where(listed.pk.in_(pks)).group_by(listed.pk)
    if listing.of_threads:
        turns = (runs.c.project_pk == listed.project_pk, runs.c.thread_id == listed.thread_id)
        query = query.where(*turns, runs.c.is_root, run_payloads.c.run_pk == runs.c.pk)
    else:
        query = query.where(run_payloads.c.run_pk == listed.pk)
    sizes = dict(connection.execute(query).all())
    groups: list[list[int]] = []
    room = 0
    for pk in pks:
        if sizes.get(pk, 0) >= room:
            groups.append([])
            room = BATCH_CHARACTERS
        groups[-1].append(pk)
        room -= sizes.get(pk, 0)
    return groups
