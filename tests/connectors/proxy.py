"""Makes a tracejudge server look like hosted LangSmith, by the SDK's types and the documentation.

It adds the rate limits, short pages and faults. It takes away what is tracejudge's alone: other
routes, parameters and fields, and our lenience over windows, scores and repeated ids. A call that
LangSmith would not take is refused, and noted in `mistakes`.
"""

import asyncio
import base64
import json
import random
import re
import threading
import time
import uuid
from collections import Counter, defaultdict, deque
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple, get_args

import aiohttp
from aiohttp import web
from langsmith import schemas, types
from langsmith.types.rule import EvaluatorStructured

KEY = "lsv2_sk_for_the_proxy"
LIMITS = {"query": (10, 10), "long query": (3, 10), "write": (5000, 60), "other": (2000, 60)}
FAULTS = ("500", "503", "429", "page of HTML", "hang-up before", "hang-up after")
FEEDBACK_PARAMETERS = {
    *("session", "run", "feedback_thread_id", "key", "source", "min_created_at", "max_created_at"),
    *("include_user_names", "limit", "offset"),
}


class Call(NamedTuple):
    method: str
    path: str
    headers: dict
    body: dict


class Refusal(Exception):
    pass


def expect(condition, what):
    if not condition:
        raise Refusal(what)


@cache
def _names(model):
    return {field.alias or name for name, field in model.model_fields.items()}


def only(record, model):
    names = _names(model)
    return {name: value for name, value in record.items() if name in names}


class Proxy:
    """`speed` makes the limits' clock run faster. Attributes may be changed while it runs."""

    def __init__(self, far, *, speed):
        self.far, self.speed = far, speed
        self.longest_page = 400
        self.fault_rate = 0.0
        self.intercept = lambda call: None
        """May return a response, in place of the far side's."""
        self.more_rules = []
        self.buffers = False
        """Pass feedback on only when some is read, or at `flush`. That is much quicker."""
        self.calls, self.mistakes = [], []
        self.faults, self.throttled = Counter(), Counter()
        self.written = set()
        self._unsaved, self._saving = [], asyncio.Lock()
        self._times = defaultdict(deque)
        self._dice = random.Random(8)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        for closing in (self._runner.cleanup, self._http.close):
            asyncio.run_coroutine_threadsafe(closing(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def sent(self, method, path):
        return [call for call in self.calls if call.method == method and path in call.path]

    def flush(self):
        asyncio.run_coroutine_threadsafe(self._save_feedback(), self._loop).result()

    async def _start(self):
        self._http = aiohttp.ClientSession(self.far.url, headers={"x-api-key": self.far.key})
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None))
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        try:
            body = json.loads(await request.read() or "{}")
        except ConnectionError:
            return web.Response(status=400)
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.calls.append(call := Call(request.method, request.path, headers, body))
        if (scripted := self.intercept(call)) is not None:
            return scripted
        if headers.get("x-api-key") != KEY:
            return web.json_response({"detail": "Invalid token"}, status=401)
        fault = self._dice.choice(FAULTS) if self._dice.random() < self.fault_rate else None
        self.faults[fault] += 1
        if self._is_over_limit(call) or fault == "429":
            return web.Response(status=429, headers={"Retry-After": str(10 / self.speed)})
        if fault in ("500", "503"):
            return web.Response(status=int(fault))
        if fault == "page of HTML":
            return web.Response(text="<html>Bad gateway</html>", content_type="text/html")
        try:
            reply = None if fault == "hang-up before" else await self._answer(call, request.query)
        except Refusal as refusal:
            self.mistakes.append(f"{call.method} {call.path}: {refusal}")
            return web.json_response({"detail": str(refusal)}, status=422)
        if fault:
            request.transport and request.transport.abort()
            return web.Response(status=502)
        return web.json_response(reply[1], status=reply[0])

    def _is_over_limit(self, call):
        kind = "write" if (call.method, call.path) == ("POST", "/api/v1/feedback") else "other"
        if call.path.endswith("/runs/query"):
            start, end = _window(call.body)
            kind = "long query" if end - start > timedelta(days=7) else "query"
        (most, seconds), times, now = LIMITS[kind], self._times[kind], time.monotonic()
        while times and times[0] <= now - seconds / self.speed:
            times.popleft()
        if len(times) >= most:
            self.throttled[kind] += 1
            return True
        times.append(now)
        return False

    async def _forward(self, call, query=None, body=None):
        async with self._http.request(call.method, call.path, params=query, json=body) as reply:
            return reply.status, await reply.json()

    async def _answer(self, call, query):
        if call.method != "POST":
            await self._save_feedback()
        match call.method, re.sub(r"/[0-9a-f-]{36}$", "/ID", call.path):
            case "POST", "/api/v2/runs/query":
                return await self._query_runs(call)
            case "GET", "/api/v2/sessions":
                expect(query.keys() <= types.SessionListV2Params.__annotations__.keys(), query)
                status, page = await self._forward(call, query)
                return status, page | {"items": [only(p, types.Session) for p in page["items"]]}
            case "GET", "/api/v2/runs/rules":
                return await self._list_rules(call, query)
            case "POST", "/api/v1/feedback":
                return await self._create_feedback(call)
            case "GET", "/api/v1/feedback":
                return await self._list_feedback(call, query)
            case "GET" | "DELETE", "/api/v1/feedback/ID":
                status, entry = await self._forward(call)
                return status, only(entry, schemas.Feedback)
        raise Refusal("not a call that the connector may make")

    async def _query_runs(self, call):
        body = call.body
        expect(body.keys() <= types.RunQueryV2Params.__annotations__.keys(), "an unknown field")
        expect(set(body.get("selects", ())) <= set(get_args(types.RunSelectField)), "selects")
        expect(body.get("project_ids") and body.get("page_size", 1) <= 1000, "project or page")
        start, end = _window(body)
        expect(timedelta(0) < end - start <= timedelta(days=401), "the window")
        body = body | {
            "min_start_time": start.isoformat(),
            "max_start_time": (end - timedelta(microseconds=1)).isoformat(),
            "page_size": min(body.get("page_size", 100), self.longest_page),
            "cursor": base64.b64decode(body.get("cursor", "")).decode() or None,
        }
        status, page = await self._forward(call, body=body)
        expect(status == 200, page)
        cursor = page["next_cursor"] and base64.b64encode(page["next_cursor"].encode()).decode()
        return status, {"items": [only(r, types.Run) for r in page["items"]], "next_cursor": cursor}

    async def _list_rules(self, call, query):
        expect(query.keys() <= types.EvaluatorListV2Params.__annotations__.keys(), query)
        _, page = await self._forward(call, {"project_id": query["project_id"]})
        rules = [_as_hosted(only(rule, types.Rule)) for rule in page["items"]] + self.more_rules
        at = int(query.get("cursor", 0))
        following = str(at + 2) if at + 2 < len(rules) else None
        return 200, {"items": rules[at : at + 2], "next_cursor": following}

    async def _list_feedback(self, call, query):
        expect(query.keys() <= FEEDBACK_PARAMETERS, query)
        expect(int(query["limit"]) <= 100, "the limit is 100")
        status, entries = await self._forward(call, query)
        if query.get("include_user_names") != "true":
            for entry in entries:
                (entry["feedback_source"] or {}).pop("user_name", None)
        return status, [only(entry, schemas.Feedback) for entry in entries]

    async def _create_feedback(self, call):
        entry = call.body
        expect(entry.keys() <= schemas.FeedbackCreate.model_fields.keys(), "an unknown field")
        expect(entry.get("session_id") and len(entry["key"]) <= 180, "project or key")
        expect(round(entry.get("score", 0), 4) == entry.get("score", 0), "over 4 decimals")
        if "feedback_thread_id" in entry:
            expect("run_id" not in entry, "a thread and a run")
        else:
            expect(entry.keys() >= {"run_id", "trace_id", "start_time"}, "no run")
        # The worst that an undocumented repeat could do is to be stored again.
        if entry["id"] in self.written:
            entry = entry | {"id": str(uuid.uuid4())}
        self.written.add(entry["id"])
        self._unsaved.append(entry)
        if not self.buffers:
            await self._save_feedback()
        return 200, only(entry, schemas.Feedback)

    async def _save_feedback(self):
        async with self._saving:
            entries, self._unsaved = self._unsaved, []
            await self._send_feedback(entries)

    async def _send_feedback(self, entries):
        parts = [
            f'--b\r\nContent-Disposition: form-data; name="feedback.{entry["id"]}"\r\n\r\n'
            f"{json.dumps(entry)}\r\n"
            for entry in entries
        ]
        if parts:
            body = "".join([*parts, "--b--\r\n"]).encode()
            headers = {"Content-Type": "multipart/form-data; boundary=b"}
            async with self._http.post("/runs/multipart", data=body, headers=headers) as reply:
                expect(await reply.json() == {}, "the far server did not take it")


def _window(body):
    end = datetime.fromisoformat(body.get("max_start_time") or datetime.now(UTC).isoformat())
    start = body.get("min_start_time")
    return datetime.fromisoformat(start) if start else datetime.now(UTC) - timedelta(days=1), end


def _as_hosted(rule):
    """The SDK's type has no `questions`, and says that the schema comes from them."""
    for evaluator in rule["evaluators"] or ():
        ours = evaluator["structured"]
        properties = {key: _schema_of(asked) for key, asked in ours["questions"].items()}
        hosted = {"schema": {"type": "object", "properties": properties}}
        evaluator["structured"] = only(ours, EvaluatorStructured) | hosted
    return rule


def _schema_of(asked):
    shape = {
        "noul": {"type": "number", "minimum": 0, "maximum": 1},
        "choice": {"type": "string", "enum": list(asked.get("options", ()))},
        "score": {"type": "number"},
    }
    return shape[asked["type"]] | {"description": asked["instructions"]}
