"""Files of traces for tests, and short ways to read and import them."""

import io
import json
import uuid

from tracejudge.ingest.files import Reader


def read(content, **options):
    """The runs, and the bad rows as reasons by line."""
    reader = Reader(**options)
    file = io.BufferedReader(io.BytesIO(content.encode() if type(content) is str else content))
    runs = [run for batch in reader.batches(file) for run in batch.runs]
    return runs, dict(reader.bad_rows)


def runs_of(content, **options):
    runs, bad = read(content, **options)
    assert not bad
    return runs


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def exported(parent=None, **fields):
    id = str(uuid.uuid4())
    return {
        "id": id,
        "trace_id": parent["trace_id"] if parent else id,
        "parent_run_id": parent and parent["id"],
        "name": "bot",
        "run_type": "chain",
        "start_time": "2026-03-14T09:30:00",
        "end_time": "2026-03-14T09:30:02",
        "inputs": {"text": "Café?"},
        "outputs": {"output": "Yes"},
    } | fields


def chat(*texts, **fields):
    roles = ("user", "assistant")
    return {
        "messages": [{"role": roles[n % 2], "content": t} for n, t in enumerate(texts)]
    } | fields


def send(server, project, content, **options):
    body = content.encode() if type(content) is str else content
    reply = server.request("POST", "/imports", data=body, params={"project": project, **options})
    assert reply.ok, reply.text
    return reply.json()


def stored(server, project_id):
    found, query = [], {"session": [project_id], "limit": 100}
    while True:
        page = server.call("POST", "/runs/query", query)
        found += page["runs"]
        if not (cursor := page["cursors"]["next"]):
            return sorted(found, key=lambda run: run["start_time"])
        query["cursor"] = cursor
