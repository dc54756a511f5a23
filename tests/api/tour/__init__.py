"""A walk through the whole API: with the real SDKs where they have a call, and by hand elsewhere.

It records each reply, and the name of each SDK call, for tests/api/test_reference.py.
"""

import json
from types import GeneratorType
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx2
import requests
from langsmith import Langsmith

from tests.rig import Rig
from tracejudge.api.gate import canonical_path


class Exchange(NamedTuple):
    method: str
    path: str
    status: int
    media_type: str
    reply: object


class Noting:
    """Stands in for a client or one of its resources, and notes what is called."""

    def __init__(self, target, calls, name=""):
        self._target, self._calls, self._name = target, calls, name

    def __getattr__(self, name):
        return Noting(getattr(self._target, name), self._calls, f"{self._name}.{name}".strip("."))

    def __call__(self, *arguments, **options):
        self._calls.add(self._name)
        result = self._target(*arguments, **options)
        return list(result) if isinstance(result, GeneratorType) else result


class Tour(Rig):
    def __init__(self, server, far_server, jev, receiver):
        self.far_server = far_server
        self.exchanges, self.client_calls, self.api_calls = [], set(), set()
        session = requests.Session()
        for each in (session, server.http):
            each.hooks["response"].append(self._record)
        super().__init__(server, jev)
        self.receiver, self.call, self.id = receiver, server.call, self.project["id"]
        client = server.client(session=session, auto_batch_tracing=False)
        self.client = Noting(client, self.client_calls)
        http = httpx2.Client(event_hooks={"response": [httpx2.Response.read, self._record]})
        api = Langsmith(base_url=server.url, api_key=server.key, http_client=http)
        self.api = Noting(api, self.api_calls)

    def _record(self, reply, **_):
        media_type = reply.headers.get("content-type", "").partition(";")[0]
        content = json.loads(reply.content) if media_type == "application/json" else reply.content
        path = canonical_path(urlsplit(str(reply.url)).path)
        exchange = Exchange(reply.request.method, path, reply.status_code, media_type, content)
        self.exchanges.append(exchange)
