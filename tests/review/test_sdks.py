import json
import uuid

import pytest
from langsmith import NotFoundError
from langsmith.utils import LangSmithConflictError, LangSmithNotFoundError

from tests.node import run_node
from tests.review.helpers import Person, judged_runs, queue_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_the_classic_python_calls(rig):
    client, key, name = rig.server.client(), f"tone-{uuid.uuid4()}", f"q-{uuid.uuid4()}"
    rig.send(*(runs := [rig.new_run() for _ in range(3)]))
    config = {"type": "categorical", "categories": [{"value": 0, "label": "rude"}]}
    client.create_feedback_config(key, feedback_config=config)
    client.add_feedback_categories(key, [{"value": 1, "label": "kind"}])
    client.remove_feedback_categories(key, [0])
    client.update_feedback_config(key, is_lower_score_better=True)
    (stored,) = client.list_feedback_configs(feedback_key=[key])
    assert stored.feedback_config["categories"] == [{"value": 1, "label": "kind"}]
    assert stored.is_lower_score_better

    rubric = [{"feedback_key": key, "is_required": True}]
    queue = client.create_annotation_queue(name=name, description="d", rubric_items=rubric)
    with pytest.raises(LangSmithConflictError):
        client.create_annotation_queue(name=name)
    client.update_annotation_queue(queue.id, rubric_instructions="Be fair.")
    read = client.read_annotation_queue(queue.id)
    assert (read.description, read.rubric_instructions) == ("d", "Be fair.")
    assert read.rubric_items[0]["feedback_config"].id == stored.id
    assert [found.id for found in client.list_annotation_queues(name=name)] == [queue.id]

    ids = [run["id"] for run in runs]
    client.add_runs_to_annotation_queue(queue.id, run_ids=ids[:2])
    keys = [
        {"run_id": r["id"], "session_id": r["session_id"], "start_time": r["start_time"]}
        for r in runs
    ]
    client.add_runs_to_annotation_queue(queue.id, runs=keys)
    with pytest.raises(Exception, match="There is no run"):
        client.add_runs_to_annotation_queue(queue.id, run_ids=[uuid.uuid4()])
    assert client.get_run_from_annotation_queue(queue.id, index=1).inputs == runs[1]["inputs"]
    client.delete_run_from_annotation_queue(queue.id, run_id=ids[0])
    assert [str(run.id) for run in client.list_runs_from_annotation_queue(queue.id)] == ids[1:]

    client.delete_feedback_config(key)
    client.delete_annotation_queue(queue.id)
    with pytest.raises(LangSmithNotFoundError):
        client.read_annotation_queue(queue.id)


def test_the_newer_clients_calls_for_runs(server):
    queues, client = server.langsmith().annotation_queues, server.client()
    dataset = client.create_dataset(f"d-{uuid.uuid4()}")
    experiment = server.new_project(reference_dataset_id=str(dataset.id))
    ids = [str(uuid.uuid4()) for _ in range(4)]
    posts = [{"id": id, "name": "x", "session_id": experiment["id"]} for id in ids]
    server.call("POST", "/runs/batch", {"post": posts})

    id = queues.annotation_queues(name=f"q-{uuid.uuid4()}", metadata={"team": "a"}).id
    queues.update(id, reservation_minutes=3)
    assert (queues.retrieve(id).metadata, queues.retrieve(id).reservation_minutes) == (
        {"team": "a"},
        3,
    )
    first, second = queues.runs.create(id, body=ids[:2])
    queues.populate(queue_id=id, session_ids=[experiment["id"]])
    assert [queue.total_runs for queue in queues.retrieve_annotation_queues(ids=[id])] == [4]
    assert [queue.id for queue in queues.retrieve_queues(ids[0])] == [id]

    queues.runs.update(second.id, queue_id=id, added_at="2020-01-01T00:00:00Z")
    assert queues.retrieve_run(0, queue_id=id).queue_run_id == second.id
    queues.create_run_status(second.id, status="completed")
    assert [run.id for run in queues.runs.list(id, archived=True)] == [ids[1]]
    sizes = queues.retrieve_size, queues.retrieve_total_size, queues.retrieve_total_archived
    assert [size(id).size for size in sizes] == [3, 3, 1]
    assert [row["run_id"] for row in queues.export(id)] == [ids[1]]
    queues.runs.delete_queue(first.id, queue_id=id)
    queues.runs.delete_all(id, delete_all=True, exclude_run_ids=[ids[3], ids[0]])
    assert [run.id for run in queues.runs.list(id)] == [ids[3]]
    queues.delete(id)


def test_the_newer_clients_calls_for_items_and_reviewers(rig):
    runs = judged_runs(rig, 4)
    rig.run(metadata={"thread_id": "t"})
    queues = rig.server.langsmith().annotation_queues
    items, id = queues.items, queue_of(rig.server, runs, num_reviewers_per_item=2)["id"]
    thread = {"item_type": "THREAD", "thread_id": "t", "project_id": rig.project["id"]}
    assert items.create(id, items=[thread]).items[0].thread_id == "t"
    with pytest.raises(NotFoundError, match="no thread"):
        items.create(id, items=[thread | {"thread_id": "none"}])

    listed = list(items.list(id, status="open", page_size=2))
    assert [item.run_id for item in listed] == [run["id"] for run in runs] + [None]
    last = items.list(id, status="open", page_size=2, direction="backward")
    assert last.items == listed[3:]
    before = items.list(id, status="open", direction="backward", cursor=last.previous_cursor)
    assert before.items == listed[:3]
    place = items.retrieve_placement(listed[2].id, queue_id=id)
    assert place.position == 2
    assert items.list(id, status=place.section, cursor=place.cursor).items == listed[2:]

    item = {"queue_id": id, "item_id": listed[0].id}
    people = Person(rig.server, "Ana"), Person(rig.server, "Ben")
    done = []
    for person, topic in zip(people, ("billing", "Other"), strict=True):
        queues.reviewers.create(id, identity_id=person.id)
        theirs = person.langsmith().annotation_queues.items
        theirs.set_review("topic", value=topic, **item)
        done.append(theirs.create_status(listed[0].id, status="completed").is_archived)
        assert theirs.retrieve_count(id, status="needs_my_review").count == 4
    assert done == [False, True]
    (key,) = items.retrieve_reviews(listed[0].id, queue_id=id).keys
    assert (key.state, key.answer) == ("disagreed", None)
    assert items.set_final("topic", value="other", **item).answer.value == "other"
    items.clear_final("topic", **item)
    assert not items.retrieve_reviews(listed[0].id, queue_id=id).keys[0].has_final
    queues.reviewers.delete(people[0].id, queue_id=id)
    reviewers = [(r.name, r.is_on_roster, r.completed_count) for r in queues.reviewers.list(id)]
    assert reviewers == [("Ben", True, 1), ("Ana", False, 1)]

    assert not items.create_status(listed[1].id, status="completed").is_archived
    queues.update(id, num_reviewers_per_item=1)
    assert items.retrieve_count(id, status="archived").count == 2
    moved = items.update(listed[2].id, queue_id=id, added_at="2100-01-01T00:00:00Z")
    items.delete_all(id, run_ids=[runs[3]["id"]])
    assert [each.id for each in items.list(id, status="open")] == [listed[4].id, moved.id]


def test_the_javascript_calls(server):
    ids, project = [str(uuid.uuid4()) for _ in range(2)], server.new_project()
    posts = [{"id": id, "name": "x", "session_id": project["id"]} for id in ids]
    server.call("POST", "/runs/batch", {"post": posts})
    env = {"SERVER_URL": server.url, "SERVER_KEY": server.key, "RUN_IDS": ",".join(ids)}

    assert json.loads(run_node("queues.js", env)) == {
        "listed": ["checked"],
        "rubric": ["continuous"],
        "runs": ids,
        "size": 1,
        "items": ids[1:],
    }
