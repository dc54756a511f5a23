"""Replies: a rendered template, or a move to another page."""

from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from tracejudge.access.keys import Role
from tracejudge.web import cookies, formats, setup_lines, time_ranges

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("tracejudge.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(formats.FILTERS)
templates.globals.update(TIME_PRESETS=time_ranges.PRESETS, setup_lines=setup_lines)


def render(request: Request, template: str, /, *, status: int = 200, **values: Any) -> Response:
    """A whole page or a fragment of one."""
    role = request.auth and request.auth.role
    scheme = "https" if cookies.is_behind_tls(request) else "http"
    common = {
        "origin": f"{scheme}://{request.url.netloc}",
        "request": request,
        "viewer": request.auth,
        "can_edit": role in (Role.ADMIN, Role.MEMBER),
        "is_admin": role == Role.ADMIN,
        "csrf_token": cookies.csrf_token(cookies.session_of(request)),
        "url_with": partial(url_with, request),
        "time_query": time_ranges.query_of(request),
    }
    page = templates.get_template(template).render(common | values)
    return HTMLResponse(page, status, {"Content-Security-Policy": POLICY})


def redirect(request: Request, path: str, notice: str = "") -> Response:
    """`notice` is shown briefly on the page that follows."""
    if is_from_script(request):
        return Response(status_code=204, headers={"X-Location": path, "X-Notice": quote(notice)})
    return RedirectResponse(path, 303)


def url_with(request: Request, path: str = "", /, **changes: object) -> str:
    """This page's query with `changes`, on `path` or this page. None removes a parameter."""
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
    query = urlencode(kept + [(k, str(v)) for k, v in changes.items() if v is not None])
    return (path or request.scope["raw_path"].decode()) + (f"?{query}" if query else "")


def is_from_script(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "fetch"
