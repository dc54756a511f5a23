import uuid

from langsmith import Client, Langsmith

from tests.rig import ONE_OF_EACH


class Person:
    """The holder of a new API key."""

    def __init__(self, server, name, role="reviewer"):
        made = server.call("POST", "/keys", {"name": name, "role": role})
        self.server, self.id, self.key = server, made["id"], made["key"]

    def client(self, **options):
        return Client(api_url=self.server.url, api_key=self.key, **options)

    def langsmith(self):
        return Langsmith(base_url=self.server.url, api_key=self.key, max_retries=0)

    def request(self, method, path, body=None):
        return self.server.request(method, path, headers={"x-api-key": self.key}, json=body)


def judged_runs(rig, count, questions=ONE_OF_EACH, text="message"):
    rig.rule(questions=questions)
    rig.send(*(runs := [rig.new_run(f"{text} {number}") for number in range(count)]))
    rig.wait_for_feedback(count * len(questions))
    return runs


def queue_of(server, runs, **fields):
    queue = server.call("POST", "/annotation-queues", {"name": f"q-{uuid.uuid4()}"} | fields)
    server.call("POST", f"/annotation-queues/{queue['id']}/runs", [run["id"] for run in runs])
    return queue


def of_kind(rig, kind, **params):
    return [entry for entry in rig.feedback(**params) if entry["kind"] == kind]


def labels_in(rig, **params):
    """Each as its key, its score or value, and its author's name."""
    return [
        (each["key"], each["value"] or each["score"], each["feedback_source"]["user_name"])
        for each in of_kind(rig, "label", **params)
    ]
