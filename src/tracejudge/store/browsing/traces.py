"""Runs as a person reads them. A root with no content has its model calls', as for a judge."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.jsontext import load_optional
from tracejudge.domain.messages import gist
from tracejudge.domain.runs import Run
from tracejudge.domain.state.subject import is_hollow
from tracejudge.store import bulk
from tracejudge.store.schema import feedback, run_payloads, runs
from tracejudge.store.tracing import runs as run_store


class Excerpt(NamedTuple):
    """The start of each of a run's texts."""

    input: str = ""
    output: str = ""
    error: str = ""
    tags: str = ""
    metadata: str = ""


def outline(connection: Connection, trace_id: str) -> list[Run]:
    """All of its runs, oldest first, without their payloads."""
    return run_store.load(connection, runs.c.trace_id == trace_id, with_payload=False)


def runs_with_feedback(connection: Connection, trace_id: str) -> set[str]:
    has_some = sa.exists().where(feedback.c.run_id == runs.c.id, ~feedback.c.superseded)
    return set(
        connection.scalars(sa.select(runs.c.id).where(runs.c.trace_id == trace_id, has_some))
    )


def excerpts(connection: Connection, shown: Collection[Run], length: int) -> dict[int, Excerpt]:
    """By pk. Payloads are read a few at a time, so a page of large ones takes little memory."""
    found = dict.fromkeys((run.pk for run in shown), Excerpt())
    found |= _excerpts(connection, list(found), length)
    hollow = [run for run in shown if run.is_root and not any(found[run.pk][:2])]
    ends = _first_and_last_calls(connection, hollow)
    calls = _excerpts(connection, [pk for pair in ends.values() for pk in pair], length)
    for pk, pair in ends.items():
        first, last = (calls.get(call, Excerpt()) for call in pair)
        found[pk] = found[pk]._replace(input=first.input, output=last.output)
    return found


def _excerpts(connection: Connection, pks: list[int], length: int) -> dict[int, Excerpt]:
    payload = run_payloads.c
    others = (sa.func.substr(payload[name], 1, length) for name in Excerpt._fields[2:])
    query = sa.select(payload.run_pk, payload.inputs, payload.outputs, *others)
    query = query.where(payload.run_pk.in_(pks)).execution_options(yield_per=10)
    found = {}
    for pk, inputs, outputs, *rest in connection.execute(query):
        texts = (gist(load_optional(inputs)), gist(load_optional(outputs)), *rest)
        found[pk] = Excerpt(*((text or "")[:length] for text in texts))
    return found


def fill_hollow(connection: Connection, shown: Collection[Run]) -> bool:
    """Returns whether any run was given content."""
    ends = _first_and_last_calls(connection, [run for run in shown if is_hollow(run)])
    wanted = runs.c.pk.in_([pk for pair in ends.values() for pk in pair])
    calls = {call.pk: call.payload for call in run_store.load(connection, wanted)}
    for run in shown:
        if run.pk in ends:
            first, last = (calls.get(call, run.payload) for call in ends[run.pk])
            run.payload.inputs, run.payload.outputs = first.inputs, last.outputs
    return bool(ends)


def _first_and_last_calls(connection: Connection, roots: list[Run]) -> dict[int, tuple[int, int]]:
    if not roots:
        return {}
    query = sa.select(runs.c.trace_id, runs.c.pk).where(
        runs.c.trace_id.in_({run.trace_id for run in roots}),
        runs.c.run_type == "llm",
        runs.c.posted,
    )
    calls = defaultdict(list)
    for trace_id, pk in connection.execute(query.order_by(runs.c.start_time, runs.c.pk)):
        calls[trace_id].append(pk)
    return ends_with_content(connection, {root.pk: calls[root.trace_id] for root in roots})


def ends_with_content(
    connection: Connection, calls: Mapping[int, Sequence[int]]
) -> dict[int, tuple[int, int]]:
    """Of each list of runs' pks, the first and the last that have inputs or outputs.

    Those between are tested only if an end is empty, since the test reads a whole payload.
    """
    ends = {owner: {*pks[:1], *pks[-1:]} for owner, pks in calls.items()}
    filled = _with_content(connection, chain(*ends.values()))
    doubtful = (calls[owner] for owner in calls if not ends[owner] <= filled)
    filled |= _with_content(connection, chain(*doubtful))
    found = {owner: [pk for pk in pks if pk in filled] for owner, pks in calls.items()}
    return {owner: (pks[0], pks[-1]) for owner, pks in found.items() if pks}


def _with_content(connection: Connection, pks: Iterable[int]) -> set[int]:
    payload = run_payloads.c
    query = sa.select(payload.run_pk).where((payload.inputs != "{}") | (payload.outputs != "{}"))
    return {
        pk
        for chunk in bulk.chunks(pks)
        for pk in connection.scalars(query.where(payload.run_pk.in_(chunk)))
    }
