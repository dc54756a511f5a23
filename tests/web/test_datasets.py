import html
import re
import uuid

import pytest

from tests.rig import Rig
from tests.web.browser import MARKUP


@pytest.fixture(scope="module")
def golden(server):
    """27 examples. Two experiments answer the first two, and markup is everywhere."""
    client = server.client()
    dataset = client.create_dataset(f"{MARKUP} {uuid.uuid4()}", description=MARKUP)
    examples = [
        {
            "id": str(uuid.uuid4()),
            "inputs": {"question": f"question {number}", MARKUP: MARKUP},
            "reference_outputs": {"answer": MARKUP},
            "metadata": {MARKUP: MARKUP},
            "split": MARKUP,
        }
        for number in range(27)
    ]
    client.create_examples(dataset_id=dataset.id, examples=examples)
    experiments = []
    for scores in ((0, 0.5), (1, 0.5)):
        rig = Rig(server, None)
        name = f"{MARKUP} {uuid.uuid4()}"
        rig.project = server.new_project(name=name, reference_dataset_id=str(dataset.id))
        for example, score in zip(examples, scores, strict=False):
            run = rig.run(reference_example_id=example["id"], outputs={"answer": MARKUP})
            server.call("POST", "/feedback", {"run_id": run["id"], "key": "right", "score": score})
            server.call("POST", "/feedback", {"run_id": run["id"], "key": MARKUP, "value": MARKUP})
        experiments.append(rig.project["id"])
    return f"/ui/datasets/{dataset.id}", examples, experiments


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_examples_come_a_page_at_a_time(visitor, golden):
    path, _, _ = golden

    first, second = (visitor.page(f"{path}/examples", page=number) for number in (1, 2))

    assert re.findall(r"question (\d+)", first + second) == [str(n) for n in range(27)]
    assert f'href="{path}/examples?page=2"' in first
    assert "page=3" not in second


def test_experiments_are_compared_by_key_against_the_oldest(visitor, golden):
    path, _, experiments = golden

    compared = words_of(visitor.page(f"{path}/compare", experiment=experiments[::-1]))

    assert "right 0.25 0.75 +0.50" in compared
    assert re.findall(r"right ([\d.]+(?: \+[\d.]+)?)", compared)[1:] == [
        *("0.00", "1.00 +1.00"),
        *("0.50", "0.50"),
    ]
    assert words_of(visitor.page(f"{path}/compare")) == compared
    assert re.findall(r"0\.[27]5", words_of(visitor.page(f"{path}/experiments"))) == [
        "0.75",
        "0.25",
    ]
    assert visitor.get(f"{path}/compare", experiment="other").status_code == 404


def test_markup_stays_text_on_every_page(visitor, golden):
    path, examples, _ = golden

    for page in (
        visitor.page("/ui/datasets", q=MARKUP),
        visitor.page(f"{path}/examples/{examples[0]['id']}"),
        *(visitor.page(f"{path}/{tab}") for tab in ("examples", "experiments", "compare")),
    ):
        assert MARKUP in words_of(page)
        assert "<img src=x" not in page


def test_the_link_that_the_sdk_prints_opens_the_comparison(server, visitor, golden):
    path, _, experiments = golden
    project = server.client(web_url=server.url).read_project(project_id=experiments[0])
    dataset = project.url.replace(f"/projects/p/{project.id}", path.removeprefix("/ui"))

    reply = visitor.http.get(f"{dataset}/compare?selectedSessions={project.id}")

    assert reply.url == f"{server.url}{path}/compare?experiment={project.id}"
    assert "right 0.25 Runs 2" in words_of(reply.text)


def test_an_empty_dataset_says_what_to_do(server, visitor):
    id = server.call("POST", "/datasets", {"name": str(uuid.uuid4())})["id"]

    assert f'dataset_id="{id}"' in words_of(visitor.page(f"/ui/datasets/{id}"))
    assert f'data="{id}"' in words_of(visitor.page(f"/ui/datasets/{id}/compare"))
