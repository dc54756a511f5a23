"""A receiver of webhooks, on a loopback port."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: bytes
    status: int

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Use as a context manager. `status` may be a function of the request's JSON.

    While `answering` is cleared, requests are recorded and left hanging.
    """

    def __init__(self, status=200, headers=None, reply=b""):
        self.status, self.headers, self.reply = status, headers or {}, reply
        self.requests = []
        self.answering = threading.Event()
        self.answering.set()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def accepted(self):
        return [request for request in self.requests if 200 <= request.status < 300]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A sender may hang up without reading the reply."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["content-length"]))
        status = receiver.status
        status = status(json.loads(body)) if callable(status) else status
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver.requests.append(Request(self.path, headers, body, status))
        receiver.answering.wait()
        self.send_response(status)
        for name, value in {"Content-Length": len(receiver.reply), **receiver.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(receiver.reply)

    def log_message(self, *_):
        pass
