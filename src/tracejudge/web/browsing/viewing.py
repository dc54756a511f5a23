"""What the run page and the thread page share."""

from typing import Any

from fastapi import Request, Response

from tracejudge.web.browsing import contents, readings
from tracejudge.web.browsing.passages import render_clipped

_HELPERS = {
    "content_of": contents.content_of,
    "indented": contents.indented,
    "read": readings.of_feedback,
    "details_of": readings.details_of,
}


async def show(request: Request, name: str, /, **values: Any) -> Response:
    return await render_clipped(request, f"browsing/{name}.html", **_HELPERS, **values)
