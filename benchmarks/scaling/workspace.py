"""Sizes of a set-up: many projects, and many rules."""

import time
from functools import partial

import yaml

from benchmarks.scaling import samples
from benchmarks.scaling.lab import Lab
from tests.rig import CHOICE

RUNS = 200
SETTINGS = ("keys", "secrets", "endpoints", "destinations", "deliveries", "retention")


def projects(lab: Lab, count: int) -> None:
    _apply(lab, [f"project {number}" for number in range(count)])
    ids = [str(project.id) for project in lab.sdk.list_projects(name_contains="project ")]
    with lab.timing("HTTP: five runs to each, judged and acted on", count):
        for id in ids:
            samples.send_runs(lab, 5, session_id=id)
    with lab.timing(f"HTTP: {RUNS} runs to one project"):
        run, *_ = samples.send_runs(lab, RUNS, session_id=ids[0])
    with lab.timing("HTTP: 20 runs to one project, one at a time"):
        for _ in range(20):
            samples.send_runs(lab, 1, session_id=ids[0])
            lab.wait_for_quiet()
    _count_charts(lab, count)
    lab.read("SDK: list_projects", lambda: list(lab.sdk.list_projects()), count)
    with_stats = partial(lab.sdk.list_projects, include_stats=True)
    lab.read("SDK: list_projects with stats", lambda: list(with_stats()), count)
    _look_around(lab, ids[0], run, in_project=1, in_all=count)


def rules(lab: Lab, count: int) -> None:
    _apply(lab, [lab.project["name"]] * count)
    with lab.timing("HTTP: send ten runs, judge and act", count):
        run, *_ = samples.send_runs(lab, 10)
    with lab.timing(f"HTTP: send {RUNS} runs that match nothing", count):
        samples.send_runs(lab, RUNS, name="other")
    _count_charts(lab, count)
    _look_around(lab, lab.project["id"], run, in_project=count, in_all=count)


def _apply(lab: Lab, places: list[str]) -> None:
    """An evaluator, its rule, an automation and an alert for each project's name in `places`."""
    judge = {"provider": "typesafe_compatible", "base_url": lab.jev.url}
    manifest = {"queues": [{"name": "doubts"}], "evaluators": {}}
    for number, project in enumerate(places):
        key = f"check_{number}"
        questions = {key: f"Is the user upset about matter {number}?"}
        manifest["evaluators"][key] = {"judge": dict(judge), "questions": questions}
        entries = {
            "rules": {"evaluator": key, "filter": "name:bot"},
            "automations": {"filter": f"feedback.{key}.score:>0.8", "actions": {"queue": "doubts"}},
            "alerts": {"attribute": "feedback_score", "feedback_key": key, "threshold": 0.99},
        }
        for section, entry in entries.items():
            named = {"name": f"{section} {number}", "project": project}
            manifest.setdefault(section, []).append(named | entry)
    file = lab.file("manifest.yaml", yaml.safe_dump(manifest))
    lab.command("apply", "apply", file, work=len(places))
    lab.command("apply again", "apply", file, work=len(places))
    lab.command("export", "export", work=len(places))


def _count_charts(lab: Lab, work: int) -> None:
    """This follows some seconds after traffic, and would be charged to the rows that come next."""
    with lab.timing("Background: count the charts", work):
        lab.wait_for_quiet("SELECT 1 FROM chart_marks")


def _look_around(lab: Lab, project_id: str, run: dict, in_project: int, in_all: int) -> None:
    project = f"/projects/{project_id}"
    with lab.timing("Background: idle for 3 s", in_all):
        time.sleep(3)
    lab.get("list rules", "/runs/rules", in_all)
    lab.get("list evaluators", "/api/v1/evaluators", in_all)
    lab.get("list alerts", f"/api/v1/platform/alerts/{project_id}", in_project)
    lab.get("why not scored", f"/runs/{run['id']}/evaluations", in_project)
    lab.read("HTTP: /metrics", lambda: lab.server.request("GET", "/metrics").raise_for_status())
    with lab.timing("HTTP: create an evaluator"):
        rule = lab.rule(session_id=project_id)
    with lab.timing("HTTP: edit it"):
        lab.on(rule, "PATCH", body={"questions": {"topic": CHOICE}})
    lab.preview("preview", {"rule_id": rule["id"]})
    for tab in ("evaluators", "automations", "alerts"):
        lab.pages({tab: f"{project}/{tab}"}, in_project)
    lab.pages({"trace": f"/runs/{run['id']}", "charts": f"{project}/charts/numbers"}, in_project)
    lab.pages({"new alert": f"{project}/alerts/new"}, in_project)
    lab.pages(
        {
            "projects": "/projects",
            "runs": f"{project}/runs",
            "new evaluator": f"{project}/evaluators/new",
            "new automation": f"{project}/automations/new",
            "rule": f"/rules/{rule['id']}",
            "queues": "/queues",
        }
        | {f"settings, {tab}": f"/settings/{tab}" for tab in SETTINGS}
    )
    lab.command("doctor", "doctor", "--offline", "--json")
    with lab.timing("SDK: delete_project", in_project):
        lab.sdk.delete_project(project_id=project_id)
