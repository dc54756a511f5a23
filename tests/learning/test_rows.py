"""Learning and grading from files: the Python functions and `tracejudge judge`."""

import json
import os
import subprocess
import sys

import pytest

import tracejudge
from tests.judges.asking import KEY
from tests.learning import shop
from tests.loopback_jev import LoopbackJev, answer_for
from tracejudge.domain.answers import Failure, Verdict
from tracejudge.domain.errors import Invalid
from tracejudge.ingest.rows import Row, labels_in
from tracejudge.learning import rows as labelled
from tracejudge.learning.learned import fit_corrections
from tracejudge.learning.learner import Learner
from tracejudge.learning.report import report_card

UPSET = shop.UPSET.model_dump(exclude_none=True)
TOPIC = shop.TOPIC.model_dump(exclude={"combine"})
BOTH = {"Upset": UPSET, "topic": TOPIC}
JEV = "jev-latest"


@pytest.fixture(scope="module", autouse=True)
def jev(settings):
    with LoopbackJev() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACEJUDGE_JEV_BASE_URL", server.url)
        patch.setenv("TYPESAFE_API_KEY", KEY)
        patch.setenv("TRACEJUDGE_LOCAL_ENGLISH_MODEL", settings.english_model)
        tracejudge.close()
        yield server
        tracejudge.close()


def rows(count, start=0):
    return [
        {"state": text, "upset": mood == 0, "topic": ["Delivery", "BILLING"][topic], "thread": text}
        for text, topic, mood in shop.messages(count, start)
    ]


@pytest.fixture(scope="module")
def learned():
    return tracejudge.learn(rows(80), BOTH, JEV)


def command(folder, *arguments, **files):
    (folder / "q.json").write_text(json.dumps(UPSET))
    for name, text in files.items():
        (folder / name).write_text(text)
    start = [sys.executable, "-m", "tracejudge", "judge", "--questions", "q.json", "--model", JEV]
    return subprocess.run(
        [*start, *arguments], cwd=folder, env=os.environ, text=True, capture_output=True
    )


def table(count, start=0):
    lines = (f"{r['state']};{'Yes' if r['upset'] else ' no'}\n" for r in rows(count, start))
    return "State;Label\n" + "".join(lines)


def test_a_corrected_answer_says_so_and_keeps_the_original(learned):
    state = "red lamp parcel was awful"
    answer = tracejudge.judge(state, BOTH, JEV, learn_from=learned)["answers"]["Upset"]
    assert answer["noul"] > 0.8
    assert (answer["answered_by"], answer["original"]) == ("correction", answer_for(state, UPSET))


def test_corrections_are_refused_for_other_questions_even_if_only_reordered(learned):
    turned = {**BOTH, "topic": {**TOPIC, "criteria": dict(reversed(TOPIC["criteria"].items()))}}
    with pytest.raises(Invalid, match="other questions"):
        tracejudge.judge("Hi", turned, JEV, learn_from=learned)


def test_a_card_counts_no_answer_that_the_fit_could_have_learnt(learned):
    sibling = {**rows(1, 90)[0], "thread": rows(1)[0]["thread"]}
    cards = tracejudge.report_cards([*rows(80), sibling], BOTH, JEV, learn_from=learned)
    for name, fit in learned.fits.items():
        held_out = report_card(
            learned.questions[name], learned.examples[name], held_out=fit.held_out
        )
        assert (cards[name].counted, cards[name].reliability) == (80, held_out.reliability)


def test_a_bad_label_stops_learning_before_the_judge_is_paid(jev):
    asked = len(jev.requests)
    with pytest.raises(Invalid, match=r"Row 2: The label 'biling'.*billing"):
        tracejudge.learn([*rows(1, 500), {"state": "x", "topic": "biling"}], BOTH, JEV)
    with pytest.raises(Invalid, match="No row to learn from has a label"):
        tracejudge.learn(["unlabelled"], BOTH, JEV)
    assert len(jev.requests) == asked


@pytest.mark.parametrize(
    "fields",
    [
        {"upset": False, "topic": 0},
        {"label.upset": False, "label.topic": 0, "topic": "something else"},
        {"label": {"UPSET": False, "topic": 0, "other": 1}},
        {"labels": {"Upset": False, "topic": 0}, "label": None},
    ],
)
def test_labels_for_several_questions(fields):
    assert labels_in(fields, BOTH) == {"Upset": False, "topic": 0}


def test_a_long_sorted_file_is_sampled_and_a_sparse_question_keeps_its_labels():
    given = [Row(n, "x", others={"upset": n < 3000}) for n in range(6000)]
    given += [Row(n, "x", others={"topic": "billing"}) for n in range(30)]
    kept = labelled.enough_of(given, {"upset": shop.UPSET, "topic": shop.TOPIC})
    assert len(kept) == 2030
    assert 900 < sum(row.others.get("upset", False) for row in kept) < 1100


def test_one_label_for_several_questions_is_ambiguous():
    with pytest.raises(Invalid, match="several questions"):
        labels_in({"label": "yes"}, BOTH)


async def test_a_head_answers_chinese_where_the_judge_fails(settings):
    class Illiterate:
        async def judge(self, state, questions, *, fresh=False):
            return Verdict({"upset": Failure("It cannot read this.")})

    things = [
        "台灯",
        "椅子",
        "水壶",
        "外套",
        "手机",
        "桌子",
        "地毯",
        "沙发",
        "电脑",
        "雨伞",
        "书包",
    ]
    words = {"太差了": True, "很糟糕": True, "非常好": False, "真不错": False}
    lessons = [Row(1, f"这个{t}{word}", upset) for t in things for word, upset in words.items()]
    judge, learner, questions = Illiterate(), Learner(settings), {"upset": shop.UPSET}
    try:
        judged = [(row, await judge.judge(row.state, questions)) for row in lessons]
        learned = await fit_corrections(learner, "illiterate", questions, judged)
        verdict = await learned.correcting(judge, learner).judge("这辆自行车太差了", questions)
    finally:
        await learner.close()
    assert verdict.answers["upset"].probabilities[0] > 0.8


def test_the_command_learns_reports_and_passes_its_gate(tmp_path):
    arguments = ["test", "--learn-from", "train", "--min-agreement", "0.9"]
    done = command(tmp_path, *arguments, train=table(60), test=table(20, 80))
    assert done.returncode == 0, done.stderr
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == [*range(1, 21)]
    assert done.stderr.endswith("Rows failed: 0.\n")  # and nothing from ending the children
    assert "answer: using a correction (head)" in done.stderr
    assert "Agreement: 100.0% (95% interval 83.9% to 100.0%), on 20 labels" in done.stderr


def test_the_gate_counts_unanswered_rows_against_and_names_unreadable_labels(tmp_path):
    said = answer_for("fine", UPSET)["noul"] > 0.5
    text = f"state,label\nfine,{said}\n,yes\nodd,maybe\n"
    done = command(tmp_path, "test", "--min-agreement", "0.6", test=text)
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 3)
    assert "agrees with 1 of 2 labels (50.0%), which is under 60%" in done.stderr
    assert "Row 3: The label 'maybe' is neither yes nor no." in done.stderr
