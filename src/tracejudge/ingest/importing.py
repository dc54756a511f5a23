"""A file on its way into a project. It is read while it arrives, and never held whole."""

import asyncio
import io
import threading
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Overloaded
from tracejudge.domain.projects import check_name
from tracejudge.ingest.files import BadRow, DateOrder, Reader
from tracejudge.store import bulk
from tracejudge.store.database import Database
from tracejudge.store.tracing import imports

MOST_AT_ONCE = 4
STALL_SECONDS = 300
_MOST_ROOTLESS = 100_000

_places = threading.Semaphore(MOST_AT_ONCE)


@dataclass(slots=True)
class Receipt:
    project_id: str | None = None
    """None if no row could be read, since then no project is made."""
    formats: list[str] = field(default_factory=list)
    added: int = 0
    known: int = 0
    """Runs that the project had already."""
    bad_count: int = 0
    bad_rows: list[BadRow] = field(default_factory=list)


async def import_file(
    database: Database,
    chunks: AsyncIterator[bytes],
    project_name: str,
    *,
    judge: bool = False,
    dates: DateOrder | None = None,
) -> Receipt:
    """With `judge`, the project's rules take the runs for new traffic."""
    check_name(project_name)
    loop, reader, began = asyncio.get_running_loop(), Reader(dates), clock.now()
    arriving = _Arriving(chunks, loop)
    batches = reader.batches(io.BufferedReader(arriving))
    receipt = Receipt()
    rootless: dict[str, None] = {}
    refused: Counter[str] = Counter()

    async def adopt_orphans(leaving: int) -> None:
        for chunk in bulk.chunks(list(rootless)[: len(rootless) - leaving]):
            await database.write(imports.adopt_orphans, chunk, is_live=judge)
            for trace_id in chunk:
                del rootless[trace_id]

    with _own_thread() as thread:

        def read_ahead() -> asyncio.Future[Batch | None]:
            return loop.run_in_executor(thread, next, batches, None)

        coming = read_ahead()
        try:
            while batch := await coming:
                coming = read_ahead()
                stored = await database.write(
                    imports.store, batch, project_name, began, is_live=judge
                )
                receipt.project_id = stored.project.id
                receipt.added += stored.added
                receipt.known += stored.known
                refused.update(rejection.reason for rejection in stored.refused)
                rootless |= dict.fromkeys(stored.rootless)
                if len(rootless) > _MOST_ROOTLESS:
                    await adopt_orphans(leaving=_MOST_ROOTLESS // 2)
        finally:
            coming.cancel()
            arriving.abandon()
        await adopt_orphans(leaving=0)
    # A full or deleted trace is on no one line.
    full = [BadRow(0, f"{reason} Left out: {count:,}.") for reason, count in refused.items()]
    receipt.formats, receipt.bad_rows = reader.formats, full + reader.bad_rows
    receipt.bad_count = len(full) + reader.bad_count
    return receipt


@contextmanager
def _own_thread() -> Iterator[ThreadPoolExecutor]:
    """An import waits there for a sender that may be slow, so it cannot share one."""
    if not _places.acquire(blocking=False):
        raise Overloaded(f"{MOST_AT_ONCE} imports are under way. Try again when one has ended.")
    thread = ThreadPoolExecutor(1, thread_name_prefix="import")
    try:
        yield thread
    finally:
        _places.release()
        thread.shutdown(wait=False)


class _Arriving(io.RawIOBase):
    """A request's body as a file, for a thread to read. The sender is held to that pace."""

    def __init__(self, chunks: AsyncIterator[bytes], loop: asyncio.AbstractEventLoop) -> None:
        self._chunks = chunks
        self._loop = loop
        self._unread = memoryview(b"")
        self._abandoned: Future[bytes] = Future()

    def abandon(self) -> None:
        """Frees the thread, which would otherwise keep a stopping process alive."""
        self._abandoned.set_result(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            coming = asyncio.run_coroutine_threadsafe(self._more(), self._loop)
            wait((coming, self._abandoned), STALL_SECONDS, FIRST_COMPLETED)
            if coming.cancel():
                raise Overloaded(f"The upload sent nothing for {STALL_SECONDS} s.")
            self._unread = memoryview(coming.result())
        piece, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)

    async def _more(self) -> bytes:
        """At least enough to tell the kind of file by."""
        more = b""
        while len(more) < 4 and (chunk := await anext(self._chunks, None)) is not None:
            more += chunk
        return more
