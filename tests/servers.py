"""Real `tracejudge serve` and `worker` processes, and the real SDKs pointed at them."""

import itertools
import os
import re
import subprocess
import sys
import time
import uuid

import requests
from langsmith import Client, Langsmith

KEY = "tj_key_for_tests_0123456789"
_FOREIGN = (
    "PYTHONDONTWRITEBYTECODE",
    "TRACEJUDGE_",
    "TYPESAFE_",
    "OPENAI_",
    "LANGSMITH_",
    "LANGCHAIN_",
)


class Server:
    """Use as a context manager. `env` adds settings, and None takes one away."""

    subcommand = "serve"

    def __init__(self, data_dir, **env):
        self.data_dir = data_dir
        self.key = KEY
        self.port = 0
        self.log = data_dir.with_name(data_dir.name + ".log")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN)}
        defaults = {
            "TRACEJUDGE_API_KEY": KEY,
            "TRACEJUDGE_LOCAL_MODEL": "google/flan-t5-small",
            "TRACEJUDGE_LOCAL_ENGLISH_MODEL": "sentence-transformers/all-MiniLM-L6-v2",
        }
        self.env = {k: str(v) for k, v in (inherited | defaults | env).items() if v is not None}
        self.http = requests.Session()

    def start(self):
        """After a stop, it comes back on the same port."""
        command = [sys.executable, "-m", "tracejudge", self.subcommand]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, "--data-dir", self.data_dir, "--port", str(self.port)],
                env=self.env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert found, self.log.read_text()
        self.url, self.port = found[0], int(found[1])
        self.http.get(f"{self.url}/healthz", timeout=30).raise_for_status()
        return self

    def stop(self):
        """Returns the rest of what it printed."""
        self.process.terminate()
        return self._wait()

    def kill(self):
        self.process.kill()
        self._wait()

    def _wait(self):
        self.http.close()
        self.process.wait(timeout=30)
        with self.process.stdout as output:
            return output.read()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.stop()
        print(self.log.read_text(), end="", file=sys.stderr)

    def client(self, prefix="", **options):
        return Client(api_url=self.url + prefix, api_key=self.key, **options)

    def langsmith(self):
        return Langsmith(base_url=self.url, api_key=self.key, max_retries=0)

    def request(self, method, path, *, headers=None, **options):
        headers = {"x-api-key": self.key} | (headers or {})
        return self.http.request(method, self.url + path, headers=headers, timeout=120, **options)

    def call(self, method, path, body=None, **params):
        """The JSON of a reply that must be a success."""
        reply = self.request(method, path, json=body, params=params)
        assert reply.ok, f"{reply.status_code} {reply.text}"
        return reply.json()

    def new_project(self, **fields):
        return self.call("POST", "/sessions", {"name": f"test-{uuid.uuid4()}"} | fields)


class Worker(Server):
    """A worker beside a `server` on PostgreSQL, with its settings, its data folder and so its key.

    `url` is where it serves health and metrics.
    """

    subcommand = "worker"
    _numbers = itertools.count(1)

    def __init__(self, server, **env):
        super().__init__(server.data_dir, **(server.env | env))
        self.log = server.log.with_suffix(f".worker{next(self._numbers)}.log")


def eventually(check, seconds=30):
    """What `check` returns, once that is true."""
    began = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still {result!r} after {seconds} s"
        # Asking often would take the processor from the work that is waited for.
        time.sleep(min(0.05 + waited / 8, 0.4))
    return result
