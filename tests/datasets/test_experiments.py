"""`evaluate()` from the real SDKs, and rules that judge a dataset's experiments."""

import json

import pytest
from langsmith import aevaluate, evaluate, run_trees

from tests.node import run_node
from tests.rig import ago
from tests.servers import eventually
from tracejudge.datasets import editing
from tracejudge.datasets.uploads import ExampleFields, Upload
from tracejudge.domain.batches import Batch
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import RunWrite
from tracejudge.store.datasets import datasets, experiments
from tracejudge.store.tracing import projects
from tracejudge.store.tracing.ingest import store_batch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _default_client_is_ours(client, monkeypatch):
    """The SDK falls back on a global client, which would call the hosted service."""
    monkeypatch.setattr(run_trees, "_CLIENT", client)


@pytest.fixture
def example_ids(client, dataset):
    sums = [{"inputs": {"n": n}, "reference_outputs": {"double": n * 2}} for n in (1, 2, 3)]
    return client.create_examples(dataset_id=dataset.id, examples=sums)["example_ids"]


def doubler(inputs):
    return {"double": 7 if inputs["n"] == 3 else inputs["n"] * 2}


def exact(outputs, reference_outputs):
    return outputs == reference_outputs


def rows(outputs):
    return len(outputs)


def run_experiment(client, data, target=doubler, **options):
    results = evaluate(target, data=data, client=client, **options)
    client.flush()
    return client.read_project(project_name=results.experiment_name)


def summary(rig, dataset, experiment):
    return rig.server.call("GET", f"/datasets/{dataset.id}/experiments", id=experiment.id)[0]


def dataset_rule(rig, dataset, **fields):
    return rig.rule(
        session_id=None,
        dataset_id=str(dataset.id),
        prompt=[["human", "{{given}} for {{wanted}}"]],
        variable_mapping={"given": "output.double", "wanted": "referenceOutput.double"},
        **fields,
    )


def states_judged(rig, dataset, experiment, count):
    def answered():
        return summary(rig, dataset, experiment)["feedback_stats"].get("upset", {}).get("n")

    eventually(lambda: answered() == count)
    return sorted(set(rig.states))


def test_evaluate_with_repetitions_and_summary_scores(client, dataset, example_ids, rig):
    experiment = run_experiment(
        client, dataset.name, evaluators=[exact], summary_evaluators=[rows], num_repetitions=2
    )

    results = client.get_experiment_results(project_id=experiment.id)
    assert results["run_stats"]["run_count"] == 6
    assert results["feedback_stats"]["exact"]["avg"] == pytest.approx(2 / 3)
    assert results["feedback_stats"]["rows"]["avg"] == 6
    assert [
        (str(row.id), [run.feedback_stats["exact"]["avg"] for run in row.runs])
        for row in results["examples_with_runs"]
    ] == list(zip(example_ids, [[1, 1], [1, 1], [0, 0]], strict=True))
    pages = rig.server.langsmith().datasets.experiment_runs.query(
        str(dataset.id), experiment_ids=[str(experiment.id)], selects=["OUTPUTS"], page_size=2
    )
    assert [row.runs[0].outputs["double"] for row in pages] == [2, 4, 7]
    assert client.read_dataset(dataset_id=dataset.id).session_count == 1


async def test_aevaluate(client, dataset, example_ids, rig):
    async def target(inputs):
        return doubler(inputs)

    results = await aevaluate(
        target, data=dataset.name, evaluators=[exact], summary_evaluators=[rows], client=client
    )
    client.flush()

    found = summary(rig, dataset, client.read_project(project_name=results.experiment_name))
    assert found["feedback_stats"]["exact"]["avg"] == pytest.approx(2 / 3)
    assert found["session_feedback_stats"]["rows"]["avg"] == 3


def test_an_existing_experiment_is_evaluated_against_its_own_version(
    client, dataset, example_ids, rig
):
    experiment = run_experiment(client, dataset.name)
    client.update_example(example_ids[0], outputs={"double": 99})
    client.delete_example(example_ids[1])

    evaluate(experiment.name, evaluators=[exact], client=client)
    client.flush()

    assert summary(rig, dataset, experiment)["feedback_stats"]["exact"]["avg"] == pytest.approx(
        2 / 3
    )


def test_a_dataset_rule_judges_each_new_experiment(client, dataset, example_ids, rig):
    dataset_rule(rig, dataset)

    first = run_experiment(client, dataset.name, evaluators=[exact])
    assert states_judged(rig, dataset, first, 3) == ["2 for 2", "4 for 4", "7 for 6"]
    rig.jev.requests.clear()
    second = run_experiment(client, dataset.name, lambda inputs: {"double": 0}, num_repetitions=2)
    assert states_judged(rig, dataset, second, 6) == ["0 for 2", "0 for 4", "0 for 6"]


def test_a_backfill_uses_the_references_that_each_experiment_had(client, dataset, example_ids, rig):
    before = list(client.list_examples(dataset_id=dataset.id))
    client.update_example(example_ids[0], inputs={"n": 50}, outputs={"double": 100})
    on_old_version = run_experiment(client, before)
    on_new_version = run_experiment(client, dataset.name)
    client.delete_example(example_ids[2])

    dataset_rule(rig, dataset, backfill_from=ago(hours=1))

    states_judged(rig, dataset, on_old_version, 3)
    assert states_judged(rig, dataset, on_new_version, 3) == [
        "100 for 100",
        "2 for 2",
        "4 for 4",
        "7 for 6",
    ]


def test_deleting_a_dataset_ends_its_rules_and_keeps_its_experiments(
    client, dataset, example_ids, rig
):
    rule = dataset_rule(rig, dataset)
    experiment = run_experiment(client, dataset.name)
    states_judged(rig, dataset, experiment, 3)

    client.delete_dataset(dataset_id=dataset.id)

    assert rig.server.request("GET", f"/runs/rules/{rule['id']}").status_code == 404
    kept = client.read_project(project_id=experiment.id, include_stats=True)
    assert kept.reference_dataset_id is None
    assert (kept.run_count, kept.feedback_stats["upset"]["n"]) == (3, 3)


def test_the_js_sdk_evaluates(client, dataset, rig):
    dataset_rule(rig, dataset)
    url, key = rig.server.url, rig.server.key
    env = {"SERVER_URL": url, "SERVER_KEY": key, "DATASET_ID": str(dataset.id)}

    printed = run_node("evaluate.js", env | {"LANGSMITH_ENDPOINT": url, "LANGSMITH_API_KEY": key})

    said = json.loads(printed)
    experiment = client.read_project(project_name=said["experiment"])
    assert states_judged(rig, dataset, experiment, 6) == ["2 for 2", "4 for 4", "7 for 6"]
    found = summary(rig, dataset, experiment)
    assert found["feedback_stats"]["exact"]["avg"] == pytest.approx(2 / 3)
    assert found["session_feedback_stats"]["rows"]["avg"] == 6
    assert rig.server.http.get(said["attachments"]["note"]["presigned_url"]).text == "hi"


async def test_experiments_side_by_side(database):
    dataset = await database.write(datasets.create, "sums")
    uploads = [Upload(ExampleFields(inputs={"n": n})) for n in range(3)]
    one, two, _ = (await database.write(editing.create, dataset.id, uploads)).examples
    batch = Batch()
    for name, scores in {"a": [(one, 1), (one, 0), (two, 1)], "b": [(two, 0.25)]}.items():
        await database.write(projects.create, name, dataset_id=dataset.id)
        for example, score in scores:
            id = f"run {len(batch.runs)}"
            batch.runs.append(
                RunWrite(id=id, posted=True, project_name=name, example_id=example.id)
            )
            batch.feedback.append(
                Feedback(id=id, key="good", score=score, run_id=id, created_at=1, modified_at=1)
            )
    await database.write(store_batch, batch)

    b, a = await database.read(experiments.of_dataset, dataset.id)
    table = await database.read(experiments.side_by_side, dataset.id, [a, b])
    summaries = await database.read(experiments.summarise, [a, b])

    assert [row.example for row in table] == [one, two]
    assert [
        [(len(cell.runs), cell.feedback.get("good", {}).get("avg")) for cell in row.cells]
        for row in table
    ] == [[(2, 0.5), (0, None)], [(1, 1), (1, 0.25)]]
    assert [s.feedback["good"]["avg"] for s in summaries] == pytest.approx([2 / 3, 0.25])
