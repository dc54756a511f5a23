"""Traces coming in. A 2xx follows the commit."""

import asyncio
from collections.abc import Callable, Mapping
from importlib.metadata import version

from fastapi import HTTPException, Request, Response

from tracejudge.access.keys import Role
from tracejudge.api import bodies
from tracejudge.api.bodies import MIB
from tracejudge.api.replies import ingest as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import ANY_KEY, READERS, SENDERS, Id, Limit, TheDatabase, new_router
from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid, Overloaded, TooLarge
from tracejudge.ingest import langsmith, oversize
from tracejudge.ingest.multipart import read_multipart
from tracejudge.ingest.otlp import otlp_reply, read_otlp
from tracejudge.monitoring import metrics
from tracejudge.review import sent
from tracejudge.store.tracing import rejections

router = new_router("ingest", prefix="")

BODY_LIMIT = 128 * MIB
THINNED_LIMIT = 512 * MIB
"""A compressed body is read this far, for the sake of the runs beside a huge one."""
MOST_WAITING_BYTES = 64 * MIB
"""With this much accepted and not yet stored, senders are told to come back."""
_PARSE_INLINE_BELOW = MIB

_RUN_PARTS = {
    "multipart/form-data": "JSON parts named `post.ID`, `patch.ID` and `feedback.ID`, with fields "
    "apart as in `post.ID.inputs`; files as `attachment.ID.NAME`."
}
_PROTOBUF = {"application/x-protobuf": "The same message in Protocol Buffers."}

SDK_SETTINGS = {
    "version": "0.18.0",  # of the LangSmith API, which the SDKs compare with their own
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        # A post and a patch for 200 runs, so that a busy sender makes fewer commits.
        "size_limit": 400,
        "size_limit_bytes": 20 * MIB,
        "scale_up_qsize_trigger": 1000,
        "scale_up_nthreads_limit": 16,
        "scale_down_nempty_trigger": 4,
    },
    "instance_flags": {
        "zstd_compression_enabled": True,
        "gzip_body_enabled": True,
        "dataset_examples_multipart_enabled": True,
    },
}


class Intake:
    def __init__(self) -> None:
        self._waiting_bytes = 0
        self._thinning = asyncio.Lock()

    async def take(self, request: Request, read: Callable[[bytes], Batch]) -> Batch:
        body = await bodies.receive(request, BODY_LIMIT)
        try:
            body = bodies.decompress(body, bodies.encoding_of(request), BODY_LIMIT)
        except TooLarge as error:
            refusal = str(error)
        else:
            return await self._store(request, body, read)
        try:
            async with self._thinning:
                body = await asyncio.to_thread(_thinned, request, body)
            return await self._store(request, body, lambda b: oversize.reject_marked(read(b)))
        except Invalid:
            raise TooLarge(refusal) from None

    async def _store(self, request: Request, body: bytes, read: Callable[[bytes], Batch]) -> Batch:
        if self._waiting_bytes >= MOST_WAITING_BYTES:
            raise Overloaded("Traces are coming faster than they can be stored.")
        self._waiting_bytes += len(body)
        try:
            is_small = len(body) < _PARSE_INLINE_BELOW
            batch = read(body) if is_small else await asyncio.to_thread(read, body)
            if request.auth.role == Role.REVIEWER and (batch.runs or batch.attachments):
                raise HTTPException(403, "A reviewer's key can send feedback, but no runs.")
            database = request.app.state.workspace.database
            batch.rejections += await database.write(sent.save_batch, batch, request.auth)
        finally:
            self._waiting_bytes -= len(body)
        metrics.count_batch(batch, len(body))
        return batch


def _thinned(request: Request, compressed: bytes) -> bytes:
    read = bodies.reader_of(compressed, bodies.encoding_of(request), THINNED_LIMIT)
    content_type = request.headers.get("content-type", "")
    is_otlp = request.url.path.endswith("/traces")
    return oversize.thinned(read, content_type, BODY_LIMIT, is_otlp=is_otlp)


async def _take(request: Request, read: Callable[[bytes], Batch]) -> Batch:
    intake: Intake = request.app.state.intake
    return await intake.take(request, read)


def _accepted(batch: Batch) -> Response:
    return reply({"rejected": batch.rejections[:100]} if batch.rejections else {}, 202)


@router.get(
    "/api/v1/info",
    dependencies=ANY_KEY,
    response_model=replies.ServerInfo,
    summary="Read the SDKs' settings",
)
async def info() -> Response:
    """What the LangSmith SDKs ask before they send anything."""
    return reply(SDK_SETTINGS | {"tracejudge_version": version("tracejudge")})


@router.post(
    "/api/v1/runs/multipart",
    dependencies=ANY_KEY,
    response_model=replies.Accepted,
    status_code=202,
    summary="Send runs in parts",
)
@Described(takes=_RUN_PARTS)
async def ingest_multipart(request: Request) -> Response:
    """Python sends feedback this way when it knows the trace, so a reviewer may too."""
    content_type = request.headers.get("content-type", "")
    return _accepted(await _take(request, lambda body: read_multipart(body, content_type)))


@router.post(
    "/api/v1/runs/batch",
    dependencies=SENDERS,
    response_model=replies.Accepted,
    status_code=202,
    summary="Send runs in a batch",
)
@Described(body=replies.RunBatch)
async def ingest_batch(request: Request) -> Response:
    return _accepted(await _take(request, langsmith.read_batch))


@router.post("/api/v1/runs", dependencies=SENDERS, response_model=replies.Accepted, status_code=202)
@Described(body=replies.SentRun)
async def create_run(request: Request) -> Response:
    return _accepted(await _take(request, langsmith.read_post))


@router.patch(
    "/api/v1/runs/{run_id}", dependencies=SENDERS, response_model=replies.Accepted, status_code=202
)
@Described(body=replies.RunChange)
async def update_run(request: Request, run_id: Id) -> Response:
    return _accepted(await _take(request, lambda body: langsmith.read_patch(run_id, body)))


@router.post(
    "/v1/traces", dependencies=SENDERS, response_model=replies.OtlpReply, summary="Send OTLP spans"
)
@router.post(
    "/api/v1/otel/v1/traces",
    dependencies=SENDERS,
    response_model=replies.OtlpReply,
    summary="Send OTLP spans",
)
@Described(body=replies.OtlpRequest, takes=_PROTOBUF, gives=_PROTOBUF)
async def ingest_otlp(request: Request) -> Response:
    content_type = request.headers.get("content-type", "")
    project = _project_in(request.headers)
    batch = await _take(request, lambda body: read_otlp(body, content_type, project))
    content, media_type = otlp_reply(batch, content_type)
    return Response(content, media_type=media_type)


def _project_in(headers: Mapping[str, str]) -> str | None:
    name = headers.get("langsmith-project", "")
    if agent := headers.get("langsmith-agent-id"):
        name = langsmith.agent_project(agent, headers.get("langsmith-agent-environment", "default"))
    try:
        # Header bytes are read as Latin-1, which Python's clients write. Most others write UTF-8.
        return name.encode("latin-1").decode() or None
    except UnicodeError:
        return name


@router.get("/api/v1/rejections", dependencies=READERS)
async def list_rejections(database: TheDatabase, limit: Limit = 100) -> replies.Rejections:
    """Records that could not be stored: how many in all, and the latest with their reasons."""
    rows = await database.read(rejections.latest, limit)
    latest = [replies.PastRejection.of(row, time=row.received_at) for row in rows]
    return replies.Rejections(total=await database.read(rejections.total), latest=latest)
