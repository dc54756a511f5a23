"""Hosts a model in a child process, so that inference never competes with ingest for the GIL.

The child is a fresh interpreter, not a `multiprocessing` one: that would import the user's script
again. The two sides exchange pickles over the child's standard input and output. When the parent
dies, however it dies, that input closes and the child exits.
"""

import asyncio
import itertools
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from tracejudge.judges.child import COMMAND, TOO_DEEP, send
from tracejudge.judges.protocol import Crashed, JudgeError, NotReady, Refused, Unavailable

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class ModelProcess(Generic[Request, Reply]):
    """A model that is loaded on first use and again after a crash.

    `loader` is "module:function", imported only in the child. Called with `arguments`, it returns
    the model: a function from a request to a reply. Up to `concurrency` requests are in the model
    at once, each on its own thread, so that it can batch them. A JudgeError that it raises reaches
    the caller as it is. Nothing here belongs to one event loop.
    """

    def __init__(
        self,
        name: str,
        loader: str,
        *arguments: object,
        concurrency: int = 1,
        retry_seconds: float = 30.0,
    ) -> None:
        self._name = name
        self._greeting = pickle.dumps((loader, arguments, concurrency))
        self._concurrency = concurrency
        self._retry_seconds = retry_seconds
        self._lock = threading.Lock()
        self._child: _Child | None = None

    @property
    def pid(self) -> int | None:
        """The child's process id, while there is one."""
        return self._child.process.pid if self._child and self._child.ended_at is None else None

    async def start(self) -> None:
        """Wait until the model is loaded, or raise NotReady with the reason."""
        await self._loaded_child()

    async def ask(self, request: Request) -> Reply:
        while True:
            child = await self._loaded_child()
            try:
                reply: Reply = await asyncio.wrap_future(child.submit(request))
            except _NeverSent:
                continue
            except RecursionError:
                raise Refused(TOO_DEEP) from None
            return reply

    async def close(self) -> None:
        """End the child. Requests that are still unanswered raise Unavailable."""
        with self._lock:
            child, self._child = self._child, None
        if child:
            # Not on a thread of the loop's: none can be started once the interpreter is exiting.
            await asyncio.wrap_future(child.stop())

    async def _loaded_child(self) -> "_Child":
        with self._lock:
            if self._child is None or self._should_replace(self._child):
                self._child = _Child(self._name, self._greeting, self._concurrency)
            child = self._child
        if failure := await asyncio.wrap_future(child.loaded):
            raise NotReady(failure)
        return child

    def _should_replace(self, child: "_Child") -> bool:
        if child.ended_at is None:
            return False
        failed_to_load = child.loaded.result() is not None
        return not failed_to_load or time.monotonic() - child.ended_at >= self._retry_seconds


class _NeverSent(Exception):
    """The child died while this request waited outside it, so the next child can have it."""


class _Child:
    """One life of the child process, with a thread that writes to it and one that reads."""

    def __init__(self, name: str, greeting: bytes, concurrency: int) -> None:
        self.loaded: Future[str | None] = Future()
        """Resolves to None, or to the reason that the model did not load."""
        self.loaded.set_running_or_notify_cancel()  # so that no single waiter can cancel it
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()
        self.ended_at: float | None = None
        self.process = subprocess.Popen(
            COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._name = name
        self._stopped = False
        self._lock = threading.Lock()
        self._room = threading.Semaphore(concurrency)
        self._tickets = itertools.count()
        self._waiting: SimpleQueue[tuple[int, bytes, Future[Any]] | None] = SimpleQueue()
        self._inside: dict[int, Future[Any]] = {}
        threading.Thread(target=self._read, daemon=True).start()
        threading.Thread(target=self._write, args=(greeting,), daemon=True).start()

    def submit(self, request: object) -> Future[Any]:
        future: Future[Any] = Future()
        ticket = next(self._tickets)
        message = pickle.dumps((ticket, request))  # here, so that a failure is the caller's alone
        with self._lock:
            if self.ended_at is not None:
                raise self._turned_away()
            self._waiting.put((ticket, message, future))
        return future

    def stop(self) -> Future[None]:
        self._stopped = True
        self.process.kill()
        return self._ended

    def _turned_away(self) -> Exception:
        return Unavailable(f"{self._name} was shut down.") if self._stopped else _NeverSent()

    def _write(self, greeting: bytes) -> None:
        pipe = self.process.stdin
        assert pipe is not None
        send(pipe, greeting)
        for ticket, message, future in iter(self._waiting.get, None):
            self._room.acquire()
            with self._lock:
                if not future.set_running_or_notify_cancel():
                    self._room.release()
                    continue
                if self.ended_at is not None:
                    future.set_exception(self._turned_away())
                    self._room.release()
                    continue
                self._inside[ticket] = future
            send(pipe, message)
        with suppress(OSError):
            pipe.close()

    def _read(self) -> None:
        assert self.process.stdout is not None
        failure = None
        with self.process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            if (failure := pickle.load(pipe)) is None:
                self.loaded.set_result(None)
                while True:
                    ticket, reply = pickle.load(pipe)
                    future = self._inside.pop(ticket)
                    self._room.release()
                    if isinstance(reply, JudgeError):
                        future.set_exception(reply)
                    else:
                        future.set_result(reply)
        self._end(failure)

    def _end(self, failure: str | None) -> None:
        self.process.kill()
        status = self.process.wait()
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        died = f"The process that runs {self._name} died ({cause}). It may have run out of memory."
        with self._lock:
            self.ended_at = time.monotonic()
            if not self.loaded.done():
                self.loaded.set_result(
                    f"{self._name} could not be loaded: {failure}" if failure else died
                )
            for future in self._inside.values():
                future.set_exception(self._turned_away() if self._stopped else Crashed(died))
            self._waiting.put(None)
        self._room.release()
        self._ended.set_result(None)
