"""A project on a far server, behind the proxy, and the project on a near server that follows it."""

import time

from tests.connectors.proxy import KEY
from tests.rig import Rig, ago
from tests.servers import Server, eventually

SPEED = 100
POLL = 0.1
ROUTE = "/api/v1/connections"


def near_server(folder, **env):
    pacing = {"TRACEJUDGE_ATTACH_RATE": SPEED, "TRACEJUDGE_ATTACH_POLL_SECONDS": POLL}
    return Server(folder / "data", TRACEJUDGE_SETTLE_SECONDS=0.05, **pacing | env)


class Pair:
    def __init__(self, near, proxy, jev):
        self.proxy = proxy
        self.near, self.far = Rig(near, jev), Rig(proxy.far, jev)
        self.link = None

    def body(self, **fields):
        return {
            "url": self.proxy.url,
            "api_key": KEY,
            "far_project": self.far.project["name"],
            "project": self.near.project["name"],
            "since": ago(minutes=1),
        } | fields

    def attach(self, **fields):
        self.link = self.near.server.call("POST", ROUTE, self.body(**fields))
        return self.link

    def on(self, method="GET", path="", **body):
        return self.near.server.call(method, f"{ROUTE}/{self.link['id']}{path}", body or None)

    def wait_for(self, seconds=30, **wanted):
        """The status, once it has these values. A function tests its value."""

        def reached():
            time.sleep(0.2 if seconds > 30 else 0)  # asking takes the server's time too
            status = self.on()
            tests = (w(status[n]) if callable(w) else status[n] == w for n, w in wanted.items())
            return all(tests) and status

        try:
            return eventually(reached, seconds)
        except AssertionError as error:
            raise AssertionError(f"{wanted} is not {self.on()}") from error

    def wait_for_second_look(self):
        """Until the present has been read by the first cursors that follow behind, too."""
        later = ago(seconds=-20 * POLL)
        self.wait_for(read_until=lambda until: until > later)

    def runs(self):
        query = {"session": [self.near.project["id"]], "limit": 1000}
        return {
            run["id"]: run for run in self.near.server.call("POST", "/runs/query", query)["runs"]
        }

    def give(self, run, key, source, **fields):
        """Feedback on the far side."""
        source = source if isinstance(source, dict) else {"type": source}
        entry = {"run_id": run["id"], "key": key, "feedback_source": source} | fields
        return self.far.server.call("POST", "/feedback", entry)
