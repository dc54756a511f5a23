"""Running the server: the HTTP application and the background work, in one process."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from typing import TypeAlias

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracejudge.access import shared_key
from tracejudge.access.keys import Role
from tracejudge.api.monitoring import Monitored, worker_app
from tracejudge.connectors.follower import Follower
from tracejudge.domain.errors import Invalid
from tracejudge.monitoring import logs
from tracejudge.rules import engine
from tracejudge.rules.workspace import Workspace
from tracejudge.settings import Settings

log = logging.getLogger(__name__)

SECONDS_FOR_REQUESTS = 10
SECONDS_TO_STOP = 25
"""A database that hangs must not keep the process for ever. Kubernetes allows 30."""
WORKER_CONNECTIONS = 5
"""Sixteen workers and a server then fit PostgreSQL's default limit of 100."""


@dataclass(frozen=True)
class Started:
    workspace: Workspace
    url: str
    new_key: str | None
    """The first admin key, on the one start that made it."""


Companion: TypeAlias = Callable[[Started], Coroutine[None, None, None]]


def run(settings: Settings, companion: Companion) -> None:
    """Serve until SIGINT or SIGTERM. `companion` runs alongside, once requests are taken."""
    with _listen(settings.host, settings.port) as listener:
        _run(settings, _serve(settings, listener, companion))


def run_worker(settings: Settings, greet: Callable[[str | None], None]) -> None:
    """Work until SIGINT or SIGTERM. `greet` is given the worker's own URL, if it listens."""
    if not settings.database_url:
        raise Invalid(
            "A worker needs PostgreSQL: give --database-url or TRACEJUDGE_DATABASE_URL. "
            "On SQLite, `tracejudge serve` does all the work itself."
        )
    own = {"database_connections": WORKER_CONNECTIONS} | settings.model_dump(exclude_unset=True)
    settings = settings.model_copy(update=own | {"judging": True})
    port = settings.worker_port
    with nullcontext() if port is None else _listen(settings.host, port) as listener:
        _run(settings, _work(settings, listener, greet))


def _run(settings: Settings, main: Coroutine[None, None, None]) -> None:
    logs.install(settings.log_format, settings.log_level)
    os.umask(0o077)
    # The database threads need the GIL for moments only, and by default wait 5 ms for it each time.
    # Below this, handing it back and forth costs more than the waiting.
    sys.setswitchinterval(0.0005)
    loop_factory = uvicorn.Config(app="", log_config=None).get_loop_factory()
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(main)
    log.info("Stopped")


async def _serve(settings: Settings, listener: socket.socket, companion: Companion) -> None:
    from tracejudge.api.app import create_app
    from tracejudge.web.front import in_front_of

    settings = settings.model_copy(update={"url": _url(listener)})
    async with _opened(settings) as workspace:
        new_key = None
        if settings.api_key:
            await workspace.keys.preset(settings.api_key.get_secret_value().strip())
        elif not await workspace.keys.all():
            new_key = await workspace.keys.create("first key", Role.ADMIN)
        server = _Server(in_front_of(create_app(workspace), workspace), workspace)
        async with asyncio.TaskGroup() as tasks:
            alongside = tasks.create_task(companion(Started(workspace, settings.url, new_key)))
            await server.work_until_stopped([listener])
            alongside.cancel()


async def _work(
    settings: Settings, listener: socket.socket | None, greet: Callable[[str | None], None]
) -> None:
    if not settings.public_url:
        log.warning("With no TRACEJUDGE_PUBLIC_URL, links in messages lead to TRACEJUDGE_URL")
    async with _opened(settings) as workspace:
        server = _Server(worker_app(workspace), workspace)
        greet(_url(listener) if listener else None)
        await server.work_until_stopped([listener] if listener else [])


@asynccontextmanager
async def _opened(settings: Settings) -> AsyncIterator[Workspace]:
    async with aclosing(Workspace(settings)) as workspace:
        await workspace.database.write(shared_key.join, workspace.vault, settings.key_source)
        yield workspace


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        config = uvicorn.Config(
            _answering_when_cut_off(Monitored(app, workspace)),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=SECONDS_FOR_REQUESTS,
        )
        super().__init__(config)
        self._workspace = workspace
        # Before any work is claimed, so that all of it can be handed back.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self.handle_exit)

    async def work_until_stopped(self, listeners: list[socket.socket]) -> None:
        async with engine.running(self._workspace, Follower(self._workspace).run()):
            gc.freeze()  # what start-up made lives for ever
            log.info("Started tracejudge %s", version("tracejudge"))
            await self.serve(listeners)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("Stopping")
        deadline = threading.Timer(SECONDS_TO_STOP, _give_up)
        deadline.daemon = True
        deadline.start()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own raises the signal again as it returns, before work has been handed back."""
        yield


def _answering_when_cut_off(app: ASGIApp) -> ASGIApp:
    """Uvicorn cancels a request that outlasts the wait, and would log that as a fault."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def note(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await app(scope, receive, note)
        except asyncio.CancelledError:
            if not has_begun:
                said = {"detail": "The server stopped before it had finished. Try again."}
                await JSONResponse(said, 503, {"Retry-After": "1"})(scope, receive, send)

    return serve


def _give_up() -> None:
    log.error("Could not stop cleanly. Unfinished work is taken over when its lease ends.")
    os._exit(1)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # the second is for a name that IDNA refuses
        raise Invalid(
            f"Cannot listen on {host} port {port}: {getattr(error, 'strerror', error)}. "
            "Choose another with --host or --port."
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
