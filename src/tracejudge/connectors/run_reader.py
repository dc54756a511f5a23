"""Bringing a far project's runs into the ordinary ingest path.

A stretch of time is listed without payloads. Only the runs that are news are then fetched, many
in a query, together with the rest of their traces and the earlier turns of their threads.
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection

from tracejudge.connectors.far import RUN_PAGE, Far, FarError, Oversized, Unavailable
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.clock import Micros
from tracejudge.domain.connections import Link
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.runs import RunWrite, thread_of
from tracejudge.domain.sweeps import Stretch
from tracejudge.ingest.langsmith import read_run
from tracejudge.ingest.values import as_object, as_time, as_uuid
from tracejudge.store import bulk
from tracejudge.store.connections import connections, followed
from tracejudge.store.database import Database
from tracejudge.store.deletion import erased
from tracejudge.store.tracing import rejections, threads, trees
from tracejudge.store.tracing.ingest import store_batch

if TYPE_CHECKING:
    from langsmith.types import RunSelectField

LISTED: "list[RunSelectField]" = ["ID", "TRACE_ID", "START_TIME", "END_TIME", "DOTTED_ORDER"]
WHOLE: "list[RunSelectField]" = [
    *LISTED, "NAME", "RUN_TYPE", "PARENT_RUN_IDS", "THREAD_ID", "REFERENCE_EXAMPLE_ID", "ERROR",
    "INPUTS", "OUTPUTS", "EXTRA", "METADATA", "TAGS", "EVENTS", "MANIFEST",
    "PROMPT_TOKENS", "COMPLETION_TOKENS", "TOTAL_TOKENS",
]  # fmt: skip
RUNS_AT_ONCE = 250
THREADS_AT_ONCE = 100
LONGEST_WINDOW = 7 * clock.DAY - clock.MINUTE
"""Longer queries have a third of the rate limit."""
_TOKENS = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "total_tokens": "total_tokens",
}


class Listed(NamedTuple):
    id: str
    trace_id: str | None
    start: Micros
    trace_start: Micros
    is_finished: bool


@dataclass
class RunReader:
    database: Database
    far: Far
    link: Link
    poll: Micros

    async def read(self, stretch: Stretch) -> None:
        """One page of it."""
        link, sweep = self.link, self.link.run_sweep
        try:
            page = await self.far.runs(
                link.far_project_id, stretch.start, stretch.end, LISTED, stretch.page
            )
        except FarError as error:
            if isinstance(error, Unavailable) or not stretch.page:
                raise
            sweep = sweep.at_page(stretch, None)  # the mark may have expired while we were away
        else:
            listed = _listed(page.items)
            # No order is promised. If the oldest come first, the later pages are yet to be seen.
            is_rising = page.next and listed and listed[0].start < listed[-1].start
            read_until = listed[-1].start if is_rising else stretch.end
            await self._take_in(list(filter(self._is_wanted, listed)), read_until)
            sweep = (
                sweep.at_page(stretch, page.next) if page.next else sweep.past(stretch, self.poll)
            )
        await self.database.write(connections.note_progress, link, run_sweep=sweep)

    async def look_at_open_runs(self) -> None:
        """Those beyond the latest thousand are left to the sweep."""
        if starts := await self.database.read(followed.open_runs, self.link, RUN_PAGE):
            window = _around(starts.values())
            listed = await self._all(*window, LISTED, ids=list(starts))
            await self._take_in(_listed(listed), self.link.run_sweep.front)

    def _is_wanted(self, run: Listed) -> bool:
        start, end = self.link.run_sweep.settled
        is_settled = start <= run.trace_start and run.start < end
        return run.trace_start >= self.link.since and not is_settled

    async def _take_in(self, listed: list[Listed], read_until: Micros) -> None:
        children_first = sorted(listed, key=lambda run: (-run.start, run.id == run.trace_id))
        for chunk in bulk.chunks(await self._news(children_first), RUNS_AT_ONCE):
            batch, context = Batch(), Batch()
            await self._fetch(chunk, batch)
            rest = await self._news(await self._rest_of_traces(batch.runs, read_until))
            taken = {run.id for run in chunk}
            await self._fetch([run for run in rest if run.id not in taken], batch)
            earlier = await self._news(await self._earlier_turns(batch.runs))
            await self._fetch(earlier, context)
            await self.database.write(self._store, batch, context)

    async def _news(self, listed: list[Listed]) -> list[Listed]:
        if not listed:
            return []
        by_id = {run.id: run for run in listed}
        is_finished = {id: run.is_finished for id, run in by_id.items()}
        missing, present = await self.database.read(followed.news_among, self.link, is_finished)
        if present:
            await self.database.write(self._note, present)
        return [by_id[id] for id in missing]

    async def _rest_of_traces(self, fetched: list[RunWrite], read_until: Micros) -> list[Listed]:
        """A finished root is judged at once, so children that the sweep has yet to see come too."""
        sure_until = read_until - 2 * self.poll
        roots = [r for r in fetched if not r.parent_id and (r.end_time or 0) >= sure_until]
        if not roots:
            return []
        start = max(sure_until, min(root.start_time or 0 for root in roots))
        end = max(root.end_time or 0 for root in roots) + clock.SECOND
        window = start, min(max(end, start + 1), start + LONGEST_WINDOW)
        traces = {root.trace_id for root in roots}
        listed = _listed(await self._all(*window, LISTED, is_root=False))
        return [run for run in listed if run.trace_id in traces]

    async def _earlier_turns(self, fetched: list[RunWrite]) -> list[Listed]:
        """Of threads that are new here, the traces of the week before the connection began."""
        since = self.link.since
        turns = (r for r in fetched if not r.parent_id)
        ids = {thread_of(r.metadata) for r in turns if (r.start_time or 0) < since + LONGEST_WINDOW}
        if not (named := sorted(filter(None, ids))):
            return []
        known = await self.database.read(
            threads.turns_of, self.link.project_pk, named, with_payload=False
        )
        # A turn that was under way at `since` has children after it.
        window = max(0, since + clock.HOUR - LONGEST_WINDOW), since + clock.HOUR
        found = []
        for chunk in bulk.chunks((id for id in named if id not in known), THREADS_AT_ONCE):
            tests = ", ".join(
                f"eq(thread_id, {json.dumps(id, ensure_ascii=False)})" for id in chunk
            )
            try:
                found += await self._all(*window, LISTED, trace_filter=f"or({tests})")
            except FarError as error:
                if error.status not in (400, 422):
                    raise
                # One odd thread id must not stop the project.
                lost = Rejection(f"earlier turns of {len(chunk)} threads", str(error))
                await self.database.write(rejections.add, [lost])
        return [run for run in _listed(found) if run.trace_start < since]

    async def _fetch(
        self, wanted: Sequence[Listed], batch: Batch, size: int = RUNS_AT_ONCE
    ) -> None:
        for chunk in bulk.chunks(wanted, size):
            window = _around([run.start for run in chunk])
            try:
                records = await self._all(*window, WHOLE, ids=[run.id for run in chunk])
            except Oversized as error:
                if len(chunk) == 1:
                    batch.rejections.append(Rejection(chunk[0].id, str(error)))
                else:
                    await self._fetch(chunk, batch, max(1, len(chunk) // 4))
                continue
            for record in records:
                try:
                    batch.runs.append(self._as_write(record))
                except Invalid as error:
                    batch.rejections.append(Rejection(str(record.get("id")), str(error)))

    async def _all(
        self, start: Micros, end: Micros, selects: "list[RunSelectField]", **narrowing: Any
    ) -> list[JsonObject]:
        project, found, mark = self.link.far_project_id, [], None
        while True:
            page = await self.far.runs(project, start, end, selects, mark, **narrowing)
            found += page.items
            if page.next in (None, mark):
                return found
            mark = page.next

    def _as_write(self, record: JsonObject) -> RunWrite:
        """A v2 run, as its sender would have posted it."""
        extra = as_object(record.get("extra"), "extra") or {}
        metadata = as_object(record.get("metadata") or extra.get("metadata"), "metadata") or {}
        if record.get("thread_id") and not thread_of(metadata):
            metadata["thread_id"] = record["thread_id"]
        # On other runs, LangSmith's counts are sums that would be counted twice.
        if record.get("run_type") == "LLM" and record.get("total_tokens"):
            usage = {ours: record.get(theirs) for ours, theirs in _TOKENS.items()}
            metadata.setdefault("usage_metadata", usage)
        parents = record.get("parent_run_ids")
        said = {
            "session_id": self.link.project_id,
            "parent_run_id": parents[-1] if parents and type(parents) is list else None,
            "extra": extra | {"metadata": metadata},
            "serialized": record.get("manifest"),
        }
        return read_run(record | said, is_patch=False)

    def _store(self, connection: Connection, batch: Batch, context: Batch) -> None:
        if connections.is_current(connection, self.link):
            ids = [run.id for run in (*context.runs, *batch.runs)]
            context, batch = self._storable(connection, context), self._storable(connection, batch)
            # Earlier turns are there for their threads' sake, and are not judged by themselves.
            store_batch(connection, context, is_live=False)
            for traces in bulk.chunks({run.trace_id or run.id for run in context.runs}):
                trees.reconcile(connection, traces)
            store_batch(connection, batch)
            rejected = [each.record for each in (*context.rejections, *batch.rejections)]
            self._note(connection, {*ids, *rejected})

    def _storable(self, connection: Connection, batch: Batch) -> Batch:
        """Less what was erased here, and what another project has: a run's id is in only one."""
        names = (id for run in batch.runs for id in (run.id, run.trace_id))
        gone = erased.among(connection, self.link.project_pk, names)
        runs = [run for run in batch.runs if gone.isdisjoint((run.id, run.trace_id))]
        homes = followed.stored_elsewhere(connection, self.link, (run.id for run in runs))
        taken = [
            Rejection(id, f"The project '{name}' has this run, so it cannot be followed here too.")
            for id, name in homes.items()
        ]
        return Batch([r for r in runs if r.id not in homes], rejections=batch.rejections + taken)

    def _note(self, connection: Connection, ids: Collection[str]) -> None:
        if connections.is_current(connection, self.link):
            new = followed.note_runs(connection, self.link, ids)
            connections.count(connection, self.link, runs_read=new)


def _around(starts: Collection[Micros]) -> tuple[Micros, Micros]:
    """With a margin, since the far side may keep times less finely than it shows them."""
    return max(0, min(starts) - clock.SECOND), max(starts) + clock.SECOND


def _listed(records: list[JsonObject]) -> list[Listed]:
    found = []
    for record in records:
        id = as_uuid(record.get("id"), "id")
        start = as_time(record.get("start_time"), "start_time")
        if id is None or start is None:
            raise Unavailable("LangSmith listed a run without its id or its start time.")
        trace_id = as_uuid(record.get("trace_id"), "trace_id")
        trace_start = start if trace_id == id else _trace_start(record, start)
        found.append(Listed(id, trace_id, start, trace_start, bool(record.get("end_time"))))
    return found


def _trace_start(record: JsonObject, own_start: Micros) -> Micros:
    with suppress(ValueError):
        stamp = str(record.get("dotted_order")).partition("Z")[0]
        return clock.from_datetime(datetime.strptime(stamp, "%Y%m%dT%H%M%S%f").replace(tzinfo=UTC))
    return own_start
