"""Sizes of traffic: long traces, long threads and many runs."""

import json
from functools import partial

from benchmarks import load
from benchmarks.scaling import samples
from benchmarks.scaling.lab import Lab
from tests.rig import ONE_OF_EACH, ago

TOOL_CALLS = "{{#children.tool}}{{input}} gave {{output}}\n{{/children.tool}}"
TRANSCRIPT = {"prompt": [], "variable_mapping": {}}


def agents(lab: Lab, steps: int) -> None:
    """Resent history makes a trace's bytes grow as the square of its steps."""
    call, name = lab.server.call, lab.project["name"]
    reads_tools = {"prompt": [["human", TOOL_CALLS]], "variable_mapping": {}}
    rule = lab.rule(**reads_tools)
    whole, trickled, spans = (samples.agent_trace(lab, steps) for _ in range(3))
    root, size = whole[-1]["id"], len(json.dumps(whole))

    with lab.timing("SDK: send a trace, and judge its tool calls", size):
        for runs in samples.batches(whole, 50):
            lab.sdk.multipart_ingest([samples.with_dotted_order(run) for run in runs])
    with lab.timing("HTTP: the same, run by run", size):
        lab.send(trickled[-1] | {"end_time": None})
        for runs in samples.batches(trickled, 10):
            for run in runs:
                lab.send(run)
            lab.wait_for_quiet()
    bodies = list(samples.as_otlp(lab, spans))
    with lab.timing("OTLP: the same", size):
        for body in bodies:
            headers = {"Content-Type": "application/x-protobuf", "Langsmith-Project": name}
            lab.server.request("POST", "/v1/traces", data=body, headers=headers).raise_for_status()

    lab.read("SDK: read_run", partial(lab.sdk.read_run, root))
    with lab.timing("SDK: read_run with children", size):
        lab.sdk.read_run(root, load_child_runs=True)
    lab.get("why not scored", f"/runs/{root}/evaluations")
    lab.preview("preview on tool calls", lab.rule_body(**reads_tools), steps)
    lab.preview("preview on a transcript", lab.rule_body(**TRANSCRIPT), steps)
    _editor(lab, rule, steps)
    project = f"/projects/{lab.project['id']}"
    lab.pages({"runs": f"{project}/runs", "runs with children": f"{project}/runs?roots=0"}, steps)
    lab.pages({"trace": f"/runs/{root}", "last step": f"/runs/{whole[-3]['id']}/details"}, steps)
    with lab.timing("HTTP: delete a trace", size):
        call("POST", "/api/v1/runs/delete", {"trace_ids": [root]})


def threads(lab: Lab, turns: int) -> None:
    call, project_id = lab.server.call, lab.project["id"]
    rule = lab.thread_rule()
    every = [samples.thread(lab, f"thread-{number}", turns) for number in range(5)]
    size = len(json.dumps(every))

    with lab.timing("HTTP: send five threads, and judge them", size):
        for runs in zip(*every, strict=True):
            lab.send(*runs)
    with lab.timing("HTTP: one more turn, and judge again", size):
        lab.run(metadata={"thread_id": "thread-1"})
    lab.read("SDK: list_threads", lambda: lab.sdk.list_threads(project_id=project_id), size)
    read_thread = partial(lab.sdk.read_thread, thread_id="thread-0", project_id=project_id)
    lab.read("SDK: read_thread", lambda: list(read_thread()), size)
    newer = lab.server.langsmith().threads
    lab.read("SDK: threads.query", partial(newer.query, project_id=project_id), turns)
    lab.get("why not scored", "/threads/thread-0/evaluations", project_id=project_id)
    lab.preview("preview", {"rule_id": rule["id"]}, size)
    _editor(lab, rule, size)
    project = f"/projects/{project_id}"
    lab.pages({"rule": f"/rules/{rule['id']}"})
    lab.pages({tab: f"{project}/{tab}?id=thread-0" for tab in ("runs", "threads", "thread")}, turns)
    with lab.timing("HTTP: delete a thread", size):
        call("POST", "/api/v1/runs/delete", {"session_id": project_id, "thread_ids": ["thread-0"]})


def small_runs(lab: Lab, traces: int) -> None:
    call, sdk, project_id, name = lab.server.call, lab.sdk, lab.project["id"], lab.project["name"]
    rule = lab.rule(questions=ONE_OF_EACH, **TRANSCRIPT)
    for way, requests in (("SDK", load.multipart_requests), ("OTLP", load.otlp_requests)):
        ready = requests(traces // 2, name, lab.chance.getrandbits(32))
        with lab.timing(f"{way}: send half, and judge them", traces):
            for each in ready:
                sent = lab.server.request("POST", each.path, headers=each.headers, data=each.body)
                sent.raise_for_status()
    root = next(sdk.list_runs(project_id=project_id, is_root=True, limit=1)).id

    def list_runs(**options: object) -> None:
        list(sdk.list_runs(project_id=project_id, **options))

    lab.read("SDK: list_runs, 100", partial(list_runs, limit=100))
    upset = 'and(eq(feedback_key, "upset"), gt(feedback_score, 0.5))'
    lab.read("SDK: list_runs by feedback, 50", partial(list_runs, filter=upset, limit=50))
    lab.read("SDK: list_runs by rare text", partial(list_runs, query="zeppelin"), traces)
    with lab.timing("SDK: list_runs, all roots", traces):
        list_runs(is_root=True)
    lab.read("SDK: list_feedback of a run", lambda: list(sdk.list_feedback(run_ids=[root])))
    by_key = partial(sdk.list_feedback, feedback_key=["upset"], limit=100)
    lab.read("SDK: list_feedback by key, 100", lambda: list(by_key()))
    lab.get("feedback of a project, 100", "/feedback", session=project_id, limit=100)
    with_stats = partial(sdk.read_project, project_id=project_id, include_stats=True)
    lab.read("SDK: read_project with stats", with_stats, traces)
    lab.read("SDK: get_run_stats", partial(sdk.get_run_stats, project_ids=[project_id]), traces)
    newer = lab.server.langsmith().threads
    lab.read("SDK: threads.query", partial(newer.query, project_id=project_id))

    lab.preview("preview, with the day's traffic", {"rule_id": rule["id"]}, traces)
    estimate = lab.rule_body(backfill_from=ago(days=1), ask_judge=False, **TRANSCRIPT)
    lab.preview("backfill estimate", estimate, traces)
    lab.get("why not scored", f"/runs/{root}/evaluations")
    lab.get("logs", f"/runs/rules/{rule['id']}/logs")
    lab.get("activity", f"/runs/rules/{rule['id']}/activity", traces)
    alert = {"name": "a", "attribute": "feedback_score", "feedback_key": "upset", "threshold": 0.9}
    past_week = partial(call, "POST", f"/api/v1/platform/alerts/{project_id}/preview")
    lab.read("HTTP: alert preview", partial(past_week, {"rule": alert}), traces)
    _editor(lab, rule)
    project = f"/projects/{project_id}"
    lab.pages(
        {
            "runs": f"{project}/runs",
            "threads": f"{project}/threads",
            "trace": f"/runs/{root}",
            "evaluators": f"{project}/evaluators",
            "rule": f"/rules/{rule['id']}",
            "project settings": f"{project}/settings",
        }
    )
    lab.pages(
        {
            "projects": "/projects",
            "charts": f"{project}/charts/numbers",
            "runs with no feedback": f"{project}/runs?filter=-feedback.upset:*",
            "export": f"{project}/runs/export.jsonl",
        },
        traces,
    )
    with lab.timing("HTTP: backfill", traces):
        lab.rule(backfill_from=ago(days=1), **TRANSCRIPT)
    lab.command("backup", "backup", lab.folder / "backup", work=traces)
    with lab.timing("SDK: delete_project", traces):
        sdk.delete_project(project_id=project_id)


def _editor(lab: Lab, rule: dict, work: float = 1) -> None:
    """The parts of Configure Evaluator that are asked for again as the user types."""
    form = {
        "threads": rule.get("group_by"),
        "filter": rule["filter"],
        "sampling_rate": "100",
        "state.format": "mustache",
    }
    for part in ("state", "matches"):
        path = f"/ui/configure/{part}?rule_id={rule['id']}"
        ask = partial(lab.visitor.post, path, **form)
        lab.read(f"Page: the editor's {part}", lambda ask=ask: ask().raise_for_status(), work)
