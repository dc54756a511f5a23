"""A project on a real server with a loopback judge, and short ways to work with the two."""

import uuid
from datetime import UTC, datetime, timedelta

from tests.servers import eventually

NOUL = {"type": "noul", "instructions": "Is the user upset?"}
CHOICE = {"type": "choice", "instructions": "Topic?", "options": ["billing", "delivery", "other"]}
SCORE = {"type": "score", "instructions": "Mood?", "levels": ["calm", "cross", "furious"]}
ONE_OF_EACH = {"upset": NOUL, "topic": CHOICE, "mood": SCORE}


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


class Rig:
    def __init__(self, server, jev):
        self.server = server
        self.jev = jev
        self.project = server.new_project()

    def rule_body(self, **fields):
        return {
            "display_name": "checks",
            "session_id": self.project["id"],
            "provider": "typesafe_compatible",
            "base_url": self.jev and self.jev.url,
            "filter": "eq(is_root, true)",
            "prompt": [["human", "{{text}}"]],
            "variable_mapping": {"text": "input.text"},
            "questions": {"upset": NOUL},
        } | fields

    def rule(self, **fields):
        return self.server.call("POST", "/runs/rules/decision-models", self.rule_body(**fields))

    def thread_rule(self, **fields):
        conversation = {"prompt": [], "variable_mapping": {}, "group_by": "thread_id"}
        return self.rule(**conversation | {"idle_seconds": 1} | fields)

    def on(self, rule, method="GET", path="", body=None, **params):
        return self.server.call(method, f"/runs/rules/{rule['id']}{path}", body, **params)

    def new_run(self, text=None, *, parent=None, metadata=None, **fields):
        id = str(uuid.uuid4())
        return {
            "id": id,
            "trace_id": parent["trace_id"] if parent else id,
            "parent_run_id": parent and parent["id"],
            "session_id": self.project["id"],
            "name": "bot",
            "run_type": "chain",
            "start_time": ago(seconds=1),
            "end_time": ago(),
            "inputs": {"text": text or f"message {id}"},
            "outputs": {"output": "Noted."},
            "extra": {"metadata": metadata or {}},
        } | fields

    def send(self, *runs):
        assert self.server.call("POST", "/runs/batch", {"post": runs}) == {}

    def run(self, *arguments, **fields):
        self.send(run := self.new_run(*arguments, **fields))
        return run

    def feedback(self, **params):
        """Oldest first."""
        found = []
        wanted = {"session": self.project["id"], "limit": 1000, **params}
        while page := self.server.call("GET", "/feedback", offset=len(found), **wanted):
            found += page
            if len(page) < wanted["limit"]:
                break
        # What arrives between two pages pushes an entry onto the next one as well.
        return list({entry["id"]: entry for entry in reversed(found)}.values())

    def wait_for_feedback(self, count, seconds=30, **params):
        eventually(lambda: len(self.feedback(**params)) >= count, seconds)
        return self.feedback(**params)

    def why(self, run, rule):
        found = self.server.call("GET", f"/runs/{run['id']}/evaluations")
        return next(item for item in found if item["rule_id"] == rule["id"])

    def wait_until(self, run, rule, standing):
        return eventually(lambda: (why := self.why(run, rule))["standing"] == standing and why)

    def counts(self, rule):
        return self.on(rule, path="/activity")["counts"]

    @property
    def states(self):
        return [request.body["state"] for request in self.jev.requests]
