"""Gathers the prompts of concurrent requests into batches."""

import heapq
import itertools
import threading
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Sized)
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Calls `run` from `workers` threads, on batches of at most `batch_tokens` with padding.

    A request is due when the work done before it arrived, plus its own size, has been done. So a
    short request overtakes a long one, and a long one is never starved.
    """

    def __init__(
        self, run: Callable[[list[Item]], Sequence[Result]], workers: int, batch_tokens: int
    ) -> None:
        self._run = run
        self._workers = workers
        self._batch_tokens = batch_tokens
        self._queue: list[tuple[int, int, Item, Future[Result]]] = []
        self._order = itertools.count()
        self._tokens_taken = 0
        self._changed = threading.Condition()
        for _ in range(workers):
            threading.Thread(target=self._work, daemon=True).start()

    def map(self, items: Sequence[Item]) -> list[Result]:
        futures: list[Future[Result]] = [Future() for _ in items]
        with self._changed:
            due = self._tokens_taken + sum(map(len, items))
            for item, future in sorted(zip(items, futures, strict=True), key=lambda j: len(j[0])):
                heapq.heappush(self._queue, (due, next(self._order), item, future))
            self._changed.notify_all()
        return [future.result() for future in futures]

    def _work(self) -> None:
        while True:
            batch = self._take()
            try:
                results = self._run([item for item, _ in batch])
            except Exception as error:
                for _, future in batch:
                    future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)

    def _take(self) -> list[tuple[Item, Future[Result]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue)
            share = -(-len(self._queue) // self._workers)  # leave some for the other workers
            batch: list[tuple[Item, Future[Result]]] = []
            longest = 0
            while len(batch) < share:
                longest = max(longest, len(self._queue[0][2]))
                if batch and longest * (len(batch) + 1) > self._batch_tokens:
                    break
                _, _, item, future = heapq.heappop(self._queue)
                batch.append((item, future))
                self._tokens_taken += len(item)
            return batch
