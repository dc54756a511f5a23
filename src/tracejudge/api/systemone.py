"""TypeSafe's System One API in front of every judge, for TypeSafe's own SDKs to call."""

import asyncio
import math
import uuid
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, ValidationError

from tracejudge.api.bodies import read_body
from tracejudge.api.replies import TypedError
from tracejudge.api.replies import systemone as replies
from tracejudge.api.route import Described
from tracejudge.api.routing import EDITORS, READERS, new_router
from tracejudge.domain import jsontext
from tracejudge.domain.answers import Answer
from tracejudge.domain.errors import Invalid, Overloaded, TooLarge, UserError
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Content, Questions
from tracejudge.ingest import values
from tracejudge.judges import wire
from tracejudge.judges.fields import is_empty, without_media
from tracejudge.judges.protocol import (
    Crashed,
    Denied,
    Judge,
    JudgeInfo,
    NotReady,
    RateLimited,
    Skipped,
    Unavailable,
)
from tracejudge.judges.registry import Judges
from tracejudge.judges.remote.connection import TooLong
from tracejudge.judges.remote.systemone import SERVER

SDK_DEFAULT = "jev-latest"
BODY_LIMIT = 32 * 2**20
MOST_QUESTIONS = 1_000
MOST_WAITING = 1_024
"""Requests for one judge. A slow judge turns its own callers away, and no other's."""

_NO_IMAGES = "Only text is judged here: images and box questions are not supported."
_RELEASE_DATE = "1970-01-01"  # the schema demands one, and we do not know a model's

# The SDKs retry 429 and 5xx. A judge's own key is not the caller's, so its refusal is no 401.
_ERRORS: list[tuple[tuple[type[UserError], ...], int, str]] = [
    ((TooLong, Skipped), 400, "max_tokens_exceeded"),
    ((TooLarge,), 413, "request_too_large"),
    ((NotReady, Denied), 424, "judge_not_ready"),
    ((RateLimited, Overloaded), 429, "rate_limit_error"),
    ((Unavailable, Crashed), 502, "judge_unavailable"),
    ((UserError,), 400, "api_usage_error"),
]


_ERROR_SHAPES = dict.fromkeys((400, 413, 415, 424, 429, 502), TypedError) | {
    422: replies.FieldFaults
}


class Asked(BaseModel):
    model: str = SDK_DEFAULT
    state: Content
    questions: Questions = Field(min_length=1, max_length=MOST_QUESTIONS)


def router(judges: Judges) -> APIRouter:
    routes = new_router("System One", prefix="")
    waiting: WeakKeyDictionary[Judge, int] = WeakKeyDictionary()

    def spec_for(model: str) -> JudgeSpec:
        return JudgeSpec(model=judges.settings.served_default if model == SDK_DEFAULT else model)

    async def answer(asked: Asked, *, fresh: bool) -> JsonObject:
        spec = spec_for(asked.model)
        judge = await judges.get(spec)
        if judge.info.host is None and not await judges.is_ready(spec):
            raise NotReady(
                f"The model of {judge.info.name} is not on this server, and a request cannot "
                f"download it. Run `tracejudge judge` there once with --model {judge.info.name}."
            )
        if waiting.get(judge, 0) >= MOST_WAITING:
            raise Overloaded(f"{judge.info.name} has too many requests waiting.")
        waiting[judge] = waiting.get(judge, 0) + 1
        try:
            # This goes on when the client hangs up, so that its repeat can join the work.
            verdict = await judge.judge(asked.state, asked.questions, fresh=fresh)
        except Skipped as error:
            if await asyncio.to_thread(_has_no_text, asked.state):
                raise Invalid(str(error)) from None
            raise
        finally:
            waiting[judge] -= 1
        models = {each.model for each in verdict.results.values() if isinstance(each, Answer)}
        usage = {"input_tokens": verdict.input_tokens, "output_tokens": 0}
        answers = wire.write_answers(verdict)
        return {"model": "+".join(sorted(models)), **answers, "usage": usage, "server": SERVER}

    @routes.post(
        "/v1/systemone", dependencies=EDITORS, response_model=replies.Answers, summary="Ask a judge"
    )
    @Described(body=Asked, errors=_ERROR_SHAPES)
    async def system_one(request: Request) -> Response:
        """Answer questions about a state, with the judge that `model` names."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            return _error(415, "api_usage_error", _NO_IMAGES)
        try:
            asked = _read(await read_body(request, limit=BODY_LIMIT))
            fresh = "no-cache" in request.headers.get("cache-control", "")
            return _reply(200, await answer(asked, fresh=fresh))
        except ValidationError as error:
            faults = error.errors(include_url=False, include_context=False, include_input=False)
            return _reply(422, {"detail": [f | {"loc": ["body", *f["loc"]]} for f in faults[:20]]})
        except UserError as error:
            return _user_error(error)

    @routes.get(
        "/v1/models", dependencies=READERS, response_model=replies.Models, summary="List models"
    )
    async def models() -> Response:
        """The judges that are set up, by the names that `model` takes."""
        default = await judges.get(spec_for(SDK_DEFAULT))
        listed = [_model(SDK_DEFAULT, default.info)]
        for info in await judges.catalogue():
            if info.name != SDK_DEFAULT and await judges.is_ready(JudgeSpec(model=info.name)):
                listed.append(_model(info.name, info))
        return _reply(200, {"models": listed})

    return routes


def _read(body: bytes) -> Asked:
    fields = values.parse(body)
    if isinstance(fields, dict):
        questions = fields.get("questions")
        kinds = questions.values() if isinstance(questions, dict) else ()
        if fields.get("assets") or any(
            isinstance(q, dict) and q.get("type") == "box" for q in kinds
        ):
            raise Invalid(_NO_IMAGES)
    return Asked.model_validate(fields)


def _has_no_text(state: Content) -> bool:
    return is_empty(without_media(state)[0])


def _model(name: str, info: JudgeInfo) -> JsonObject:
    alias = "" if name == info.name else f"Here this means {info.name}."
    place = f"Sends states to {info.host}." if info.host else "Runs on this server."
    description = " ".join([alias, place, *info.notices]).strip()
    return {"name": name, "description": description, "release_date": _RELEASE_DATE}


def _user_error(error: UserError) -> Response:
    status, kind = next((s, k) for types, s, k in _ERRORS if isinstance(error, types))
    wait = math.ceil(getattr(error, "retry_after", None) or 1)
    return _error(status, kind, str(error), {"retry-after": str(wait)} if status == 429 else None)


def _error(
    status: int, kind: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    return _reply(status, {"detail": {"error_type": kind, "message": message}}, headers)


def _reply(status: int, body: Json, headers: Mapping[str, str] | None = None) -> Response:
    headers = {"x-typesafe-request-id": f"req_{uuid.uuid4().hex}", **(headers or {})}
    return Response(jsontext.dumps(body), status, headers, "application/json")
