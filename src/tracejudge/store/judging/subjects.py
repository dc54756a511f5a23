"""Loading everything that a state template may read about a run or a thread."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.runs import Run
from tracejudge.domain.state import StateTemplate, Subject
from tracejudge.domain.state.browsing import children_offered
from tracejudge.store.datasets import examples
from tracejudge.store.judging import descendants
from tracejudge.store.schema import runs
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing import threads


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
    to_browse: bool = False,
) -> dict[str, Loaded]:
    """By run or thread id. One that is gone, or has not finished, is left out.

    `to_browse` adds what `paths_in` offers to a person.
    """
    turns: dict[str, list[Run]] = {}
    if of_threads:
        turns = threads.turns_of(connection, project_pk, ids)
        finished = {id: [turn for turn in turns[id] if turn.finished_at] for id in turns}
        main = {id: finished[id][-1] for id in turns if finished[id]}
    else:
        finished = {}
        main = {run.id: run for run in run_store.load(connection, runs.c.id.in_(ids))}

    needy = {
        id: [p for p in finished.get(id, [run]) if to_browse or template.needs_descendants_of(p)]
        for id, run in main.items()
    }

    def read(trace: Sequence[Run]) -> list[Run]:
        return [*template.children_read(trace), *(children_offered(trace) if to_browse else ())]

    under = descendants.load(connection, [*chain(*needy.values())], read)
    needs_reference = to_browse or template.needs_reference
    given = examples.answered_by(connection, main.values()) if needs_reference else {}

    loaded = {}
    for id, run in main.items():
        traces = [under[part.pk] for part in needy[id]]
        below = [child for trace in traces for child in trace.runs]
        reference = given[run.id].outputs if run.id in given else None
        subject = Subject(run, below, finished.get(id, ()), reference)
        last_arrival = max((trace.last_arrival for trace in traces), default=None)
        loaded[id] = Loaded(subject, turns.get(id, []), last_arrival)
    return loaded
