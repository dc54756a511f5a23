"""Sizes of a set-up: many projects, rules, questions and options."""

import json
import time
from functools import partial

import yaml

from benchmarks.scaling import samples
from benchmarks.scaling.lab import Lab
from tests.rig import CHOICE, NOUL, SCORE

RUNS = 200


def projects(lab: Lab, count: int) -> None:
    _apply(lab, [f"project {number}" for number in range(count)])
    ids = [str(project.id) for project in lab.sdk.list_projects(name_contains="project ")]
    with lab.timing("HTTP: send each five runs, judge and act", count):
        for id in ids:
            samples.send_runs(lab, 5, session_id=id)
    with lab.timing(f"HTTP: send one {RUNS} runs, judge and act"):
        run, *_ = samples.send_runs(lab, RUNS, session_id=ids[0])
    with lab.timing("HTTP: send one 20 runs, one at a time"):
        for _ in range(20):
            samples.send_runs(lab, 1, session_id=ids[0])
            lab.wait_for_quiet()
    with lab.timing("Background: count the charts", count):
        lab.wait_for_quiet("SELECT 1 FROM chart_marks")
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
    lab.read(
        "HTTP: preview",
        partial(lab.server.call, "POST", "/runs/rules/preview", {"rule_id": rule["id"]}),
    )
    lab.pages(
        {tab: f"{project}/{tab}" for tab in ("evaluators", "automations", "alerts")}, in_project
    )
    lab.pages({"trace": f"/runs/{run['id']}", "charts": f"{project}/charts/numbers"}, in_project)
    lab.pages(
        {
            "projects": "/projects",
            "runs": f"{project}/runs",
            "new evaluator": f"{project}/evaluators/new",
            "new automation": f"{project}/automations/new",
            "new alert": f"{project}/alerts/new",
            "rule": f"/rules/{rule['id']}",
            "queues": "/queues",
        }
        | {f"settings, {tab}": f"/settings/{tab}" for tab in _SETTINGS}
    )
    lab.command("doctor", "doctor", "--offline", "--json")
    with lab.timing("SDK: delete_project", in_project):
        lab.sdk.delete_project(project_id=project_id)


_SETTINGS = ("keys", "secrets", "endpoints", "destinations", "deliveries", "retention")


def questions(lab: Lab, count: int) -> None:
    kinds = [NOUL, CHOICE, SCORE] * count
    worded = zip(kinds, samples.texts(lab, count), strict=False)
    _ask(
        lab,
        {f"q{n}": kind | {"instructions": text} for n, (kind, text) in enumerate(worded)},
        count,
    )


def options(lab: Lab, count: int) -> None:
    described = {f"intent_{n}": text[:60] for n, text in enumerate(samples.texts(lab, count))}
    _ask(lab, {"q0": CHOICE | {"options": described}}, count)


def _ask(lab: Lab, asked: dict[str, dict], work: int) -> None:
    call, project = lab.server.call, f"/projects/{lab.project['id']}"
    lab.rule(session_id=lab.server.new_project()["id"])  # the first loads the judges' code
    with lab.timing("HTTP: create an evaluator", work):
        rule = lab.rule(questions=asked)
    with lab.timing(f"HTTP: send {RUNS} runs, and judge them", work):
        runs = samples.send_runs(lab, RUNS)
    with lab.timing("HTTP: one run, until its feedback", work):
        samples.send_runs(lab, 1)
    lab.read(
        "HTTP: preview", partial(call, "POST", "/runs/rules/preview", {"rule_id": rule["id"]}), work
    )
    lab.read(
        "SDK: list_runs, 100",
        lambda: list(lab.sdk.list_runs(project_id=lab.project["id"], limit=100)),
        work,
    )
    lab.get("logs", f"/runs/rules/{rule['id']}/logs", work)

    endpoint = {"provider": "typesafe_compatible", "base_url": lab.jev.url, "model": "jev-latest"}
    call("PUT", "/api/v1/endpoints/loopback", endpoint)
    wire = {key: _as_system_one(question) for key, question in asked.items()}
    with lab.timing("HTTP: /v1/systemone, 50 times", work):
        for state in samples.texts(lab, 50):
            call("POST", "/v1/systemone", {"model": "loopback", "state": state, "questions": wire})
    rows = samples.json_lines([{"state": text} for text in samples.texts(lab, RUNS)])
    files = lab.file("rows.jsonl", rows), "--questions", lab.file("asked.json", json.dumps(wire))
    lab.command(f"judge {RUNS} rows", "judge", *files, "--base-url", lab.jev.url, work=work)

    labels = [
        {"run_id": run["id"]} | {key: _a_label(lab, q) for key, q in asked.items()}
        for run in runs[:100]
    ]
    with lab.timing("HTTP: label 100 runs from a file", work):
        path = f"/api/v1/runs/rules/{rule['id']}/labels"
        lab.server.request("POST", path, data=samples.json_lines(labels)).raise_for_status()
    with lab.timing("HTTP: label 50 more", work):
        queue_id = lab.on(rule, "POST", "/label-more")["queue_id"]
    with lab.timing("Page: review five items", work):
        answers = {key: _a_label(lab, question) for key, question in asked.items()}
        lab.review(queue_id, answers, 5)
    sheet = lab.visitor.post(f"/ui/queues/{queue_id}/review").url
    lab.pages(
        {
            "runs": f"{project}/runs",
            "trace": f"/runs/{runs[0]['id']}",
            "charts": f"{project}/charts/numbers",
            "evaluators": f"{project}/evaluators",
            "review": sheet.partition("/ui")[2],
        }
        | {
            tab or "rule": f"/rules/{rule['id']}/{tab}".rstrip("/")
            for tab in ("", "edit", "report", "learning")
        },
        work,
    )


def _as_system_one(question: dict) -> dict:
    criteria = question.get("options") or question.get("levels")
    if question["type"] == "choice" and isinstance(criteria, list):
        criteria = dict.fromkeys(criteria)
    return {
        "type": question["type"],
        "instructions": question["instructions"],
        "criteria": criteria,
    }


def _a_label(lab: Lab, question: dict) -> str:
    if question["type"] == "choice":
        return lab.chance.choice([*question["options"]])
    return lab.chance.choice(("true", "false") if question["type"] == "noul" else "012")
