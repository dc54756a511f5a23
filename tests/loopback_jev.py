"""A System One server on loopback, written from TypeSafe's documentation.

    with LoopbackJev(key="secret") as jev:
        jev.script(rate_limited(retry_after=1), status(500), HANG, GARBAGE)  # then it answers
        ...  # jev.url, jev.requests, jev.most_in_flight

It also speaks OpenAI's Decisions API. For benchmarks: `python -m tests.loopback_jev --port P`.
It shares no code with the product, so that the two can disagree.
"""

import argparse
import asyncio
import contextlib
import json
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

MODEL = "jev-1.13.0"


@dataclass
class Scripted:
    """A reply to give instead of an answer. With no status, the request is never answered."""

    status: int | None
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    status: int | None = None


def status(code, body=None, **headers):
    body = {"detail": f"Scripted {code}"} if body is None else body
    return Scripted(code, body, {name.replace("_", "-"): str(v) for name, v in headers.items()})


def rate_limited(retry_after=0):
    return status(429, retry_after=retry_after)


def api_error(code, error_type, message=None):
    detail = {"error_type": error_type} | ({"message": message} if message else {})
    return Scripted(code, {"detail": detail})


HANG = Scripted(None)
GARBAGE = Scripted(200, b"<html>Welcome to the proxy</html>")
UNAUTHORIZED = api_error(401, "authentication_error", "Invalid API key.")


def chances_for(state, names):
    """Made up from the state and each outcome's name, so the same in any order."""
    seed = zlib.crc32((state if isinstance(state, str) else compact(state)).encode())
    weights = [(zlib.crc32(name.encode(), seed) % 97 + 1) ** 2 for name in names]
    return [weight / sum(weights) for weight in weights]


def answer_for(state, question):
    """What this server says, rounded to two decimals as Jev does."""
    kind, criteria = question["type"], question.get("criteria")
    if kind == "noul":
        # Never quite sure, so that escalating below a confidence of 1 escalates every state.
        yes = round(chances_for(state, ["true", "false"])[0], 2)
        return {"type": kind, "noul": min(max(yes, 0.01), 0.99)}
    names = list(criteria) if kind == "choice" else [str(i) for i in range(len(criteria))]
    chances = chances_for(state, names)
    count, top = len(names), chances.index(max(chances))
    answer = {
        "type": kind,
        "probabilities": {n: round(p, 2) for n, p in zip(names, chances, strict=True)},
    }
    if kind == "choice":
        confidence = (chances[top] - 1 / count) / (1 - 1 / count)
        return answer | {"choice": names[top], "confidence": round(confidence, 2)}
    spread = sum(p * abs(i - top) for i, p in enumerate(chances))
    widest = sum(abs(i - (count - 1) / 2) for i in range(count)) / count
    return answer | {
        "score": round(sum(i * p for i, p in enumerate(chances)), 2),
        "confidence": round(max(0, 1 - spread / widest), 2),
        "legend": dict(zip(names, criteria, strict=True)),
    }


def decision_for(state, question):
    """The same answer in OpenAI's format. It refuses a question that says REFUSE."""
    kind, head = question["type"], {"type": question["type"], "name": question.get("name")}
    if "REFUSE" in question["instructions"]:
        return head | {"type": "refusal"}
    if kind == "predicate":
        return head | {"probability": answer_for(state, {"type": "noul"})["noul"]}
    if kind == "choice":
        values = [choice["value"] for choice in question["choices"]]
        answer = answer_for(state, {"type": kind, "criteria": values})
        listed = [{"value": v, "probability": p} for v, p in answer["probabilities"].items()]
    else:
        labels = [level["label"] for level in question["levels"]]
        answer = answer_for(state, {"type": kind, "criteria": labels})
        listed = [
            {"value": int(level), "label": label, "probability": answer["probabilities"][level]}
            for level, label in answer.pop("legend").items()
        ]
    return head | answer | {"probabilities": listed}


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def schema_fault(body):
    for name, kinds in (("model", str), ("state", str | dict | list), ("questions", dict)):
        if not isinstance(body.get(name), kinds) or body[name] == {}:
            detail = [{"loc": ["body", name], "msg": "Field required", "type": "missing"}]
            return Scripted(422, {"detail": detail})
    for question in body["questions"].values():
        most = {"noul": 2, "choice": 255, "score": 10}.get(question.get("type"))
        if most is None or question.keys() - {"type", "instructions", "criteria"}:
            return api_error(400, "api_usage_error", "Unknown question type or field.")
        if len(question.get("criteria") or ()) > most:
            return Scripted(400, {"detail": f"At most {most} are allowed."})
    return None


class LoopbackJev:
    """Every attribute may be changed while it runs."""

    def __init__(self, *, key=None, delay=0.0, port=0, record=True):
        self.key = key
        """The one key that is accepted; None accepts any or none."""
        self.delay = delay
        self.model = MODEL
        self.longest_state = 128_000
        """In characters."""
        self.outage = None
        """A scripted reply that every request gets until this is None again."""
        self.answer_for = answer_for
        self.requests = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._script = deque()
        self._port = port
        self._record = record

    def script(self, *replies):
        """Give these replies to the next requests, one each."""
        self._script.extend(replies)

    @property
    def answered(self):
        return [request for request in self.requests if request.status == 200]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        self.host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"http://{self.host}"

    async def _handle(self, http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Request(http.path, headers, json.loads(await http.content.read() or "{}"))
        if self._record:
            self.requests.append(request)
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            reply = self._script.popleft() if self._script else self.outage
            if reply is None:
                await asyncio.sleep(self.delay)
                reply = self._key_fault(headers) or self._reply_to(request)
            if reply.status is None:
                await asyncio.Event().wait()
        finally:
            self._in_flight -= 1
        request.status = reply.status
        return web.Response(
            status=reply.status,
            body=reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode(),
            headers={"x-typesafe-request-id": "req_" + "0" * 32, **reply.headers},
            content_type="application/json",
        )

    def _key_fault(self, headers):
        given = headers.get("api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key is None or given == self.key:
            return None
        return UNAUTHORIZED if given else api_error(403, "authentication_error", "No API key.")

    def _reply_to(self, request):
        if request.path == "/v1/models":
            model = {"name": "jev-latest", "description": "Stable", "release_date": "2026-09-15"}
            return Scripted(200, {"models": [model]})
        if request.path == "/v1/systemone":
            return schema_fault(request.body) or self._system_one(request.body)
        if request.path in ("/v1/decisions", "/openai/v1/decisions"):
            return self._decisions(request.body)
        return status(404, {"detail": "Not Found"})

    def _system_one(self, body):
        state = body["state"]
        if (length := len(compact(state))) > self.longest_state:
            return api_error(400, "max_tokens_exceeded")
        answers = {name: self.answer_for(state, q) for name, q in body["questions"].items()}
        usage = {"input_tokens": 260 + length // 4, "output_tokens": 20 * len(answers)}
        return Scripted(200, {"model": self.model, "answers": answers, "usage": usage})

    def _decisions(self, body):
        if len(body["input"]) > self.longest_state:
            return status(400, {"error": {"message": "Long", "code": "context_length_exceeded"}})
        tokens = 20 + len(body["input"]) // 4
        usage = {
            "input_tokens": tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens,
        }
        answers = [decision_for(body["input"], question) for question in body["questions"]]
        return Scripted(200, {"model": body["model"], "answers": answers, "usage": usage})


def main():
    parser = argparse.ArgumentParser(description="A System One server on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.0, help="seconds before each answer")
    parser.add_argument("--key", help="the one key to accept")
    with LoopbackJev(**vars(parser.parse_args()), record=False) as jev:
        print(jev.url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
