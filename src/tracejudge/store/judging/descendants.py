"""The runs below a run, with only the payloads that will be read.

An agent sends its whole history with each model call, so a long trace holds hundreds of megabytes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.runs import Run
from tracejudge.domain.state.subject import is_hollow
from tracejudge.store import bulk
from tracejudge.store.browsing import traces
from tracejudge.store.schema import runs
from tracejudge.store.tracing import runs as run_store


class Below(NamedTuple):
    runs: list[Run]
    """In start order."""
    last_arrival: Micros
    """Of any run in the trace."""


def load(
    connection: Connection, tops: Sequence[Run], read: Callable[[Sequence[Run]], Iterable[Run]]
) -> dict[int, Below]:
    """By pk. Payloads go to those that `read` picks, and to the calls that fill a hollow root."""
    members: defaultdict[str, list[Run]] = defaultdict(list)
    for trace_ids in bulk.chunks({top.trace_id for top in tops}):
        for run in run_store.load(connection, runs.c.trace_id.in_(trace_ids), with_payload=False):
            members[run.trace_id].append(run)
    under = {top.pk: _under(top, members[top.trace_id]) for top in tops}

    calls = {
        top.pk: [run.pk for run in under[top.pk] if run.run_type == "llm"]
        for top in filter(is_hollow, tops)
    }
    wanted = {run.pk for below in under.values() for run in read(below)}
    wanted.update(chain(*traces.ends_with_content(connection, calls).values()))
    whole = {
        run.pk: run
        for pks in bulk.chunks(wanted)
        for run in run_store.load(connection, runs.c.pk.in_(pks))
    }
    return {
        top.pk: Below(
            [whole.get(run.pk, run) for run in under[top.pk]],
            max(run.received_at for run in (top, *members[top.trace_id])),
        )
        for top in tops
    }


def _under(top: Run, trace: list[Run]) -> list[Run]:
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
