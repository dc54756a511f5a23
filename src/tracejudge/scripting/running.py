"""Judges live on an event loop in a thread of their own, and rows go through them in order."""

import asyncio
import atexit
import logging
import os
import threading
from collections import deque
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from tracejudge.domain.answers import Verdict
from tracejudge.domain.errors import UserError
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Questions
from tracejudge.ingest.rows import BadRow, Row
from tracejudge.judges.protocol import (
    Crashed,
    Denied,
    Judge,
    JudgeError,
    NotReady,
    RateLimited,
    Unavailable,
)
from tracejudge.judges.registry import Judges
from tracejudge.judges.retry import judge_with_retries
from tracejudge.learning.learner import Learner

T = TypeVar("T")
AnyRow = TypeVar("AnyRow", bound=Row | BadRow)

MOST_UNAVAILABLE = 200
"""After this many rows in a row, the judge is down or out of quota, and the rest are not tried."""

_AHEAD = 4  # times the judge's capacity, so that one slow row does not leave it idle

logger = logging.getLogger(__package__)


def in_order(
    rows: Iterator[AnyRow], judge: Judge, questions: Questions
) -> Iterator[tuple[AnyRow, Verdict | str]]:
    """Each row with its verdict, or with the reason that it has none."""
    pending: deque[tuple[AnyRow, Future[Verdict | str]]] = deque()
    unavailable = 0

    def finish() -> tuple[AnyRow, Verdict | str]:
        nonlocal unavailable
        row, future = pending.popleft()
        try:
            result = future.result()
        except (NotReady, Denied):
            raise
        except JudgeError as error:
            unavailable += isinstance(error, Unavailable | RateLimited | Crashed)
            if unavailable == MOST_UNAVAILABLE:
                raise Unavailable(
                    f"Stopped after {unavailable} failures in a row. {error}"
                ) from None
            return row, str(error)
        unavailable = 0
        return row, result

    unreadable = None
    try:
        while True:
            try:
                row = next(rows)
            except StopIteration:
                break
            except UserError as error:  # the rows before the fault still get their answers
                unreadable = error
                break
            pending.append((row, workers.submit(_answer(judge, row, questions))))
            while pending and (
                pending[0][1].done() or len(pending) >= _AHEAD * judge.info.capacity
            ):
                yield finish()
        while pending:
            yield finish()
    finally:
        for _, future in pending:
            future.cancel()
    if unreadable:
        raise unreadable


async def _answer(judge: Judge, row: Row | BadRow, questions: Questions) -> Verdict | str:
    if isinstance(row, BadRow):
        return row.reason
    return await judge_with_retries(judge, row.state, questions)


class _Workers:
    """The judges and their thread, started on first use."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[Judges, asyncio.AbstractEventLoop] | None = None
        self._announced: set[Judge] = set()
        self._learner: Learner | None = None

    @property
    def learner(self) -> Learner:
        self._start()
        with self._lock:
            self._learner = self._learner or Learner()
            return self._learner

    def _start(self) -> tuple[Judges, asyncio.AbstractEventLoop]:
        with self._lock:
            if self._running is None:
                self._running = Judges(), (loop := asyncio.new_event_loop())
                threading.Thread(target=self._run, args=(loop,), daemon=True).start()
            return self._running

    @staticmethod
    def _run(loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop):  # on leaving, it cancels what is left
            loop.run_forever()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        try:
            _, loop = self._start()
        except Exception:  # a bad setting: closing `work` spares the user a warning about it
            work.close()
            raise
        return asyncio.run_coroutine_threadsafe(work, loop)

    async def prepared(self, spec: JudgeSpec, questions: Questions) -> Judge:
        judges, _ = self._start()
        judge = await judges.get(spec)
        judge.info.limits.check(questions, judge.info.name)
        if judge not in self._announced:
            self._announced.add(judge)
            for notice in judge.info.notices:
                logger.warning(notice)
        await judges.prepare(spec)
        return judge

    def stop(self) -> None:
        if self._running:
            judges, loop = self._running
            self.submit(judges.close()).result()
            if self._learner:
                self.submit(self._learner.close()).result()
            loop.call_soon_threadsafe(loop.stop)
            self.forget()


workers = _Workers()
atexit.register(workers.stop)
if hasattr(os, "register_at_fork"):  # a forked process has none of our threads
    os.register_at_fork(after_in_child=workers.forget)
