"""An application that keeps sending whatever happens, and remembers what it was promised."""

import itertools
import random
import threading
from collections import Counter

import requests

from tests.rig import ago

TRACES_PER_SEND = 2
TURNS_PER_THREAD = 3
PATIENCE_SECONDS = 5


class Traffic(threading.Thread):
    """Use as a context manager. A root is posted unfinished, and patched in the next request."""

    def __init__(self, rig, seed, per_second):
        super().__init__(daemon=True)
        self.posted = {}
        """The acknowledged runs, by id."""
        self.patched = set()
        self.outcomes = Counter()
        """Of the sends: "accepted", "refused" (with a time to come back) or "unanswered"."""
        self.wrong_replies = []
        self._rig = rig
        self._chance = random.Random(seed)
        self._pause = TRACES_PER_SEND / per_second
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def run(self):
        numbers, unfinished = itertools.count(), []
        while not self._stopping.wait(self._pause):
            roots = [self._root(next(numbers)) for _ in range(TRACES_PER_SEND)]
            children = [self._rig.new_run(parent=root, run_type="llm") for root in roots]
            # The SDKs try again a few times, and then give a batch up.
            for _ in range(self._chance.randint(1, 3)):
                if self.send(roots + children, finished=unfinished):
                    unfinished = [root["id"] for root in roots]
                    break
            self._request("/runs/query", {"session": [self._rig.project["id"]], "limit": 1})

    def send(self, posts=(), *, finished=()):
        """Returns whether it was acknowledged."""
        patches = [{"id": id, "end_time": ago(), "outputs": {"done": id}} for id in finished]
        outcome = self._request("/runs/batch", {"post": posts, "patch": patches})
        if outcome == "accepted":
            self.posted |= {run["id"]: run for run in posts}
            self.patched.update(finished)
        self.outcomes[outcome] += 1
        return outcome == "accepted"

    def _root(self, number):
        thread = {"thread_id": f"thread-{number // TURNS_PER_THREAD}"}
        return self._rig.new_run(metadata=thread, end_time=None, outputs=None)

    def _request(self, path, body):
        server = self._rig.server
        try:
            reply = requests.post(
                server.url + path,
                json=body,
                headers={"x-api-key": server.key},
                timeout=PATIENCE_SECONDS,
            )
        except requests.RequestException:
            return "unanswered"
        if reply.ok and "rejected" not in reply.json():
            return "accepted"
        if reply.status_code not in (503, 507) or "retry-after" not in reply.headers:
            self.wrong_replies.append(f"{path}: {reply.status_code} {reply.text}")
        return "refused"
