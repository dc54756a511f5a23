"""What an orchestrator and Prometheus ask of a process. A worker serves nothing else."""

import asyncio
import hmac
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracejudge.api import errors
from tracejudge.api.gate import PROBE_PATHS, Gate
from tracejudge.api.replies import access as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import READERS, TheDatabase, TheWorkspace, new_router
from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, Overloaded
from tracejudge.monitoring import metrics
from tracejudge.rules.workspace import Workspace
from tracejudge.store import migrations
from tracejudge.store.database import Database
from tracejudge.store.judging import backlog

log = logging.getLogger(__name__)
router = new_router("server", prefix="")

T = TypeVar("T")

PATIENCE_SECONDS = 4.0
_INGEST_PATH = re.compile(
    r"(/api/v1/otel)?/v1/traces|/api/v1/runs(/multipart|/batch|/[\da-fA-F-]+)?"
)
# Anyone may ask whether we are ready, and must not take every reader by doing so.
_one_at_a_time = asyncio.Lock()


@router.get("/healthz", summary="Check that the server is up")
async def health() -> replies.Health:
    """Whether the process is alive. It says nothing of the database."""
    return replies.Health(status="ok")


@router.get("/readyz", response_model=replies.Health, summary="Check that it is ready")
@Described(errors={503: replies.Health})
async def readiness(database: TheDatabase) -> Response:
    """It needs no key, so it gives no details."""
    try:
        if await _read_soon(database, migrations.formats):
            return reply({"status": "ok"})
    except Conflict:
        return reply({"status": "A newer release has upgraded the database."}, 503)
    return reply({"status": "The database does not answer."}, 503)


@router.get("/metrics", dependencies=READERS)
@Described(gives={"text/plain": "In Prometheus's format."})
async def read_metrics(workspace: TheWorkspace) -> Response:
    waiting = await _read_soon(workspace.database, backlog.measure)
    text = generate_latest(metrics.registry) + generate_latest(_Gauges(waiting))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _read_soon(database: Database, query: Callable[[Connection], T]) -> T | None:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), _one_at_a_time:
            return await database.read(query)
    except (Overloaded, TimeoutError):
        return None


class _Gauges(Collector):
    def __init__(self, waiting: backlog.Backlog | None) -> None:
        self._waiting = waiting

    def collect(self) -> Iterator[Metric]:
        yield _gauge("database_up", "Whether the database answered.", bool(self._waiting))
        if not self._waiting:
            return
        queues, held_rules, failing, usd = self._waiting
        now = clock.now()
        depths = {name: queue.depth for name, queue in queues.items()}
        ages = {name: (now - (q.oldest_due_at or now)) / clock.SECOND for name, q in queues.items()}
        yield _gauges("queue_depth", "Work that is due and not yet begun.", "queue", depths)
        yield _gauges("queue_age_seconds", "How long the oldest has been due.", "queue", ages)
        yield _gauges("held_rules", "Rules whose judge answers nothing.", "cause", held_rules)
        yield _gauge("failing_destinations", "Destinations whose last attempt failed.", failing)
        yield _gauge("week_spend_usd", "What all rules have spent this week.", usd)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tracejudge_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"tracejudge_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def worker_app(workspace: Workspace) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.add_middleware(Gate, keys=workspace.keys)
    errors.install(app)
    app.include_router(router)
    return app


class Monitored:
    """Counts the requests to `app`, and lets the metrics key in without asking the database."""

    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self._app = app
        self._workspace = workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBE_PATHS:
            return await self._count(scope, receive, send)
        is_scraper = scope["path"] == "/metrics" and self._has_metrics_key(Request(scope))
        respond = await read_metrics(self._workspace) if is_scraper else self._app
        return await respond(scope, receive, send)

    def _has_metrics_key(self, request: Request) -> bool:
        key, headers = self._workspace.settings.metrics_key, request.headers
        given = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
        expected = key.get_secret_value().strip() if key else ""
        return bool(expected) and hmac.compare_digest(given.strip().encode(), expected.encode())

    async def _count(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            seconds = time.monotonic() - began
            metrics.count_request(_area_of(scope), status, seconds)
            # The route's pattern, since a path or a query may hold a thread's id or a search.
            fields = {"method": scope["method"], "route": getattr(scope.get("route"), "path", None)}
            fields |= {"status": status, "seconds": round(seconds, 4)}
            log.debug("Answered a request", extra={"fields": fields})


def _area_of(scope: Scope) -> str:
    """By now the gate has made the path canonical."""
    if scope["method"] in ("POST", "PATCH") and _INGEST_PATH.fullmatch(scope["path"]):
        return "ingest"
    return "pages" if scope["path"].startswith("/ui/") else "api"
