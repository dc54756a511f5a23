import uuid

from tests.review.helpers import Person, judged_runs, labels_in, of_kind, queue_of
from tests.servers import eventually

MARKED = {"feedback_source": {"type": "api", "metadata": {"label": True}}}


def matching(rig, text):
    body = {"session": [rig.project["id"]], "filter": text}
    return len(rig.server.call("POST", "/runs/query", body)["runs"])


def test_only_a_person_gives_a_label_and_it_replaces_only_their_own(rig):
    (run,) = judged_runs(rig, 1)
    answers = of_kind(rig, "judge")
    ana, ben = Person(rig.server, "Ana"), Person(rig.server, "Ben", "member")
    app = Person(rig.server, "app", "ingest")
    about = {"run_id": run["id"], "session_id": rig.project["id"]}

    for sender in (app, ben):
        sender.client().create_feedback(key="upset", score=1, **about)
    ana.client().create_feedback(key="thumbs", score=1, **about)
    ana.client().create_feedback(key="upset", comment="Hard to say.", **about)
    refused = app.request("POST", "/feedback", about | MARKED | {"key": "upset", "score": 1})
    assert "ingest key cannot give labels" in refused.text
    assert (labels_in(rig), len(of_kind(rig, "user"))) == ([], 4)

    ana.client().create_feedback(key="topic", value="other", **about)
    first = ana.client().create_feedback(key="topic", value="Billing", **about)
    forged = {"type": "app", "user_name": "Ana", "user_id": ana.id, "metadata": {"label": True}}
    ben.request(
        "POST", "/feedback", about | {"key": "mood", "value": "cross", "feedback_source": forged}
    )
    ben.client().create_feedback(key="topic", value="other", source_info={"label": True}, **about)
    expected = [("topic", "billing", "Ana"), ("mood", 1, "Ben"), ("topic", "other", "Ben")]
    assert labels_in(rig) == expected

    same_id = about | {"id": str(first.id), "key": "topic", "value": "delivery"}
    assert app.request("POST", "/feedback", same_id).status_code == 409
    assert ben.request("POST", "/feedback", same_id | MARKED).status_code == 409
    assert ben.request("PATCH", f"/feedback/{first.id}", {"value": "other"}).status_code == 403
    typo = ben.request("POST", "/feedback", about | MARKED | {"key": "topic", "value": "biling"})
    assert "Did you mean 'billing'" in typo.text
    final = ana.request("POST", "/feedback", about | MARKED | {"key": "mood.final", "score": 0})
    assert "cannot set a final" in final.text
    bens = of_kind(rig, "label")[-1]["id"]
    assert ana.request("DELETE", f"/feedback/{bens}").status_code == 403
    assert labels_in(rig) == expected

    ana.client().update_feedback(first.id, value="DELIVERY")
    assert labels_in(rig)[-1] == ("topic", "delivery", "Ana")
    ana.client().delete_feedback(first.id)
    assert labels_in(rig) == expected[1:]
    assert of_kind(rig, "judge") == answers


def test_a_correction_is_a_label_and_a_plain_filter_does_not_see_it(rig):
    (run,) = judged_runs(rig, 1)
    (answer,) = rig.feedback(key="topic")
    other = "other" if answer["value"] != "other" else "billing"
    ana = Person(rig.server, "Ana").client()

    ana.update_feedback(answer["id"], correction={"note": "odd"})
    assert labels_in(rig) == []
    ana.update_feedback(answer["id"], correction={"value": other})

    assert labels_in(rig) == [("topic", other, "Ana")]
    assert ana.read_feedback(answer["id"]).value == answer["value"]
    assert matching(rig, f"feedback.topic.value:{other}") == 0
    assert matching(rig, f"feedback_key:topic feedback_kind:label feedback_value:{other}") == 1
    assert matching(rig, f"feedback.topic.value:{answer['value']}") == 1
    stats = rig.server.call("GET", f"/runs/{run['id']}")["feedback_stats"]
    assert stats["topic"]["values"] == {answer["value"]: 1}

    ana.update_feedback(answer["id"], correction=None)
    assert labels_in(rig) == []


def test_a_reviewers_client_may_batch_feedback_but_no_runs(rig):
    (run,) = judged_runs(rig, 1)
    ana = Person(rig.server, "Ana")
    client = ana.client()
    about = {"trace_id": run["id"], "session_id": rig.project["id"]}

    client.create_feedback(key="mood", score=9, source_info={"label": True}, **about)
    client.create_feedback(key="upset", score=True, **about)
    client.flush()

    assert eventually(lambda: labels_in(rig)) == [("upset", 1, "Ana")]
    reasons = [each["reason"] for each in rig.server.call("GET", "/rejections")["latest"]]
    assert any("from 0 to 2" in reason for reason in reasons)
    parts = {f"post.{uuid.uuid4()}": (None, '{"name": "x"}', "application/json")}
    headers = {"x-api-key": ana.key}
    assert (
        rig.server.request("POST", "/runs/multipart", headers=headers, files=parts).status_code
        == 403
    )


def test_a_label_on_a_thread_remembers_its_revision_and_goes_with_the_thread(rig):
    rig.thread_rule()
    ana = Person(rig.server, "Ana").client()
    first = rig.run(metadata={"thread_id": "t"})
    (answer,) = rig.wait_for_feedback(1)
    second = rig.run(metadata={"thread_id": "t"})
    queue = queue_of(rig.server, [first])
    items = f"/v1/platform/annotation-queues/{queue['id']}/items"
    thread = {"item_type": "THREAD", "thread_id": "t", "project_id": rig.project["id"]}
    rig.server.call("POST", items, {"items": [thread]})

    ana.create_feedback(key="upset", score=1, thread_id="t", session_id=rig.project["id"])
    ana.update_feedback(answer["id"], correction={"label": "no"})

    now, then = of_kind(rig, "label", include_superseded=True)
    assert [(e["run_id"], e["score"], e["superseded"]) for e in (then, now)] == [
        (first["id"], 0, True),
        (second["id"], 1, False),
    ]
    revisions = [entry["feedback_source"]["metadata"]["revision"] for entry in (then, now)]
    assert revisions[0] < revisions[1]

    for run, left in ((first, ["THREAD"]), (second, [])):
        body = {"session_id": rig.project["id"], "trace_ids": [run["id"]]}
        rig.server.call("POST", "/runs/delete", body)
        assert [item["item_type"] for item in rig.server.call("GET", items)["items"]] == left
        assert of_kind(rig, "label", include_superseded=True) == []
