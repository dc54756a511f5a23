import asyncio
import os
import random
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.learning import shop
from tests.learning.shop import MOOD, TOPIC, UPSET
from tracejudge.domain.errors import Invalid
from tracejudge.domain.questions import Choice
from tracejudge.learning import models, teaching
from tracejudge.learning.examples import Example
from tracejudge.learning.learner import Learner
from tracejudge.learning.qualifying import Trial

QUESTIONS = {"upset": UPSET, "topic": TOPIC, "mood": MOOD}


def taught(question, count=200, right=1.0):
    return [replace(e, label=None) for e in shop.examples(question, count, right=right)]


def study(reader, fit, states):
    student = models.unpacked(fit.model.data)
    return student.study(reader.read(states, student.encoders))


@pytest.fixture(scope="module")
def fit(reader):
    return teaching.fit_student(
        reader, QUESTIONS, {n: taught(q) for n, q in QUESTIONS.items()}, 0.95
    )


def test_it_answers_new_states_as_the_judge_would(reader, fit):
    new = shop.messages(40, 200)
    studied = study(reader, fit, [text for text, _, _ in new])
    for name, question in QUESTIONS.items():
        agrees = [
            np.argmax(said[name]) == shop.label(question, topic, mood)
            for said, (_, topic, mood) in zip(studied, new, strict=True)
            if not isinstance(said[name], str)
        ]
        assert len(agrees) >= 28
        assert np.mean(agrees) >= 0.95
    assert 0.7 < fit.settled_share <= min(standing.share for standing in fit.questions.values())


def test_it_declines_another_subject_or_another_form(reader, fit):
    strange = ["the referee was awful in the final", {"input": "hi", "output": "red lamp was okay"}]
    assert study(reader, fit, strange) == [dict.fromkeys(QUESTIONS, "unfamiliar")] * 2


def test_a_judge_that_cannot_be_predicted_keeps_its_question_and_no_call_is_saved(reader):
    examples = {"upset": taught(UPSET), "topic": taught(TOPIC, right=0.7), "mood": []}
    fit = teaching.fit_student(reader, QUESTIONS, examples, 0.95)
    assert [standing.qualified for standing in fit.questions.values()] == [True, False, False]
    assert fit.questions["mood"].reason.startswith("It needs at least 143 more")
    assert fit.settled_share == 0


def test_a_rare_yes_must_be_seen_often_enough(reader):
    rows = taught(UPSET, 300)
    rare = [e for e in rows if e.answer == 1] + [e for e in rows if e.answer == 0][:3]
    fit = teaching.fit_student(reader, {"upset": UPSET}, {"upset": rare}, 0.95)
    assert fit.model is None
    assert 'said "yes" 3 times' in fit.questions["upset"].reason


def test_states_beyond_those_it_learns_from_still_test_it(reader, monkeypatch):
    monkeypatch.setattr(teaching, "MOST_LEARNT", 60)
    rows = [replace(e, chosen=n < 20) for n, e in enumerate(taught(TOPIC))]
    standing = teaching.fit_student(reader, {"topic": TOPIC}, {"topic": rows}, 0.95).questions
    assert 130 < standing["topic"].agreement.rows <= 180


def trial(question, references, said, sureness):
    examples = [Example(str(n), f"s{n}", reference) for n, reference in enumerate(references)]
    chances = np.where(
        np.array(said)[:, None] == [0, 1], *np.array([sureness, 1 - sureness])[..., None]
    )
    return Trial(question, examples, chances, np.ones(len(said), dtype=bool))


@pytest.mark.parametrize("question", [UPSET, TOPIC, MOOD])
def test_never_giving_a_two_percent_answer_does_not_qualify(question):
    references = [int(row % 50 > 0) for row in range(3000)]
    sureness = np.random.default_rng(0).uniform(0.95, 1, 3000)
    assert trial(question, references, references, sureness).standing(0.95, 3000)[0].qualified
    standing, cut = trial(question, references, [1] * 3000, sureness).standing(0.95, 3000)
    assert (standing.qualified, cut) == (False, None)


def test_one_rare_option_is_not_lost_among_the_others():
    references = np.array([0] * 2000 + [1] * 2000 + [2] * 200 + [3] * 3)
    said = np.where(references == 3, 0, references)
    sureness = np.where(references == 3, 0.8, np.random.default_rng(0).uniform(0.7, 1, len(said)))
    chances = np.eye(4)[said] * sureness[:, None]
    examples = [Example(str(n), f"s{n}", reference) for n, reference in enumerate(references)]
    question = Choice(criteria=dict.fromkeys("abcd"))
    tried = Trial(question, examples, chances, np.ones(len(said), dtype=bool))
    standing, cut = tried.standing(0.95, len(said))
    assert cut > 0.8
    assert standing.share > 0.6


def test_a_rare_option_must_be_seen_often_enough(reader):
    rows = [replace(e, label=2) if n < 4 else e for n, e in enumerate(shop.examples(TOPIC, 300))]
    rows = [replace(e, judged=None) for e in rows]
    fit = teaching.fit_student(reader, {"topic": TOPIC}, {"topic": rows}, 0.95)
    assert fit.model is None
    assert 'said "legal" 4 times' in fit.questions["topic"].reason


def test_a_student_just_under_its_target_seldom_qualifies_however_often_it_tries():
    rng, sureness, said = random.Random(0), np.linspace(0.6, 1, 300), [0, 1] * 150

    def ever_qualifies():
        failed = 0
        for _ in range(12):
            references = [own ^ (rng.random() > 0.949) for own in said]
            standing, _ = trial(TOPIC, references, said, sureness).standing(0.95, 300, failed)
            if standing.qualified:
                return True
            failed = standing.failed_tries
        assert failed == 12
        return False

    assert sum(ever_qualifies() for _ in range(30)) <= 3


def test_a_try_is_spent_only_by_a_fit_that_is_tested_and_a_pass_clears_them(reader):
    examples = {"upset": taught(UPSET, 300), "topic": taught(TOPIC, 300, right=0.7), "mood": []}
    fit = teaching.fit_student(reader, QUESTIONS, examples, 0.9, dict.fromkeys(QUESTIONS, 2))
    assert [standing.failed_tries for standing in fit.questions.values()] == [0, 3, 2]


async def test_the_learner_applies_in_one_child_while_the_other_is_held_up(settings, fit):
    learner = Learner(settings)
    try:
        with pytest.raises(Invalid, match="target"):
            await learner.fit_student(QUESTIONS, {}, 95)
        calibration = await learner.fit_correction(UPSET, shop.examples(UPSET, 30))
        os.kill(learner._fitting.pid, signal.SIGSTOP)
        fitting = asyncio.create_task(learner.fit_correction(MOOD, shop.examples(MOOD, 30)))
        text, topic, _ = shop.messages(1, 200)[0]
        (corrected,) = await learner.correct(text, [(calibration.model, (0.9, 0.1))])
        said = await learner.study(fit.model, text)
        assert not fitting.done()
        fitting.cancel()
    finally:
        await learner.close()
    assert corrected[0] < 0.9
    assert np.argmax(said["topic"]) == topic
    assert {type(p) for p in (*corrected, *said["topic"], calibration.plain_loss)} == {float}


def test_only_the_children_load_numpy_and_only_one_loads_scipy():
    code = (
        "import sys, tracejudge.scripting\n"
        "from tracejudge.learning import audit, choosing\n"
        "assert 'numpy' not in sys.modules\n"
        "sys.modules['torch'] = None\n"
        "import tracejudge.learning.children\n"
        "assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
