"""What the run page and the thread page share."""

from typing import Any

from fastapi import Request, Response

from tracejudge.review import prompts
from tracejudge.web.browsing import contents, readings
from tracejudge.web.browsing.passages import render_clipped

HELPERS = {
    "content_of": contents.content_of,
    "indented": contents.indented,
    "read_wire": readings.of_answer,
    "read": readings.of_feedback,
    "prompt_of": prompts.of_question,
}


async def show(request: Request, name: str, /, **values: Any) -> Response:
    return await render_clipped(request, f"browsing/{name}.html", **HELPERS, **values)
