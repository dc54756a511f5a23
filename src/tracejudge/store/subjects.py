"""Loading everything that a state template may read about a run or a thread."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.runs import Run
from tracejudge.domain.state import StateTemplate, Subject
from tracejudge.store import bulk, examples, threads
from tracejudge.store import runs as run_store
from tracejudge.store.schema import runs


class Loaded(NamedTuple):
    subject: Subject
    all_turns: list[Run]
    """A thread's root runs, the unfinished too."""
    last_arrival: Micros | None
    """When the trace's latest run came, if the state depends on the rest of the trace."""


def load(
    connection: Connection,
    template: StateTemplate,
    project_pk: int,
    ids: Collection[str],
    *,
    of_threads: bool,
) -> dict[str, Loaded]:
    """By run or thread id. One that is gone, or has not finished, is left out."""
    turns: dict[str, list[Run]] = {}
    if of_threads:
        turns = threads.turns_of(connection, project_pk, ids)
        finished = {id: [turn for turn in turns[id] if turn.finished_at] for id in turns}
        main = {id: finished[id][-1] for id in turns if finished[id]}
    else:
        finished = {}
        main = {run.id: run for run in run_store.load(connection, runs.c.id.in_(ids))}

    needy = {
        id: [part for part in finished.get(id, [run]) if template.needs_descendants_of(part)]
        for id, run in main.items()
    }
    traces: defaultdict[str, list[Run]] = defaultdict(list)
    for trace_ids in bulk.chunks({run.trace_id for parts in needy.values() for run in parts}):
        for run in run_store.load(connection, runs.c.trace_id.in_(trace_ids)):
            traces[run.trace_id].append(run)
    given = examples.answered_by(connection, main.values()) if template.needs_reference else {}

    loaded = {}
    for id, run in main.items():
        below = [child for part in needy[id] for child in _descendants(part, traces[part.trace_id])]
        reference = given[run.id].outputs if run.id in given else None
        subject = Subject(run, below, finished.get(id, ()), reference)
        arrivals = (member.received_at for part in needy[id] for member in traces[part.trace_id])
        loaded[id] = Loaded(subject, turns.get(id, []), max(arrivals, default=None))
    return loaded


def _descendants(top: Run, trace: list[Run]) -> list[Run]:
    if top.parent_id is None:
        # The root answers for the whole trace, even where a link in between never came.
        return [run for run in trace if run.id != top.id]
    children = defaultdict(list)
    for run in trace:
        children[run.parent_id].append(run.id)
    below = children.pop(top.id, [])
    for id in below:
        below.extend(children.pop(id, ()))
    wanted = set(below) - {top.id}
    return [run for run in trace if run.id in wanted]
