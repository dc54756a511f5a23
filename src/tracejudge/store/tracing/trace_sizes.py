"""The limit on the runs in one trace, which is read and judged as a whole."""

from collections import Counter
from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.batches import Rejection
from tracejudge.domain.runs import RunWrite
from tracejudge.store.lists import is_among
from tracejudge.store.schema import runs

MAX_RUNS = 25_000
ROOM_FOR_ROOTS = 100
"""OpenTelemetry sends the root last, and a full trace is of little use without it."""

_SIZES = (
    sa.select(runs.c.trace_id, sa.func.count())
    .where(is_among(runs.c.trace_id, "trace_ids"))
    .group_by(runs.c.trace_id)
)


def excess(
    connection: Connection, new: Sequence[RunWrite], derived_traces: Mapping[str, str]
) -> dict[str, Rejection]:
    """Those of the new runs that their traces have no room for, by id."""
    if not new:
        return {}
    traces = [write.trace_id or derived_traces[write.id] for write in new]
    sizes = Counter(dict(connection.execute(_SIZES, {"trace_ids": set(traces)}).all()))
    if max(sizes.values(), default=0) + len(new) <= MAX_RUNS:
        return {}
    refused = {}
    for write, trace_id in zip(new, traces, strict=True):
        is_root = write.posted and (write.parent_id is None or write.parent_is_remote)
        if sizes[trace_id] < MAX_RUNS + (ROOM_FOR_ROOTS if is_root else 0):
            sizes[trace_id] += 1
        else:
            reason = f"The trace {trace_id} is full: a trace can have {MAX_RUNS:,} runs at most."
            refused[write.id] = Rejection(f"run {write.id}", reason)
    return refused
