"""The tour's stops, in order. Each leaves on the tour what later ones need."""

import json
import uuid
from datetime import UTC, datetime

from tests.rig import ONE_OF_EACH, Rig, ago
from tests.servers import eventually
from tracejudge.api import run_views

THREAD = "t1"


def new_id():
    return str(uuid.uuid4())


def set_up(t):
    t.destination = t.call("POST", "/destinations", {"name": "hook", "url": t.receiver.url})["id"]
    t.judging = t.api.evaluators.create_decision_model(
        **t.rule_body(questions=ONE_OF_EACH)
    ).to_dict()
    t.thread_rule(display_name="threads", questions={"resolved": ONE_OF_EACH["upset"]})
    webhooks = [{"destination_id": t.destination}]
    t.automation = t.api.evaluators.create_rule(
        display_name="tell", sampling_rate=1, session_id=t.id, webhooks=webhooks
    ).to_dict()
    t.alerts = f"/platform/alerts/{t.id}"
    t.alert_body = {
        "rule": {"name": "any", "attribute": "error_count", "threshold": 1, "window_seconds": 2},
        "actions": webhooks,
    }
    t.alert = f"{t.alerts}/{t.call('POST', t.alerts, t.alert_body)['rule']['id']}"


def traces(t):
    client, now = t.client, datetime.now(UTC)

    def run(**more):
        id = new_id()
        order = {"trace_id": id, "dotted_order": f"{now:%Y%m%dT%H%M%S%fZ}{id}"}
        return t.new_run(id=id, metadata={"thread_id": THREAD}, end_time=ago(), **order | more)

    first, second, third = run(), run(), run(attachments={"note": ("text/plain", b"Hello")})
    t.run_id, t.other_run_id = first["id"], second["id"]
    client.create_run(**first)
    client.update_run(t.run_id, tags=["seen"])
    client.batch_ingest_runs(create=[second])
    client.multipart_ingest(create=[third])
    t.call("POST", "/runs/batch", {"post": [{"id": "no id"}]})
    t.call("POST", "/v1/traces", {"resourceSpans": []})
    t.call("POST", "/otel/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]})
    t.server.request("POST", "/imports?project=imported", data="input,output\nHello,Hi\n")
    t.wait_for_feedback(10)

    (link,) = t.call("GET", f"/runs/{third['id']}")["s3_urls"].values()
    t.server.request("GET", link["presigned_url"])
    client.get_run_url(run=client.read_run(t.run_id), project_id=t.id)
    client.list_runs(project_id=t.id)
    client.get_run_stats(project_ids=[t.id])
    client.read_thread(thread_id=THREAD, project_id=t.id)
    client.list_threads(project_id=t.id)
    for query in (t.api.runs.query, t.api.runs.query_v2):
        query(project_ids=[t.id], selects=[name.upper() for name in run_views.V2])
    for retrieve in (t.api.runs.retrieve, t.api.runs.retrieve_v2):
        retrieve(t.run_id, project_id=t.id)
    t.api.runs.get_url(t.run_id, project_id=t.id, trace_id=t.run_id)
    t.api.traces.query(project_id=t.id)
    t.api.traces.list_runs(t.run_id, project_id=t.id)
    t.api.threads.query(project_id=t.id)
    t.api.threads.list_traces(THREAD, project_id=t.id, selects=["LATENCY", "TURN_NUMBER"])
    t.api.threads.stats(THREAD, session_id=t.id, selects=["TURNS"])


def feedback(t):
    entry = t.client.create_feedback(t.run_id, "thumbs", score=1, session_id=t.id)
    t.client.update_feedback(entry.id, comment="Good")
    t.client.read_feedback(entry.id)
    t.client.list_feedback(run_ids=[t.run_id])
    t.client.delete_feedback(entry.id)
    categories = [{"value": value, "label": f"level {value}"} for value in range(4)]
    scale = {"type": "categorical", "categories": categories[:3]}
    t.client.create_feedback_config("tone", feedback_config=scale)
    t.client.update_feedback_config("tone", is_lower_score_better=True)
    t.client.add_feedback_categories("tone", categories[3:])
    t.client.remove_feedback_categories("tone", [3])
    t.client.list_feedback_configs()


def projects(t):
    client, sessions = t.client, t.api.sessions
    made = client.create_project("spare")
    client.update_project(made.id, description="Spare")
    client.read_project(project_id=t.id, include_stats=True)
    assert client.has_project("spare")
    client.list_projects()
    retention = f"/sessions/{made.id}/retention"
    for method, body in (("PUT", {}), ("GET", None), ("DELETE", None)):
        t.call(method, retention, body)
    client.delete_project(project_id=made.id)
    id = sessions.create(name="one").id
    sessions.retrieve(id)
    sessions.update(id, description="One")
    sessions.delete(id)
    id = sessions.create_v2(name="two", type="PROJECT").id
    sessions.retrieve_v2(id)
    sessions.update_v2(id, description="Two")
    sessions.list_v2()
    sessions.delete_v2(id)


def datasets(t):
    client = t.client
    id = t.dataset = client.create_dataset("cases").id
    of = {"dataset_id": id}
    assert client.has_dataset(**of)
    client.list_datasets()
    t.call("PATCH", f"/datasets/{id}", {"description": "Cases"})
    first = client.create_example({"q": 1}, attachments={"note": ("text/plain", b"Hi")}, **of).id
    started = client.read_dataset_version(tag="latest", **of).as_of
    made = client.create_examples(examples=[{"inputs": {"q": n}} for n in range(5)], **of)
    more = made["example_ids"]
    client.create_example_from_run(client.read_run(t.run_id), **of)
    client.create_llm_example("Hello", "Hi", **of)
    client.create_chat_example([{"type": "human", "data": {"content": "Hello"}}], **of)
    client.update_example(more[0], outputs={"a": 1}, **of)
    client.update_examples(updates=[{"id": more[1], "outputs": {"a": 2}}], **of)
    client.update_dataset_splits(split_name="hard", example_ids=more[:1], **of)
    operations = [{"key": "k", "operation": "SET", "value": 1}]
    t.api.datasets.examples.update_metadata(str(id), example_ids=more[:1], operations=operations)
    by_hand = {"dataset_id": str(id), "inputs": {"q": 9}}
    one = t.call("POST", "/examples", by_hand)["id"]
    t.call("POST", "/examples/bulk", [by_hand])
    t.call("PATCH", f"/examples/{one}", {"outputs": {}})
    t.call("PATCH", "/examples/bulk", [{"id": one, "outputs": {"a": 9}}])
    t.call("GET", "/examples/count", dataset=id)
    (link,) = t.call("GET", f"/examples/{first}")["attachment_urls"].values()
    t.server.request("GET", link["presigned_url"])
    client.read_example(more[0])
    client.read_dataset(**of)
    client.list_examples(**of)
    client.list_dataset_splits(**of)
    client.list_dataset_versions(**of)
    client.update_dataset_tag(as_of=started, tag="first", **of)
    client.diff_dataset_versions(from_version="first", to_version="latest", **of)
    client.delete_example(more[2])
    client.delete_examples(more[3:4])
    client.delete_examples([one], hard_delete=True)
    t.api.datasets.examples.delete(more[4], dataset_id=str(id))


def experiments(t):
    id = str(t.dataset)
    results = t.client.evaluate(lambda inputs: {"a": 1}, data="cases", evaluators=[_is_right])
    t.experiment = str(t.client.read_project(project_name=results.experiment_name).id)
    list(t.client.get_experiment_results(project_id=t.experiment)["examples_with_runs"])
    t.call("POST", f"/datasets/{id}/runs", {"session_ids": [t.experiment]})
    t.api.datasets.experiment_runs.query(id, experiment_ids=[t.experiment])
    t.call("GET", f"/datasets/{id}/experiments")


def _is_right(outputs):
    return outputs["a"] == 1


def queues_of_runs(t):
    client, queues = t.client, t.api.annotation_queues
    id = str(
        client.create_annotation_queue(name="runs", rubric_items=[{"feedback_key": "tone"}]).id
    )
    client.update_annotation_queue(id, description="Runs")
    client.read_annotation_queue(id)
    client.list_annotation_queues()
    client.add_runs_to_annotation_queue(id, run_ids=[t.run_id])
    client.get_run_from_annotation_queue(id, index=0)
    client.list_runs_from_annotation_queue(id)
    client.delete_run_from_annotation_queue(id, run_id=t.run_id)
    (item,) = queues.runs.create(id, body=[t.run_id])
    key = {"run_id": t.other_run_id, "session_id": t.id, "start_time": ago()}
    queues.runs.create_by_key(id, body=[key])
    queues.runs.update(item.id, queue_id=id, added_at=ago())
    queues.runs.list(id)
    queues.retrieve_run(0, queue_id=id)
    queues.retrieve_queues(t.run_id)
    queues.create_run_status(item.id, status="completed")
    for count in (queues.retrieve_size, queues.retrieve_total_size, queues.retrieve_total_archived):
        count(id)
    queues.populate(queue_id=id, session_ids=[t.experiment])
    queues.runs.delete_queue(item.id, queue_id=id)
    queues.runs.delete_all(id, delete_all=True)
    client.delete_annotation_queue(id)


def queues_of_items(t):
    queues = t.api.annotation_queues
    id = queues.annotation_queues(name="items", rubric_items=[{"feedback_key": "tone"}]).id
    queues.update(id, description="Items")
    queues.reviewers.create(id, identity_id="preset")
    queues.retrieve(id)
    queues.retrieve_annotation_queues()
    thread = {"item_type": "THREAD", "thread_id": THREAD, "project_id": t.id}
    added = queues.items.create(id, items=[{"item_type": "RUN", "run_id": t.run_id}, thread])
    item = added.items[0].id
    place = {"queue_id": id, "item_id": item}
    queues.items.update(item, queue_id=id, added_at=ago())
    queues.items.list(id, status="needs_my_review")
    queues.items.retrieve_count(id, status="needs_my_review")
    queues.items.retrieve_placement(item, queue_id=id)
    queues.items.set_review("tone", score=1, **place)
    queues.items.create_status(item, status="completed")
    queues.items.set_final("tone", score=2, **place)
    queues.items.retrieve_reviews(item, queue_id=id)
    queues.export(id)
    queues.items.clear_final("tone", **place)
    queues.reviewers.list(id)
    queues.reviewers.delete("preset", queue_id=id)
    queues.items.delete_all(id, item_ids=[item])
    queues.delete(id)
    t.client.delete_feedback_config("tone")


def rules(t):
    t.api.evaluators.list()
    t.api.evaluators.list_v2()
    for rule in (t.judging, t.automation):
        t.on(rule, "PATCH", body={"sampling_rate": 1})
        backfill = t.on(rule, "POST", "/backfills", {"backfill_from": ago(days=1)})
        t.on(rule, "DELETE", f"/backfills/{backfill['id']}")
        t.on(rule, "POST", "/retry")
        for path in ("", "/logs", "/activity", "/backfills"):
            t.on(rule, path=path)
    t.call("POST", "/runs/rules/preview", t.rule_body(backfill_from=ago(days=1)))
    for kind in ("evaluations", "automations"):
        t.call("GET", f"/runs/{t.run_id}/{kind}")
        t.call("GET", f"/threads/{THREAD}/{kind}", project_id=t.id)
    manifest = t.server.request("GET", "/manifest").text
    t.server.request("POST", "/manifest?dry_run=true", data=manifest.replace("Mood?", "Humour?"))
    t.server.request("POST", "/manifest", data="rules: 1")
    t.call("GET", "/manifest", format="json")


def labels(t):
    rule = t.judging
    rows = [{"state": f"Row {n}", "label": n % 2 == 0} for n in range(15)]
    path = f"/runs/rules/{rule['id']}/labels?key=upset"
    t.server.request("POST", path, data="\n".join(map(json.dumps, rows)))
    eventually(lambda: t.on(rule, path="/report")["questions"]["upset"]["counted"] == len(rows))
    t.on(rule, "POST", "/report/asking")
    t.on(rule, "DELETE", "/report/asking")
    t.on(rule, "POST", "/label-more")
    edit = {"questions": {"upset": {"type": "noul", "instructions": "Is the user cross?"}}}
    comparison = f"/comparisons/{t.on(rule, 'POST', '/comparisons', edit)['id']}"
    eventually(lambda: t.on(rule, path=comparison)["status"] != "running")
    t.on(rule, "DELETE", comparison)


def learning(t):
    path = f"/evaluators/{t.judging['evaluator_id']}"
    queue = t.client.create_annotation_queue(name="unsure")
    t.call("PUT", f"{path}/escalation", {"below": 0.6, "queue_id": str(queue.id)})
    t.call("PUT", f"{path}/student")
    t.call("POST", f"{path}/fit")
    t.call("GET", f"{path}/learning")
    t.call("GET", f"{path}/versions")
    t.server.request("POST", f"{path}/corrections")
    for part in ("escalation", "student", "corrections"):
        t.call("DELETE", f"{path}/{part}")
    t.call("POST", f"{path}/rollback", {"version": 1})
    t.on(t.judging, "DELETE", "/labels")


def alerts(t):
    eventually(lambda: t.run(error="Failed") and t.call("GET", f"{t.alert}/firings"))
    for action in ("preview", "test"):
        t.call("POST", f"{t.alerts}/{action}", t.alert_body)
    t.call("GET", t.alerts)
    t.call("GET", t.alert)
    t.call("POST", f"{t.alert}/test")
    t.call("POST", f"{t.alert}/resolve")
    t.call("PATCH", t.alert, {"rule": {"enabled": False}})
    t.call("DELETE", t.alert)


def deliveries(t):
    path = f"/destinations/{t.destination}"
    delivery = eventually(lambda: t.call("GET", "/deliveries", status="delivered"))[-1]["id"]
    t.call("GET", f"/deliveries/{delivery}")
    t.call("POST", f"/deliveries/{delivery}/resend")
    t.call("POST", "/destinations/test", {"url": t.receiver.url})
    t.call("PATCH", path, {"name": "renamed"})
    for method, part in [("GET", ""), ("GET", "/signing-secret"), ("POST", "/test")]:
        t.call(method, path + part)
    t.call("POST", f"{path}/resend-failed")
    t.call("GET", "/destinations")


def connections(t):
    project = Rig(t.far_server, t.jev)
    rule = project.rule()
    far = {"url": t.far_server.url, "api_key": t.far_server.key, "far_project": rule["session_id"]}
    path = f"/connections/{t.call('POST', '/connections', far | {'project': 'followed'})['id']}"
    t.call("PATCH", path, {"paused": True})
    t.call("POST", f"{path}/copy-rules", {"dry_run": True})
    t.call("GET", "/connections")
    t.call("GET", path)
    t.call("DELETE", path)
    project.on(rule, "DELETE")


def access(t):
    key = t.call("POST", "/keys", {"name": "sender", "role": "ingest"})
    t.server.request("GET", "/keys", headers={"x-api-key": key["key"]})
    t.server.request("GET", "/keys", headers={"x-api-key": "wrong"})
    t.call("DELETE", f"/keys/{key['id']}")
    t.api.workspace_secrets.upsert("JUDGE_KEY", value="x", configs=[{"host_pattern": t.jev.url}])
    t.api.workspace_secrets.list()
    t.api.workspace_secrets.delete("JUDGE_KEY")
    t.api.info.list()
    t.call("PUT", "/endpoints/mine", {"provider": "typesafe_compatible", "base_url": t.jev.url})
    questions = {
        "upset": {"type": "noul", "instructions": "Upset?"},
        "topic": {"type": "choice", "criteria": {"billing": None, "other": None}},
        "mood": {"type": "score", "criteria": ["calm", "cross"]},
    }
    asked = {"model": "mine", "state": "Hello", "questions": questions}
    for body in (asked, asked | {"model": "nobody"}, {}):
        t.server.request("POST", "/v1/systemone", json=body)
    lists = "keys judges endpoints evaluators evaluator-templates manifest/schema rejections"
    for path in (*lists.split(), "v1/models", "healthz", "readyz", "openapi.json"):
        t.call("GET", f"/{path}")
    t.server.request("GET", "/metrics")
    t.call("DELETE", "/endpoints/mine")


def tidy_up(t):
    t.call("POST", "/runs/delete", {"trace_ids": [t.run_id]})
    for rule in (t.judging, t.automation):
        t.on(rule, "DELETE")
    t.call("DELETE", f"/evaluators/{t.judging['evaluator_id']}")
    t.call("DELETE", f"/destinations/{t.destination}")
    t.client.delete_dataset(dataset_id=t.dataset)


STOPS = (
    set_up, traces, feedback, projects, datasets, experiments, queues_of_runs, queues_of_items,
    rules, labels, learning, alerts, deliveries, connections, access, tidy_up,
)  # fmt: skip
