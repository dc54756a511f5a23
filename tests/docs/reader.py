"""Someone who follows a page from top to bottom, with every address on it moved to loopback."""

import os
import re
import subprocess
import sys
from collections import deque
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests import needs

# `serve` never returns, so it is stopped once it is listening. A failed request fails its block.
SHELL = """
set -euo pipefail
tracejudge() {
    [[ $1 == serve ]] || { command tracejudge "$@"; return; }
    exec 3< <(exec tracejudge "$@")
    read -r greeting <&3
    kill $! && cat <&3
    [[ $greeting == *listening* ]]
}
curl() { command curl --silent --show-error --fail-with-body "$@"; }
"""


class Reader:
    """Has set the variables of the getting-started page, and has one folder and one shell."""

    def __init__(self, blocks, folder, server, jev, receiver):
        self._unread = deque(blocks)
        self.folder, self.server, self.jev, self.receiver = folder, server, jev, receiver
        self.stand_ins = {
            "http://127.0.0.1:8484": server.url,
            "https://tracejudge.example.com": server.url,
            "https://hooks.example.com": receiver.url,
            "https://judge.example.com": jev.url,
            "judge.example.com": jev.host,
            "YOUR_KEY": server.key,
            "/srv/": f"{folder}/",
            "/backups/": f"{folder}/",
        }
        self.env = server.env | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TRACEJUDGE_URL": server.url,
            "TRACEJUDGE_DATA_DIR": str(folder / "data"),
            "TRACEJUDGE_PORT": "0",
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": server.url,
            "LANGSMITH_API_KEY": server.key,
            # These two would otherwise default to hosted services.
            "LANGCHAIN_BASE_URL": server.url,
            "TYPESAFE_BASE_URL": jev.url,
        }

    def through(self, words):
        """Follows the blocks up to the next that has these words, and returns what that printed."""
        self._up_to(words)
        return self._follow(self._unread.popleft())

    def sample(self, words):
        """The text of the next block that has these words, for the caller to try."""
        self._up_to(words)
        return self._unread.popleft().text

    def finish(self):
        while self._unread:
            self._follow(self._unread.popleft())

    def apply(self, manifest, **options):
        variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", manifest), self.receiver.url)
        headers = {"x-variables": urlencode(variables)}
        reply = self.server.request(
            "POST", "/manifest", data=manifest.encode(), headers=headers, params=options
        )
        assert reply.ok, reply.text
        return reply.json()

    def python(self, code):
        return self._run(sys.executable, "-c", code)

    def shell(self, script):
        needs.program("curl")
        saved = self.folder / "environment"
        printed = self._run(needs.program("bash"), "-c", f"{SHELL}{script}\nenv -0 > '{saved}'")
        self.env = dict(entry.split("=", 1) for entry in saved.read_text().split("\0")[:-1])
        return printed

    def _up_to(self, words):
        assert any(words in block.text for block in self._unread), f"No block has {words!r}."
        while words not in self._unread[0].text:
            self._follow(self._unread.popleft())

    def _follow(self, block):
        print(f"Following {block}")
        text = self._on_loopback(block)
        if block.file_name:
            return (self.folder / block.file_name).write_text(text)
        if way := {"sh": self.shell, "python": self.python, "yaml": self.apply}.get(block.language):
            return way(text)
        pytest.fail(f"Nothing runs {block}. Try it as a sample in test_blocks.py.")

    def _on_loopback(self, block):
        pattern = "|".join(map(re.escape, self.stand_ins))
        unknown = re.findall(r"\w+://\S+", re.sub(pattern, "", block.text))
        assert not unknown, f"{block} has an address with no stand-in."
        for command in re.findall(r"tracejudge .*(?:--key-env|--preset).*", block.text):
            assert "-url" in command, f"{block} would call a default address."
        return re.sub(pattern, lambda found: self.stand_ins[found[0]], block.text)

    def _run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def assert_like(sample, real, path="the sample"):
    """The real value has each of the sample's keys, with a value of the same kind."""
    assert _kind(sample) == _kind(real), f"{path} is {real!r}"
    if isinstance(sample, dict):
        for key, value in sample.items():
            assert key in real, f"{path} has no {key!r}"
            assert_like(value, real[key], f"{path}.{key}")
    elif isinstance(sample, list) and sample:
        assert_like(sample[0], real[0], f"{path}.0")


def _kind(value):
    return float if type(value) is int else type(value)
