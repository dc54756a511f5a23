"""Projects, runs, threads and feedback, read back through the real SDK."""

import uuid
from types import SimpleNamespace

import langsmith
import pytest
from langsmith.utils import LangSmithConflictError, LangSmithNotFoundError

from tests.rig import Rig, ago
from tests.servers import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")


@pytest.fixture(scope="module")
def traced(server):
    """Three turns of one thread, each a root with a model call under it."""
    client, project = server.client(), server.new_project()

    @langsmith.traceable(run_type="llm")
    def model(question):
        return {
            "text": "42",
            "usage_metadata": {"input_tokens": 3, "output_tokens": 1, "total_tokens": 4},
        }

    @langsmith.traceable(client=client, project_name=project["name"], metadata={"thread_id": "a/b"})
    def bot(question):
        return model(question)["text"]

    with langsmith.tracing_context(enabled=True):
        for number in range(3):
            bot(f"question {number}")
    client.flush()
    eventually(
        lambda: client.read_project(project_id=project["id"], include_stats=True).total_tokens == 12
    )
    return SimpleNamespace(client=client, api=server.langsmith(), id=project["id"])


def test_projects_are_created_read_and_changed(server):
    client, name = server.client(), f"项目 {uuid.uuid4()}"
    made = client.create_project(name, description="first", metadata={"team": "a"})
    with pytest.raises(LangSmithConflictError):
        client.create_project(name)
    assert client.create_project(name, upsert=True).id == made.id

    client.update_project(made.id, description="second")

    found = client.read_project(project_name=name)
    assert (found.id, found.description, found.metadata["team"]) == (made.id, "second", "a")
    assert [project.id for project in client.list_projects(name_contains=name[3:20])] == [made.id]
    assert not client.has_project("no such project")


def test_classic_readers(traced):
    roots = list(traced.client.list_runs(project_id=traced.id, is_root=True))
    assert [run.inputs["question"] for run in roots] == ["question 2", "question 1", "question 0"]

    root = traced.client.read_run(roots[0].id, load_child_runs=True)
    (child,) = root.child_runs
    assert (root.outputs, root.status, root.total_tokens) == ({"output": "42"}, "success", 4)
    assert (child.run_type, child.parent_run_ids) == ("llm", [root.id])
    assert root.url.endswith(f"/ui/runs/{root.id}")
    assert child.dotted_order.startswith(f"{root.dotted_order}.")
    assert len(list(traced.client.list_runs(project_id=traced.id, query="question 1"))) == 2
    assert traced.client.get_run_stats(project_ids=[traced.id], run_type="llm")["run_count"] == 3
    with pytest.raises(LangSmithNotFoundError):
        traced.client.read_run(uuid.uuid4())


def test_v2_readers(traced):
    selects = ["NAME", "RUN_TYPE", "STATUS", "INPUTS", "PROJECT_ID", "TRACE_ID"]
    runs = list(traced.api.runs.query_v2(project_ids=[traced.id], selects=selects, page_size=4))
    assert [(run.name, run.run_type) for run in runs] == [("model", "LLM"), ("bot", "CHAIN")] * 3
    assert (runs[0].status, runs[0].project_id, runs[0].outputs) == ("SUCCESS", traced.id, None)

    link = traced.api.runs.get_url(runs[1].id, project_id=traced.id, trace_id=runs[1].id)
    assert link.url == f"{str(traced.api.base_url).rstrip('/')}/ui/runs/{runs[1].id}"
    one = traced.api.runs.retrieve_v2(runs[1].id, project_id=traced.id, selects=["OUTPUTS"])
    assert one.outputs == {"output": "42"}
    traces = list(traced.api.traces.query(project_id=traced.id, page_size=2))
    assert [trace.trace_aggregates.total_tokens for trace in traces] == [4, 4, 4]
    in_trace = traced.api.traces.list_runs(runs[0].trace_id, project_id=traced.id, selects=["NAME"])
    assert [run.name for run in in_trace.items] == ["bot", "model"]


def test_thread_readers(traced):
    (thread,) = traced.api.threads.query(project_id=traced.id)
    assert (thread.thread_id, thread.count, thread.total_tokens) == ("a/b", 3, 12)
    assert (thread.first_inputs, thread.last_outputs) == ("question 0", "42")

    selects = ["INPUTS_PREVIEW", "TURN_NUMBER"]
    turns = traced.api.threads.list_traces(
        "a/b", project_id=traced.id, selects=selects, page_size=2
    )
    assert [(t.turn_number, t.inputs_preview) for t in turns] == [
        (n + 1, f"question {n}") for n in range(3)
    ]
    assert traced.api.threads.stats("a/b", session_id=traced.id, selects=["TURNS"]).turns == 3

    classic = traced.client.read_thread(thread_id="a/b", project_id=traced.id)
    assert [run.inputs["question"] for run in classic] == [f"question {n}" for n in range(3)]
    assert [thread["count"] for thread in traced.client.list_threads(project_id=traced.id)] == [3]


def test_paging_passes_over_runs_that_start_together(server):
    rig, start = Rig(server, None), ago(minutes=1)
    rig.send(*(sent := [rig.new_run(start_time=start) for _ in range(250)]))

    found = server.client().list_runs(project_id=rig.project["id"])

    assert sorted(str(run.id) for run in found) == sorted(run["id"] for run in sent)


def test_feedback_is_created_listed_changed_and_deleted(server):
    client, run = server.client(), Rig(server, None).run()
    made = client.create_feedback(
        run["id"], "thumbs", score=True, value={"why": "好"}, comment="a\0b"
    )
    client.create_feedback(run["id"], "tone", value="warm", feedback_source_type="model")

    client.update_feedback(made.id, score=0.25)

    assert [f.key for f in client.list_feedback(run_ids=[run["id"]], limit=1)] == ["tone"]
    (found,) = client.list_feedback(run_ids=[run["id"]], feedback_key=["thumbs"])
    assert (found.score, found.value, found.comment) == (0.25, {"why": "好"}, "a\ufffdb")
    assert [
        f.key for f in client.list_feedback(run_ids=[run["id"]], feedback_source_type=["model"])
    ] == ["tone"]
    assert client.read_run(run["id"]).feedback_stats["tone"]["values"] == {"warm": 1}
    client.delete_feedback(made.id)
    with pytest.raises(LangSmithNotFoundError):
        client.read_feedback(made.id)


def test_feedback_can_come_before_its_run(server):
    rig = Rig(server, None)
    run = rig.new_run()
    server.client().create_feedback(run["id"], "early", score=1)

    rig.send(run)

    assert [entry["trace_id"] for entry in rig.wait_for_feedback(1)] == [run["id"]]


def test_null_clears_a_field_of_feedback(server):
    client, run = server.client(), Rig(server, None).run()
    made = client.create_feedback(run["id"], "thumbs", score=1e-200, comment="oops")

    client.update_feedback(made.id, comment=None)

    found = client.read_feedback(made.id)
    assert (found.score, found.comment) == (0, None)


def test_projects_are_found_by_metadata_and_made_with_the_v2_calls(server):
    api, mark = server.langsmith(), str(uuid.uuid4())
    made = api.sessions.create_v2(type="PROJECT", name=mark, extra={"metadata": {"mark": mark}})

    assert [str(p.id) for p in server.client().list_projects(metadata={"mark": mark})] == [made.id]
    assert api.sessions.update_v2(made.id, description="new").description == "new"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/feedback?has_comment=true", None),
        ("GET", "/api/v2/sessions?filter=x", None),
        ("POST", "/sessions", {"name": "tiered", "trace_tier": "shortlived"}),
        ("POST", "/runs/query", {"id": []}),
        ("POST", "/api/v2/runs/query", {"min_feedback_modified_at": "2027-01-01"}),
        ("POST", "/feedback", {"key": "about nothing"}),
    ],
)
def test_what_cannot_be_honoured_is_refused_rather_than_ignored(server, method, path, body):
    assert server.request(method, path, json=body).status_code == 422
