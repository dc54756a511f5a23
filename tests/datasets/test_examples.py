"""Datasets and examples, through the real Python SDK."""

import uuid
from datetime import UTC, datetime

import pytest
from langsmith import AsyncClient
from langsmith.utils import LangSmithConflictError, LangSmithError, LangSmithNotFoundError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def add(client, dataset, *examples):
    return client.create_examples(dataset_id=dataset.id, examples=examples)["example_ids"]


def numbers(client, dataset, **options):
    return [e.inputs["n"] for e in client.list_examples(dataset_id=dataset.id, **options)]


def files(example):
    return {name: (a["mime_type"], a["reader"].read()) for name, a in example.attachments.items()}


def test_a_dataset_is_created_found_changed_and_deleted(client, rig):
    name, team = f"Füße 100% {uuid.uuid4()}", str(uuid.uuid4())
    made = client.create_dataset(
        name, description="d", metadata={"team": team}, inputs_schema={"type": "object"}
    )
    add(client, made, {"inputs": {"n": 1}})

    read = client.read_dataset(dataset_name=name)
    assert (read.id, read.description, read.example_count) == (made.id, "d", 1)
    assert (read.metadata["team"], read.inputs_schema) == (team, {"type": "object"})
    assert [d.id for d in client.list_datasets(metadata={"team": team})] == [made.id]
    assert [d.id for d in client.list_datasets(dataset_name_contains=name[5:])] == [made.id]
    assert not list(client.list_datasets(dataset_name=name, data_type="chat"))
    with pytest.raises(LangSmithConflictError):
        client.create_dataset(name)

    renamed = rig.server.call("PATCH", f"/datasets/{made.id}", {"name": name + "!"})
    assert (renamed["description"], renamed["metadata"]["team"]) == ("d", team)
    client.delete_dataset(dataset_name=name + "!")
    assert not client.has_dataset(dataset_id=made.id)


def test_examples_keep_their_order_across_pages_and_edits(client, dataset):
    ids = add(client, dataset, *({"inputs": {"n": n}} for n in range(1250)))
    client.update_example(ids[3], outputs={"a": "nul\0 ✓"})

    assert numbers(client, dataset) == list(range(1250))
    assert numbers(client, dataset, offset=1248) == [1248, 1249]
    assert client.read_example(ids[3]).outputs == {"a": "nul\0 ✓"}
    client.delete_dataset(dataset_id=dataset.id)
    with pytest.raises(LangSmithNotFoundError):
        client.read_example(ids[-1])


def test_splits_and_metadata_select_examples(client, dataset):
    ids = add(
        client,
        dataset,
        {"inputs": {"n": 0}, "split": "test", "metadata": {"lang": "en", "by": {"team": 7}}},
        {"inputs": {"n": 1}, "split": ["test", "hard"], "metadata": {"lang": "de"}},
        {"inputs": {"n": 2}},
    )
    assert client.list_dataset_splits(dataset_id=dataset.id) == ["base", "hard", "test"]
    assert numbers(client, dataset, splits=["test"]) == [0, 1]
    assert numbers(client, dataset, splits=["hard", "base"]) == [1, 2]
    assert numbers(client, dataset, metadata={"lang": "en", "by": {"team": 7}}) == [0]
    assert numbers(client, dataset, metadata={"dataset_split": ["test", "hard"]}) == [1]
    wanted = """and(not(has(metadata, '{"lang": "en"}')), exists(metadata, "lang"))"""
    assert numbers(client, dataset, filter=wanted) == [1]
    with pytest.raises(LangSmithError, match="tests metadata keys"):
        numbers(client, dataset, filter='eq(name, "x")')

    client.update_example(ids[0], metadata={"lang": "fr"})
    assert client.read_example(ids[0]).metadata == {"lang": "fr", "dataset_split": ["test"]}
    client.update_dataset_splits(dataset_id=dataset.id, split_name="hard", example_ids=ids[2:])
    client.update_dataset_splits(
        dataset_id=dataset.id, split_name="test", example_ids=ids[:1], remove=True
    )
    assert numbers(client, dataset, splits=["hard"]) == [1, 2]
    assert numbers(client, dataset, splits=["base"]) == [0, 2]


def test_the_generated_client_edits_metadata_and_deletes(client, dataset, rig):
    first, second = add(
        client, dataset, {"inputs": {"n": 0}}, {"inputs": {"n": 1}, "split": "Base"}
    )
    generated = rig.server.langsmith().datasets.examples

    changed = generated.update_metadata(
        str(dataset.id),
        example_ids=[first, str(uuid.uuid4())],
        operations=[{"key": "checked", "operation": "SET", "value": True}],
    )
    assert [entry.status for entry in changed.statuses] == ["UPDATED", "NOT_FOUND"]
    assert numbers(client, dataset, metadata={"checked": True}) == [0]
    assert numbers(client, dataset, splits=["base"]) == [0]
    generated.delete(second, dataset_id=str(dataset.id))
    assert numbers(client, dataset) == [0]


def test_each_change_is_a_version_that_can_be_read_tagged_and_compared(client, dataset):
    kept, edited, removed = add(client, dataset, *({"inputs": {"n": n}} for n in range(3)))
    then = datetime.now(UTC)
    client.update_dataset_tag(dataset_id=dataset.id, as_of=then, tag="20270131")
    client.update_example(edited, inputs={"n": 10})
    client.update_example(kept, inputs={"n": 0})
    client.delete_example(removed)
    (added,) = add(client, dataset, {"inputs": {"n": 3}})

    assert numbers(client, dataset) == numbers(client, dataset, as_of="latest") == [0, 10, 3]
    assert numbers(client, dataset, as_of=then) == [0, 1, 2]
    assert numbers(client, dataset, as_of="20270131") == [0, 1, 2]
    assert numbers(client, dataset, as_of=dataset.created_at) == []
    assert client.read_example(removed, as_of=then).inputs == {"n": 2}
    with pytest.raises(LangSmithNotFoundError):
        client.read_example(removed)
    with pytest.raises(LangSmithNotFoundError):
        numbers(client, dataset, as_of="prod")

    versions = list(client.list_dataset_versions(dataset_id=dataset.id))
    assert [version.tags for version in versions] == [["latest"], [], [], ["20270131"]]
    assert client.read_dataset_version(dataset_id=dataset.id, as_of=then) == versions[-1]
    diff = client.diff_dataset_versions(dataset.id, from_version="20270131", to_version="latest")
    assert diff.model_dump(mode="json") == {
        "examples_added": [added],
        "examples_modified": [edited],
        "examples_removed": [removed],
    }

    client.delete_examples([edited, removed], hard_delete=True)
    assert numbers(client, dataset, as_of=then) == [0]


def test_attachments_are_kept_renamed_and_versioned(client, dataset, rig):
    picture, note = ("image/png", bytes(range(256))), ("text/plain", b"hello\r\n")
    made = client.create_example(
        {}, dataset_id=dataset.id, attachments={"a.png": picture, "note": note}
    )
    assert files(made) == {"a.png": picture, "note": note}

    client.update_example(made.id, inputs={"n": 1})
    assert set(client.read_example(made.id).attachments) == {"a.png", "note"}
    client.update_example(
        made.id, attachments_operations={"rename": {"a.png": "b"}}, attachments={"new": note}
    )
    assert files(client.read_example(made.id)) == {"b": picture, "new": note}
    assert set(client.read_example(made.id, as_of=made.modified_at).attachments) == {
        "a.png",
        "note",
    }
    with pytest.raises(LangSmithError, match="no attachment named"):
        client.update_example(made.id, attachments_operations={"retain": ["gone"]})
    assert rig.server.request("GET", "/example-attachment?token=wrong").status_code == 401


def test_examples_are_made_from_runs(client, dataset, rig):
    id, now = uuid.uuid4(), datetime.now(UTC)
    client.create_run(
        "bot",
        {"q": "why?"},
        "chain",
        id=id,
        trace_id=id,
        dotted_order=f"{now:%Y%m%dT%H%M%S%fZ}{id}",
        start_time=now,
        outputs={"a": "because"},
        project_name=rig.project["name"],
        attachments={"scan": ("image/png", b"pixels")},
    )
    client.flush()

    linked = client.create_example(
        dataset_id=dataset.id,
        source_run_id=id,
        use_source_run_io=True,
        use_source_run_attachments=["scan"],
    )
    copied = client.create_example_from_run(client.read_run(id), dataset.id)

    for example in (linked, copied):
        assert (example.inputs, example.outputs) == ({"q": "why?"}, {"a": "because"})
    assert (linked.source_run_id, files(linked)["scan"][1]) == (id, b"pixels")


def test_an_upload_with_one_bad_example_stores_none(client, dataset):
    (taken,) = add(client, dataset, {"inputs": {"n": 0}})
    with pytest.raises(LangSmithConflictError):
        add(client, dataset, {"inputs": {"n": 1}}, {"id": taken, "inputs": {"n": 2}})
    with pytest.raises(LangSmithError, match="needs `inputs`"):
        add(client, dataset, {"inputs": {"n": 1}}, {"reference_outputs": {"a": 1}})
    assert numbers(client, dataset) == [0]

    client.delete_examples([taken])
    add(client, dataset, {"id": taken, "inputs": {"n": 5}})
    assert numbers(client, dataset) == [5]


async def test_the_json_routes(client, dataset, rig):
    server, dataset_id = rig.server, str(dataset.id)
    async with AsyncClient(api_url=server.url, api_key=server.key) as asynchronous:
        first = await asynchronous.create_example({"n": 0}, {"a": 0}, dataset_id=dataset.id)
    bulk = [{"dataset_id": dataset_id, "inputs": {"n": n}} for n in (1, 2)]
    second, _ = server.call("POST", "/examples/bulk", bulk)
    server.call("PATCH", f"/examples/{first.id}", {"inputs": {"n": 7}})
    server.call("PATCH", "/examples/bulk", [{"id": second["id"], "split": "test"}])

    assert numbers(client, dataset) == [7, 1, 2]
    assert client.read_example(first.id).outputs == {"a": 0}
    assert server.call("GET", "/examples/count", dataset=dataset_id, splits="test") == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"attachments": {"a": ["text/plain", "x"]}}, "Send files as multipart"),
        ({"output": {"a": 1}}, "output: Extra inputs are not permitted"),
        ({"inputs": "text"}, "inputs: Input should be a valid dictionary"),
        ({"metadata": {"dataset_split": [1]}}, "must be a list of names"),
        ({"use_source_run_io": True}, "needs a `source_run_id`"),
        ({"dataset_id": None}, "needs a `dataset_id`"),
    ],
)
def test_what_cannot_be_kept_is_refused(dataset, rig, fields, cause):
    body = {"dataset_id": str(dataset.id), "inputs": {}} | fields
    reply = rig.server.request("POST", "/examples", json=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text
