"""Work is not done twice: answers are remembered, and a repeat joins the call in flight."""

import asyncio
import hashlib
import math
import time
from array import array
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import Json
from tracejudge.domain.questions import Content, Question, Questions
from tracejudge.judges.protocol import Judge, JudgeInfo

REMOTE_SECONDS = 600
"""An alias can move while every call is answered from memory, so remote answers expire."""

_Key = tuple[object, ...]


class _Entry(msgspec.Struct, gc=False):
    """An answer without its question, which can be far larger."""

    probabilities: "array[float]"
    model: str
    notes: Mapping[str, Json]
    reported: Mapping[str, Json]
    expires: float


class AnswerCache:
    """The most recently used answers, over all judges."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[_Key, _Entry] = OrderedDict()

    def get(self, key: _Key, question: Question) -> Answer | None:
        entry = self._entries.get(key)
        if entry is None or entry.expires <= time.monotonic():
            return None
        self._entries.move_to_end(key)
        chances = tuple(entry.probabilities)
        return Answer(question, chances, entry.model, entry.notes, entry.reported)

    def put(self, key: _Key, answer: Answer, seconds: float) -> None:
        chances, expires = array("d", answer.probabilities), time.monotonic() + seconds
        self._entries[key] = _Entry(chances, answer.model, answer.notes, answer.reported, expires)
        self._entries.move_to_end(key)
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)


@dataclass(slots=True)
class _Flight:
    task: asyncio.Task[Verdict]
    waiters: int = 0
    paid: bool = False


class Remembering:
    """A judge that is asked only what it has not answered. A remembered answer costs nothing."""

    def __init__(self, judge: Judge, cache: AnswerCache) -> None:
        self._judge = judge
        self._cache = cache
        self._flights: dict[_Key, _Flight] = {}
        self._version: str | None = None
        """What a remote alias last turned out to mean. Local models cannot change under us."""

    @property
    def info(self) -> JudgeInfo:
        return self._judge.info

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        self.info.limits.check(questions, self.info.name)
        about = _digest(state)
        keys = {name: (about, _digest(vars(question))) for name, question in questions.items()}
        if fresh:
            return await self._ask(state, questions, keys, fresh=True)
        known = {
            name: answer
            for name, question in questions.items()
            if (answer := self._cache.get((self, self._version, *keys[name]), question))
        }
        if len(known) == len(questions):
            return Verdict(known)
        unknown = {name: question for name, question in questions.items() if name not in known}
        verdict = await self._share(state, unknown, keys)
        results: dict[str, Answer | Failure] = {**known, **verdict.results}
        return replace(verdict, results={name: results[name] for name in questions})

    async def _share(
        self, state: Content, questions: Questions, keys: Mapping[str, _Key]
    ) -> Verdict:
        """Make the call, or wait for the same one. It ends when its last caller gives up."""
        call = tuple((name, keys[name]) for name in questions)
        if (flight := self._flights.get(call)) is None:
            task = asyncio.create_task(self._ask(state, questions, keys, fresh=False))
            flight = self._flights[call] = _Flight(task)
        flight.waiters += 1
        try:
            verdict = await asyncio.shield(flight.task)
        finally:
            flight.waiters -= 1
            if not flight.waiters:
                del self._flights[call]
                flight.task.cancel()
        if flight.paid:
            return Verdict(verdict.results)
        flight.paid = True
        return verdict

    async def _ask(
        self, state: Content, questions: Questions, keys: Mapping[str, _Key], *, fresh: bool
    ) -> Verdict:
        verdict = await self._judge.judge(state, questions, fresh=fresh)
        remote = self.info.host is not None
        for name, result in verdict.results.items():
            if isinstance(result, Answer):
                self._version = result.model if remote else None
                seconds = REMOTE_SECONDS if remote else math.inf
                self._cache.put((self, self._version, *keys[name]), result, seconds)
        return verdict

    async def close(self) -> None:
        await self._judge.close()


def _digest(value: Json) -> bytes:
    return hashlib.sha256(msgspec.json.encode(value)).digest()
