"""Signing in with a key or a one-time link, and signing out."""

import re
import secrets
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query, Request, Response

from tracejudge.access.keys import PRESET_ID, Key, Role
from tracejudge.access.sign_ins import SignIns
from tracejudge.rules.workspace import Workspace
from tracejudge.web import cookies
from tracejudge.web.errors import FieldErrors
from tracejudge.web.gate import SIGN_IN_PATH
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import TheForm, TheWorkspace, new_router

HOME = "/ui/projects"
_OWN_PAGE = re.compile(r"/ui/[!-~]*")

router = new_router()


async def one_time_link(workspace: Workspace, url: str, landing: str = "") -> str:
    """A link that signs one browser in with the operator's key, or else the oldest admin key."""
    admins = [key for key in await workspace.keys.all() if key.role == Role.ADMIN]
    admin = min(admins, key=lambda key: key.id != PRESET_ID)
    query = {"link": await workspace.sign_ins.new_link(admin)}
    query |= {"next": landing} if landing else {}
    return f"{url}{SIGN_IN_PATH}?{urlencode(query, safe='/')}"


@router.get("/sign-in")
async def show_form(
    request: Request,
    workspace: TheWorkspace,
    link: str = "",
    wanted: Annotated[str, Query(alias="next")] = "",
) -> Response:
    if link and (key := await workspace.sign_ins.use_link(link)):
        return await _admit(request, workspace.sign_ins, key, wanted)
    if request.auth:
        return redirect(request, _landing(wanted))
    # The form's CSRF token needs a cookie too. This one signs nobody in.
    visitor = cookies.session_of(request) or secrets.token_hex(20)
    response = render(
        request,
        "sign_in.html",
        csrf_token=cookies.csrf_token(visitor),
        link_failed=bool(link),
        wanted=_landing(wanted),
    )
    cookies.keep_session(request, response, visitor)
    return response


@router.post("/sign-in")
async def sign_in(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    key = await workspace.keys.identify(token := form.get("key", "").strip())
    peer = request.client.host if request.client else ""
    forwarded_for = ",".join(request.headers.getlist("x-forwarded-for"))
    workspace.keys.guesses.note_sign_in(peer, forwarded_for, token, is_right=bool(key))
    if not key:
        raise FieldErrors({"key": "That key is wrong or revoked."})
    if key.role == Role.INGEST:
        raise FieldErrors({"key": "An ingest key can only send traces. Use a key of another role."})
    return await _admit(request, workspace.sign_ins, key, form.get("next", ""))


@router.post("/sign-out")
async def sign_out(request: Request, workspace: TheWorkspace) -> Response:
    await workspace.sign_ins.end_session(cookies.session_of(request))
    response = redirect(request, SIGN_IN_PATH)
    cookies.keep_session(request, response, "")
    return response


async def _admit(request: Request, sign_ins: SignIns, key: Key, wanted: str) -> Response:
    if request.auth:
        await sign_ins.end_session(cookies.session_of(request))
    response = redirect(request, _landing(wanted))
    cookies.keep_session(request, response, await sign_ins.start_session(key))
    return response


def _landing(wanted: str) -> str:
    return wanted if _OWN_PAGE.fullmatch(wanted) else HOME
