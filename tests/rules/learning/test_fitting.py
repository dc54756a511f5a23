"""The parts of learning that need no model: its timers, its faults, and what it leaves alone."""

import json

import pytest

from tracejudge.domain import clock, sampling
from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.errors import Conflict
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.learning import CorrectionInUse, Tally
from tracejudge.rules.learning import cautions, corrections, curriculum, teacher
from tracejudge.rules.learning.findings import CorrectionFindings
from tracejudge.rules.panel import Panel, Student, is_audited
from tracejudge.store import timers
from tracejudge.store.judging import evaluators
from tracejudge.store.learning import fits
from tracejudge.store.learning.fits import Fit
from tracejudge.store.learning.labelled import Labelled
from tracejudge.store.learning.labelled_states import Subject

UPSET = {"type": "noul", "instructions": "Upset?"}
TOPIC = {"type": "choice", "criteria": {"billing": None, "delivery": None}}
PLAIN = Definition(questions={"upset": UPSET, "topic": TOPIC})


def corrected(definition, *keys, fit_id="f"):
    used = {key: CorrectionInUse(fit_id=fit_id, basis=definition.basis(key)) for key in keys}
    return definition.model_copy(update={"corrections": used})


def test_a_definition_from_before_learning_loads_as_it_was():
    stored = PLAIN.model_dump(include={"judge", "state", "questions"})
    assert Definition.model_validate_json(json.dumps(stored)) == PLAIN


@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        ({}, {"upset", "topic"}),
        ({"judge": {"timeout_seconds": 5}}, {"upset", "topic"}),
        ({"questions": {"topic": TOPIC, "upset": UPSET | {"instructions": "Cross?"}}}, {"topic"}),
        (
            {"questions": {"topic": TOPIC | {"criteria": {"delivery": None, "billing": None}}}},
            set(),
        ),
        ({"judge": {"model": "jev-latest"}}, set()),
        ({"state": {"mask": True}}, set()),
    ],
)
def test_an_edit_keeps_the_settings_and_only_the_corrections_that_still_fit(edit, kept):
    settings = {"student": {"target": 0.9}, "escalation": {"below": 0.5, "queue_id": "q"}}
    current = corrected(Definition(questions=PLAIN.questions, **settings), "upset", "topic")

    edited = Definition(**{"questions": PLAIN.questions} | edit).following(current)

    assert set(edited.corrections) == kept
    assert (edited.student, edited.escalation) == (current.student, current.escalation)
    assert Definition(questions=PLAIN.questions, student=None).following(current).student is None


async def test_a_wish_during_a_fit_waits_for_it_and_is_not_lost(database):
    evaluator = await database.write(evaluators.create, "e", PLAIN, None)
    await database.write(evaluators.create, "other", Definition(questions={"x": UPSET}), None)
    wishes = ["labels:upset", f"now:{evaluator.pk}"]
    assert await database.write(teacher.grant, wishes) == {}
    (running,) = await database.write(timers.claim, fits.FIT_TIMER)
    assert running.key == str(evaluator.pk)

    assert set(await database.write(teacher.grant, wishes)) == set(wishes)
    assert await database.write(timers.claim, fits.FIT_TIMER) == []

    await database.write(timers.finish, [running], {})
    assert not await database.read(fits.is_coming, evaluator)
    assert await database.write(teacher.grant, wishes[:1]) == {}
    assert await database.read(fits.is_coming, evaluator)
    assert await database.write(timers.claim, fits.FIT_TIMER) == []  # more labels may be coming


async def test_a_fit_stays_while_a_version_needs_it_and_a_failure_replaces_none(database):
    evaluator = await database.write(evaluators.create, "e", PLAIN, None)

    async def save(id, problem=None):
        fit = Fit(id, "upset", "{}", problem, clock.now(), 0)
        await database.write(fits.save, evaluator.pk, fit, b"arrays")
        return [each.id for each in await database.read(fits.of_evaluator, evaluator.pk)]

    def turn_on(fit_id):
        definition = corrected(PLAIN, "upset", fit_id=fit_id)
        return database.write(evaluators.add_version, evaluator.id, definition, None)

    await save("used")
    await turn_on("used")
    assert await save("offered") == ["offered", "used"]
    assert await save("broken", "Out of memory.") == ["broken", "offered", "used"]
    assert await save("newer") == ["newer", "used"]
    with pytest.raises(Conflict, match="newer fit"):
        await turn_on("offered")
    await database.write(evaluators.delete, evaluator.id)
    assert await database.read(fits.of_evaluator, evaluator.pk) == []


def from_a_file(labels, at=0, state="text {}"):
    return [
        Labelled(Subject(0, str(number), 0), label, "file", number, state=state.format(number))
        for number, label in enumerate(labels, at)
    ]


def test_a_long_file_sorted_by_label_is_sampled_and_later_labels_are_all_kept():
    file, later = from_a_file([0] * 3000 + [1] * 3000), from_a_file([1] * 100, clock.DAY)
    taken = corrections.newest(file + later)
    assert (len(taken), taken[-100:]) == (2000, later)
    assert sum(each.label for each in taken[:-100]) == pytest.approx(950, abs=60)
    assert len(curriculum.with_labels({"upset": []}, {"upset": file})["upset"]) == 2000


def test_a_correction_warns_of_labelled_states_that_are_unlike_the_live_ones():
    def said(labels, live):
        head = CorrectionFindings("", "", kind="head")
        return " ".join(cautions.of_fit(head, labels, [live]))

    texts = from_a_file([0, 1] * 30)
    assert said(texts, "Ticket: hello") == ""
    assert "are single texts, but the rule's have several" in said(texts, "User: a\nAssistant: b")
    assert said(from_a_file([0, 1], state='{{"input": {}, "output": 1}}'), "Q: a\nA: b") == ""


class Sure:
    """Stands in for the child process: sure that nobody is upset, and unsure of any topic."""

    async def study(self, model, state):
        return {"upset": (0.1, 0.9), "topic": "unsure"}


@pytest.mark.parametrize(
    ("bills_per_state", "below", "left"),
    [(False, 0.5, ["topic"]), (False, 0.9, ["upset", "topic"]), (True, 0.5, ["upset", "topic"])],
)
async def test_the_judge_gets_what_is_declined_or_everything_if_that_costs_the_same(
    bills_per_state, below, left
):
    definition = Definition(
        questions=PLAIN.questions, student={}, escalation={"below": below, "queue_id": "q"}
    )
    student = Student("s", None, dict.fromkeys(definition.questions))
    panel = Panel(definition, Sure(), {}, student, bills_per_state)

    study = await panel.study("a run", "Hello")
    said = Verdict({key: Answer(asked, (1.0, 0.0), "jev") for key, asked in study.left.items()})
    verdict = await panel.conclude("Hello", study, said)

    assert list(study.left) == left
    assert [key for key, answer in verdict.answers.items() if answer.by == "judge"] == left
    assert list(verdict.results) == ["upset", "topic"]
    assert panel.tally(study, verdict) == Tally(1, 0.0, 0, 2, 2 - len(left))


def test_one_in_twenty_is_audited_whatever_the_rule_samples():
    ids = [f"run {number}" for number in range(40_000)]
    sampled = [id for id in ids if sampling.point(id) < sampling.cutoff(0.1)]
    for group in (ids, sampled):
        assert sum(map(is_audited, group)) / len(group) == pytest.approx(0.05, abs=0.01)
