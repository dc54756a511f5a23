import uuid

import pytest

from tests.receivers import Receiver
from tests.servers import eventually


class Bench:
    """A rig with a dataset, a review queue and a webhook receiver for automations to act on."""

    def __init__(self, rig, receiver):
        self.rig, self.receiver, self.call = rig, receiver, rig.server.call
        self.dataset = self.new_dataset()
        self.webhooks = [{"url": f"{receiver.url}/{uuid.uuid4()}", "headers": {"X-Key": "hush"}}]

    def new_dataset(self):
        return self.call("POST", "/datasets", {"name": str(uuid.uuid4())})["id"]

    def new_queue(self):
        return self.call("POST", "/annotation-queues", {"name": str(uuid.uuid4())})["id"]

    def body(self, **fields):
        place = {"session_id": self.rig.project["id"], "filter": "eq(is_root, true)"}
        return {"display_name": "acts", "sampling_rate": 1, **place, **fields}

    def automation(self, **fields):
        return self.call("POST", "/runs/rules", self.body(**fields))

    def examples(self, dataset=None):
        return self.call("GET", "/examples", dataset=dataset or self.dataset)

    def wait_for(self, rule, **counts):
        eventually(lambda: self.rig.counts(rule) == counts, 15)

    def received(self, count):
        eventually(lambda: len(self.receiver.requests) >= count, 15)
        return [request.json for request in self.receiver.requests]

    def why(self, run, rule):
        found = self.call("GET", f"/runs/{run['id']}/automations")
        return next(item for item in found if item["rule_id"] == rule["id"])

    def give(self, run, key, **fields):
        self.call("POST", "/feedback", {"run_id": run["id"], "key": key, **fields})


@pytest.fixture
def bench(rig):
    with Receiver() as receiver:
        yield Bench(rig, receiver)
