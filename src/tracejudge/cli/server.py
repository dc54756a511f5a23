"""Running the server: the HTTP application and the background work, in one process."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import uvicorn

from tracejudge.access.keys import Role
from tracejudge.api.app import create_app
from tracejudge.connectors.follower import Follower
from tracejudge.domain.errors import Invalid
from tracejudge.rules import engine
from tracejudge.rules.workspace import Workspace
from tracejudge.settings import Settings
from tracejudge.web.app import in_front_of


@dataclass(frozen=True)
class Started:
    workspace: Workspace
    url: str
    new_key: str | None
    """The first admin key, on the one start that made it."""


Companion: TypeAlias = Callable[[Started], Coroutine[None, None, None]]


def run(settings: Settings, companion: Companion) -> None:
    """Serve until SIGINT or SIGTERM. `companion` runs alongside, once requests are taken."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    os.umask(0o077)
    # The database threads need the GIL for moments only, and by default wait 5 ms for it each time.
    sys.setswitchinterval(0.0002)
    with _listen(settings) as listener:
        loop_factory = uvicorn.Config(app="", log_config=None).get_loop_factory()
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            runner.run(_serve(settings, listener, companion))


async def _serve(settings: Settings, listener: socket.socket, companion: Companion) -> None:
    settings = settings.model_copy(update={"url": _url(listener)})
    async with (
        aclosing(Workspace(settings)) as workspace,
        engine.running(workspace, Follower(workspace).run()),
    ):
        new_key = None
        if settings.api_key:
            await workspace.keys.preset(settings.api_key.get_secret_value().strip())
        elif not await workspace.keys.all():
            new_key = await workspace.keys.create("first key", Role.ADMIN)
        config = uvicorn.Config(
            in_front_of(create_app(workspace), workspace),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        server = _Server(config)
        # Start-up objects live for ever, and runs form no cycles: collecting either is waste.
        gc.freeze()
        gc.set_threshold(50_000)
        async with asyncio.TaskGroup() as tasks:
            started = Started(workspace, settings.url, new_key)
            alongside = tasks.create_task(companion(started))
            await server.serve([listener])
            alongside.cancel()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own raises the signal again as it returns, before work has been handed back."""
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self.handle_exit)
        yield


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise Invalid(
            f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. "
            "Choose another with --host or --port."
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
