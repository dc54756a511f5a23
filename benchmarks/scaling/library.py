"""Sizes of what people keep: datasets, labels, queues and files."""

import contextlib
import io
import json
from functools import partial

from benchmarks.scaling import samples
from benchmarks.scaling.lab import Lab
from tests.receivers import Receiver
from tests.rig import NOUL, ONE_OF_EACH


def datasets(lab: Lab, count: int) -> None:
    sdk, dataset = lab.sdk, lab.sdk.create_dataset("cases")
    cases = [{"inputs": {"text": t}, "outputs": {"output": t}} for t in samples.texts(lab, count)]
    with lab.timing("SDK: create_examples", count):
        sdk.create_examples(dataset_id=dataset.id, examples=cases)
    with lab.timing("SDK: create_example"):
        example = sdk.create_example({"text": "One more"}, dataset_id=dataset.id)
    with lab.timing("SDK: update_example"):
        sdk.update_example(example.id, outputs={"output": "Noted."})
    lab.read("SDK: list_examples", lambda: list(sdk.list_examples(dataset_id=dataset.id)), count)
    lab.read("SDK: read_dataset", partial(sdk.read_dataset, dataset_id=dataset.id))
    lab.rule(session_id=None, dataset_id=str(dataset.id))

    def is_same(outputs: dict, reference_outputs: dict) -> bool:
        return outputs == reference_outputs

    with (
        lab.timing("SDK: evaluate twice, with a judge", count),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        for _ in range(2):
            results = sdk.evaluate(
                lambda inputs: {"output": inputs["text"]}, data="cases", evaluators=[is_same]
            )
        sdk.flush()
    of_experiment = partial(sdk.get_experiment_results, name=results.experiment_name)
    lab.read("SDK: experiment results", lambda: list(of_experiment()["examples_with_runs"]), count)
    path = f"/datasets/{dataset.id}"
    lab.pages({"datasets": "/datasets", "examples": f"{path}/examples"})
    lab.pages({tab: f"{path}/{tab}" for tab in ("experiments", "compare")}, count)
    with lab.timing("SDK: delete_dataset", count):
        sdk.delete_dataset(dataset_id=dataset.id)


def labels(lab: Lab, count: int) -> None:
    call, sdk, rule = lab.server.call, lab.sdk, lab.rule(questions=ONE_OF_EACH)
    queue, other = (sdk.create_annotation_queue(name=name) for name in ("all", "other"))
    with Receiver() as receiver:
        actions = {
            "add_to_annotation_queue_id": str(queue.id),
            "add_to_dataset_id": str(sdk.create_dataset("kept").id),
            "webhooks": [{"url": receiver.url}],
        }
        where = {"session_id": lab.project["id"], "filter": "feedback.upset.score:>=0"}
        automation = call("POST", "/runs/rules", {"display_name": "all"} | where | actions)
        with lab.timing("HTTP: send, judge, queue, keep and deliver", count):
            runs = samples.send_runs(lab, count)
    with lab.timing("SDK: add_runs_to_annotation_queue", count):
        sdk.add_runs_to_annotation_queue(other.id, run_ids=[run["id"] for run in runs])
    last = partial(sdk.get_run_from_annotation_queue, queue.id, index=count - 1)
    lab.read("SDK: get_run_from_annotation_queue", last)
    with lab.timing("HTTP: label 50 more", min(count, 2000)):
        lab.on(rule, "POST", "/label-more")

    rows = [{"run_id": run["id"], "upset": lab.chance.random() < 0.5} for run in runs]
    with lab.timing("HTTP: upload labels", count):
        lab.upload(rule, rows)
    with lab.timing("SDK: 20 labels"):
        for run in runs[:20]:
            sdk.create_feedback(run["id"], "topic", value="other", source_info={"label": True})
    with lab.timing("Page: review 20 items"):
        lab.review(str(queue.id), {"upset": "true", "topic": "other", "mood": "1"}, 20)
    lab.get("report card", f"/runs/rules/{rule['id']}/report", count)
    lab.pages({tab: f"/rules/{rule['id']}/{tab}" for tab in ("report", "learning")}, count)
    lab.pages(
        {
            "queues": "/queues",
            "queue": f"/queues/{queue.id}",
            "automation": f"/automations/{automation['id']}",
            "deliveries": "/settings/deliveries",
            "destinations": "/settings/destinations",
        }
    )
    with lab.timing("HTTP: delete a trace"):
        call("POST", "/api/v1/runs/delete", {"trace_ids": [runs[0]["id"]]})
    with lab.timing("SDK: delete_project", count):
        sdk.delete_project(project_id=lab.project["id"])


def files(lab: Lab, rows: int) -> None:
    lab.command("--help", "--help")
    lab.command("templates", "templates")
    pairs = list(zip(samples.texts(lab, rows), samples.texts(lab, rows), strict=True))
    chats = [
        {"messages": [{"role": "user", "content": q}, {"role": "assistant", "content": a}]}
        for q, a in pairs
    ]
    long_chat = [{"thread_id": "one"} | message for chat in chats for message in chat["messages"]]
    contents = {
        "pairs.csv": "input,output\n" + "".join(f"{q},{a}\n" for q, a in pairs),
        "chats.jsonl": samples.json_lines(chats),
        "one-chat.jsonl": samples.json_lines(long_chat),
    }
    for name, text in contents.items():
        arguments = ("import", lab.file(name, text), "--project", name)
        lab.command(f"import {name}", *arguments, work=rows)
    lab.command("import it again", *arguments, work=rows)

    labelled = [{"state": q, "label": lab.chance.random() < 0.5} for q, _ in pairs]
    states = lab.file("states.jsonl", samples.json_lines(labelled))
    asked = ("--questions", lab.file("asked.json", json.dumps(NOUL)), "--base-url", lab.jev.url)
    lab.command("judge, with a report card", "judge", states, *asked, work=rows)
