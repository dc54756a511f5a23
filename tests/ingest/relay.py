"""Stands between an SDK and the server, to see how the SDK sends, and to steer it by `/info`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Relay(ThreadingHTTPServer):
    def __init__(self, server, change_info):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = server.url
        self.change_info = change_info
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = set()
        """(method, path, Content-Encoding, whether chunked, status) of each write."""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class _Handler(BaseHTTPRequestHandler):
    def _relay(self):
        chunked = self.headers["Transfer-Encoding"] == "chunked"
        body = (
            self._chunks() if chunked else self.rfile.read(int(self.headers["Content-Length"] or 0))
        )
        url = self.server.target + self.path
        reply = requests.request(
            self.command, url, data=body, headers=dict(self.headers), timeout=60
        )
        content = reply.content
        if self.path.endswith("/info") and reply.ok:
            content = json.dumps(self.server.change_info(reply.json())).encode()
        elif self.command != "GET":
            encoding = self.headers["Content-Encoding"]
            self.server.seen.add((self.command, self.path, encoding, chunked, reply.status_code))
        self.send_response(reply.status_code)
        self.send_header("Content-Type", reply.headers["Content-Type"])
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = _relay  # noqa: N815

    def _chunks(self):
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def log_message(self, *_):
        pass
