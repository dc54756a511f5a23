"""Damaged bodies and odd parameters get an answer, and never a 500."""

import contextlib
import io
import json
from unittest.mock import patch
from urllib.parse import quote

from fastapi.dependencies.utils import get_flat_params
from hypothesis import given
from hypothesis import strategies as st

from tests.guards.routes import every_route, filled
from tests.ingest.wire import MULTIPART, PROTOBUF, export, multipart, span, storable
from tests.web.browser import Visitor
from tracejudge.domain.errors import UserError
from tracejudge.ingest import oversize
from tracejudge.ingest.langsmith import read_batch
from tracejudge.ingest.multipart import parts, read_multipart
from tracejudge.ingest.otlp import read_otlp

ID = "00000000-0000-4000-8000-000000000001"
JSON = "application/json"
RUN = {"id": ID, "name": "bot", "start_time": "2027-01-01T00:00:00", "inputs": {"q": [1, "a"]}}
SPAN = {
    "traceId": "01" * 16,
    "spanId": "02" * 8,
    "startTimeUnixNano": "1700000000000000000",
    "attributes": [{"key": "gen_ai.prompt.0.content", "value": {"intValue": "1"}}],
}
BODIES = [
    (read_batch, JSON, json.dumps({"post": [RUN], "patch": [RUN]}).encode()),
    (
        lambda body: read_multipart(body, MULTIPART),
        MULTIPART,
        multipart(
            (f"post.{ID}", RUN),
            (f"post.{ID}.extra", {"metadata": {"a": 1}}),
            (f"attachment.{ID}.note", b"Hello"),
            (f"feedback.{ID}", {"key": "k", "score": 1, "feedback_source": {"type": "api"}}),
        ),
    ),
    (
        lambda body: read_otlp(body, PROTOBUF, None),
        PROTOBUF,
        export(
            span({"input.value": "{}", "tag.tags": ["a"]}), resource={"a": 1}
        ).SerializeToString(),
    ),
    (
        lambda body: read_otlp(body, JSON, None),
        JSON,
        json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}).encode(),
    ),
]
PIECES = st.binary(max_size=3) | st.sampled_from([b"\r\n", b'"', b"[]", b"{}", b"-", b"9" * 30])
DAMAGE = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 8), PIECES), min_size=1, max_size=3)


@given(DAMAGE)
def test_a_damaged_body_is_read_or_refused(damage):
    for read, content_type, body in BODIES:
        for place, length, piece in damage:
            at = place % len(body)
            body = body[:at] + piece + body[at + length :]
        with contextlib.suppress(UserError):
            storable(read(body))
        with contextlib.suppress(UserError):
            storable(read(thinned(body, content_type, 7)))


def thinned(body, content_type, step, most=oversize.MAX_PIECE_BYTES):
    with patch.multiple(oversize, _STEP=step, MAX_PIECE_BYTES=most):
        is_otlp = content_type == PROTOBUF
        return oversize.thinned(io.BytesIO(body).read, content_type, 10**6, is_otlp=is_otlp)


@given(st.lists(st.text('a"\\\n', max_size=12)), st.integers(1, 9))
def test_thinning_json_leaves_out_the_long_strings_and_nothing_else(texts, step):
    mark = oversize._MARK.decode()
    wanted = [text if len(json.dumps(text)) - 2 <= 8 else mark for text in texts]
    assert json.loads(thinned(json.dumps(texts).encode(), JSON, step, most=8)) == wanted


@given(st.lists(st.sampled_from([0, 5, 900, 1500])), st.integers(100, 200))
def test_thinning_multipart_leaves_out_the_long_parts_and_nothing_else(sizes, step):
    sent = [("first", b"a")] + [(f"p{n}", b"\r\n--B" * (size // 5)) for n, size in enumerate(sizes)]
    found = parts(thinned(multipart(*sent), MULTIPART, step, most=600), MULTIPART)
    wanted = [(name, content if len(content) < 600 else oversize._MARK) for name, content in sent]
    assert [(part.name, part.content) for part in found] == wanted


NUL, HUGE = "a\0b", "9" * 30


def odd_requests(ids):
    """Each parameter that a module's reading routes take, with the others as they should be."""
    usual = {"project_id": ids["project_id"], "thread_id": ids["thread_id"]}
    paths = {
        (route.endpoint.__module__, parameter.alias): path
        for (method, path), route in every_route().items()
        if method == "GET"
        for parameter in get_flat_params(route.dependant)
    }
    for (_, name), path in paths.items():
        if f"{{{name}" in path:
            yield filled(path.replace("{id}", "%00"), ids | {name: quote(NUL)}), usual
        else:
            yield from ((filled(path, ids), usual | {name: odd}) for odd in (NUL, HUGE))


def test_odd_parameters(postgres_home):
    """PostgreSQL is the stricter about both."""
    server = postgres_home.server
    http = Visitor(server).sign_in().http
    http.headers["x-api-key"] = server.key
    replies = (http.get(server.url + path, params=q) for path, q in odd_requests(postgres_home.ids))
    assert [reply.url for reply in replies if reply.status_code >= 500] == []
