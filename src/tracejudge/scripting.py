"""Judging with no server: the Python API, and what `tracejudge judge` runs.

Judges live on an event loop in a thread of their own. So these functions are synchronous, work in
a notebook, and keep a model loaded from one call to the next.
"""

import asyncio
import atexit
import json
import logging
import math
import os
import threading
from collections import Counter, deque
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid, UserError
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Content, Questions
from tracejudge.ingest.rows import BadRow, Row, read_text, row_from, rows_in
from tracejudge.judges import wire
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

T = TypeVar("T")
File: TypeAlias = str | os.PathLike[str]

MOST_UNAVAILABLE = 200
"""After this many rows in a row, the judge is down or out of quota, and the rest are not tried."""

_AHEAD = 4  # times the judge's capacity, so that one slow row does not leave it idle

logger = logging.getLogger(__name__)


def judge(
    state: Content, questions: Mapping[str, Any] | File, model: str | JudgeSpec = "local"
) -> JsonObject:
    """`{"answers": ...}` about one state. Raises UserError if there is no answer at all."""
    chosen, asked = _ready(questions, model)
    reply = judge_with_retries(chosen, _as_json(state), asked)
    return wire.write_answers(_workers.submit(reply).result())


def judge_rows(
    rows: Iterable[Mapping[str, Any] | str] | File,
    questions: Mapping[str, Any] | File,
    model: str | JudgeSpec = "local",
) -> Iterator[JsonObject]:
    """One `{"id", "answers"}` or `{"id", "error"}` for each row, in order, in flat memory.

    `rows` is a JSON Lines or CSV file, or any iterable of texts or of mappings with `id` and
    `state`. `questions` is a System One `questions` object or one bare question, or a JSON file
    of either. A fault that every row would meet, such as a missing key, raises UserError.
    """
    if isinstance(rows, str | os.PathLike):
        read = rows_in(rows)
    elif isinstance(rows, Mapping) or hasattr(rows, "columns"):  # these iterate over their keys
        raise Invalid('Pass a list of rows; for a data frame, `frame.to_dict("records")`.')
    else:
        read = (_python_row(row, position) for position, row in enumerate(rows, 1))
    return _in_order(read, *_ready(questions, model))


def close() -> None:
    """Unload the models and close the connections. The next call starts afresh."""
    _workers.stop()


def _ready(questions: Mapping[str, Any] | File, model: str | JudgeSpec) -> tuple[Judge, Questions]:
    """Everything that can be refused is checked before a model is downloaded."""
    if isinstance(questions, str | os.PathLike):
        text = read_text(questions)
        try:
            asked = wire.read_questions(jsontext.loads(text))
            json.loads(text, strict=False, parse_int=str, object_pairs_hook=_refuse_repeats)
        except Invalid as error:
            raise Invalid(f"{os.fspath(questions)}: {error}") from None
    else:
        asked = wire.read_questions(
            _as_json(dict(questions)) if isinstance(questions, Mapping) else questions
        )
    spec = JudgeSpec(model=model) if isinstance(model, str) else model
    return _workers.submit(_workers.prepared(spec, asked)).result(), asked


def _refuse_repeats(pairs: list[tuple[str, Json]]) -> None:
    """A parser keeps the last of two questions or options with one name, and says nothing."""
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise Invalid(f"'{name}' is given {count} times. Names must differ.")


def _python_row(row: Mapping[str, Any] | str, position: int) -> Row | BadRow:
    given = row if isinstance(row, Mapping) else {"state": row}
    fields = {  # NaN is how a data frame writes a gap
        str(name): value
        for name, value in given.items()
        if not (isinstance(value, float) and math.isnan(value))
    }
    read = row_from(fields, position, f"Row {position}")
    try:
        return replace(read, state=_as_json(read.state)) if isinstance(read, Row) else read
    except Invalid as error:
        return BadRow(read.id, f"Row {position}: {error}")


def _as_json(value: Any) -> Json:
    """Python values may hold what JSON cannot, such as dates and lone surrogates."""
    try:
        return jsontext.loads(json.dumps(value, default=_as_text))
    except (TypeError, ValueError) as error:
        raise Invalid(f"This cannot be written as JSON: {error}.") from None


def _as_text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _in_order(
    rows: Iterator[Row | BadRow], judge: Judge, questions: Questions
) -> Iterator[JsonObject]:
    pending: deque[tuple[Json, Future[JsonObject]]] = deque()
    unavailable = 0

    def finish() -> JsonObject:
        nonlocal unavailable
        row_id, future = pending.popleft()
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
            return {"id": row_id, "error": str(error)}
        unavailable = 0
        return {"id": row_id, **result}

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
            pending.append((row.id, _workers.submit(_answer(judge, row, questions))))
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


async def _answer(judge: Judge, row: Row | BadRow, questions: Questions) -> JsonObject:
    if isinstance(row, BadRow):
        return {"error": row.reason}
    return wire.write_answers(await judge_with_retries(judge, row.state, questions))


class _Workers:
    """The judges and their thread, started on first use."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[Judges, asyncio.AbstractEventLoop] | None = None
        self._announced: set[Judge] = set()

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
            loop.call_soon_threadsafe(loop.stop)
            self.forget()


_workers = _Workers()
atexit.register(close)
if hasattr(os, "register_at_fork"):  # a forked process has none of our threads
    os.register_at_fork(after_in_child=_workers.forget)
