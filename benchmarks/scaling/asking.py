"""Sizes of an evaluator: many questions, and many options."""

import json
from functools import partial

from benchmarks.scaling import samples
from benchmarks.scaling.lab import Lab
from tests.rig import CHOICE, NOUL, SCORE

RUNS = 200


def questions(lab: Lab, count: int) -> None:
    kinds = [NOUL, CHOICE, SCORE]
    asked = {
        f"q{number}": kinds[number % 3] | {"instructions": text}
        for number, text in enumerate(samples.texts(lab, count))
    }
    _ask(lab, asked, count)


def options(lab: Lab, count: int) -> None:
    described = {f"intent_{n}": text[:60] for n, text in enumerate(samples.texts(lab, count))}
    _ask(lab, {"q0": CHOICE | {"options": described}}, count)


def _ask(lab: Lab, asked: dict[str, dict], work: int) -> None:
    lab.rule(session_id=lab.server.new_project()["id"])  # the first loads the judges' code
    with lab.timing("HTTP: create an evaluator", work):
        rule = lab.rule(questions=asked)
    with lab.timing(f"HTTP: send {RUNS} runs, and judge them", work):
        runs = samples.send_runs(lab, RUNS)
    with lab.timing("HTTP: one run, until its feedback", work):
        samples.send_runs(lab, 1)
    lab.preview("preview", {"rule_id": rule["id"]}, work)
    latest = partial(lab.sdk.list_runs, project_id=lab.project["id"], limit=100)
    lab.read("SDK: list_runs, 100", lambda: list(latest()), work)
    lab.get("logs", f"/runs/rules/{rule['id']}/logs", work)
    _ask_without_a_rule(lab, asked, work)

    with lab.timing("HTTP: label 100 runs from a file", work):
        lab.upload(rule, [{"run_id": run["id"]} | _labels(lab, asked) for run in runs[:100]])
    with lab.timing("HTTP: label 50 more", work):
        queue_id = lab.on(rule, "POST", "/label-more")["queue_id"]
    with lab.timing("Page: review five items", work):
        sheet = lab.review(queue_id, _labels(lab, asked), 5)
    project, of_rule = f"/projects/{lab.project['id']}", f"/rules/{rule['id']}"
    paths = {
        "runs": f"{project}/runs",
        "trace": f"/runs/{runs[0]['id']}",
        "charts": f"{project}/charts/numbers",
        "evaluators": f"{project}/evaluators",
        "review": sheet,
        "rule": of_rule,
        "edit": f"{of_rule}/edit",
        "report": f"{of_rule}/report",
        "learning": f"{of_rule}/learning",
    }
    lab.pages(paths, work)


def _ask_without_a_rule(lab: Lab, asked: dict[str, dict], work: int) -> None:
    call, wire = lab.server.call, {key: _as_system_one(each) for key, each in asked.items()}
    endpoint = {"provider": "typesafe_compatible", "base_url": lab.jev.url, "model": "jev-latest"}
    call("PUT", "/api/v1/endpoints/loopback", endpoint)
    with lab.timing("HTTP: /v1/systemone, 50 times", work):
        for state in samples.texts(lab, 50):
            call("POST", "/v1/systemone", {"model": "loopback", "state": state, "questions": wire})
    rows = samples.json_lines([{"state": text} for text in samples.texts(lab, RUNS)])
    files = lab.file("rows.jsonl", rows), "--questions", lab.file("asked.json", json.dumps(wire))
    lab.command(f"judge {RUNS} rows", "judge", *files, "--base-url", lab.jev.url, work=work)


def _as_system_one(question: dict) -> dict:
    criteria = question.get("options") or question.get("levels")
    if question["type"] == "choice" and isinstance(criteria, list):
        criteria = dict.fromkeys(criteria)
    return {
        "type": question["type"],
        "instructions": question["instructions"],
        "criteria": criteria,
    }


def _labels(lab: Lab, asked: dict[str, dict]) -> dict[str, str]:
    return {key: _a_label(lab, question) for key, question in asked.items()}


def _a_label(lab: Lab, question: dict) -> str:
    if question["type"] == "choice":
        return lab.chance.choice([*question["options"]])
    return lab.chance.choice(("true", "false") if question["type"] == "noul" else "012")
