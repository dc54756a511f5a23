import random
from dataclasses import replace

import numpy as np
import pytest

from tests.learning import shop
from tests.learning.shop import MOOD, TOPIC, UPSET
from tracejudge.judges.protocol import NotReady
from tracejudge.learning import arrays, models, regression
from tracejudge.learning.correcting import fit_correction
from tracejudge.learning.examples import Example
from tracejudge.learning.guards import guarded, guards_for
from tracejudge.learning.report import report_card


def applied(reader, fit, examples):
    correction = models.unpacked(fit.model.data)
    states, encoders = [e.state for e in examples], correction.encoders
    views = reader.read(states, encoders).views if encoders else None
    return correction.apply(views, np.array([e.judged for e in examples]))


@pytest.mark.parametrize("question", [UPSET, TOPIC, MOOD], ids=lambda question: question.type)
def test_a_head_beats_a_poor_judge_on_new_rows(reader, question):
    train, test = shop.examples(question, 80), shop.examples(question, 40, 80)
    fit = fit_correction(reader, question, train)
    assert (fit.offered, fit.kind) == (True, "head")
    assert fit.plain.value < 0.75
    assert np.mean(applied(reader, fit, test).argmax(axis=1) == [e.label for e in test]) >= 0.9
    assert report_card(question, train, held_out=fit.held_out).agreement == fit.corrected


def test_labels_that_the_judge_has_not_answered_teach_but_are_in_no_figure(reader):
    rows = [e if int(e.id) < 25 else replace(e, judged=None) for e in shop.examples(UPSET, 80)]
    fit = fit_correction(reader, UPSET, rows)
    assert (fit.kind, fit.offered, fit.corrected.rows, len(fit.held_out)) == ("head", True, 25, 25)


def test_few_labels_calibrate_an_overconfident_judge_with_no_encoder():
    train = shop.examples(UPSET, 39, right=0.7, sureness=0.999)
    fit = fit_correction(None, UPSET, train)
    assert fit.kind == "calibration"
    assert fit.corrected_loss < fit.plain_loss
    assert 0.55 < applied(None, fit, train).max(axis=1).mean() < 0.8


def test_nothing_is_offered_over_a_judge_that_is_already_right(reader):
    fit = fit_correction(reader, UPSET, shop.examples(UPSET, 80, right=1, sureness=0.999))
    assert not fit.offered


@pytest.mark.parametrize("tie", ["thread", "duplicate"])
def test_labels_that_can_only_be_memorised_show_no_gain(reader, tie):
    rng, rows = random.Random(0), []
    for text, _, _ in shop.messages(40):
        label = rng.randrange(2)
        for again in ("", " again", " today"):
            state, thread = (text + again, text) if tie == "thread" else (text, None)
            rows.append(Example(text + again, state, label, (0.5, 0.5), thread))
    fit = fit_correction(reader, UPSET, rows)
    assert not fit.offered
    assert fit.corrected.value < 0.7


def test_left_out_opinions_are_those_of_a_fit_without_the_group(reader, settings):
    rows = shop.examples(TOPIC, 30)
    views = reader.read([e.state for e in rows], [settings.english_model]).views
    table, labels = regression.Table(views), np.array([e.label for e in rows])
    every, groups = np.arange(30), np.arange(30) // 3
    whole = regression.first_stage(TOPIC, table, None, every, labels, groups)
    rest = regression.first_stage(TOPIC, table, None, every[3:], labels[3:], groups[3:])
    for view, weights, left_out in zip(views, rest.linear, whole.left_out, strict=True):
        assert view[:3] @ weights[:-1] + weights[-1] == pytest.approx(left_out[:3], abs=0.01)


@pytest.mark.parametrize("question", [TOPIC, MOOD], ids=lambda question: question.type)
@pytest.mark.parametrize("labels", [0, 2])
def test_an_outcome_with_next_to_no_labels_is_left_to_the_judge(reader, question, labels):
    third = (0.1, 0.1, 0.8)
    rows = [e for e in shop.examples(question, 120) if e.label < 2]
    rows += [Example(f"t{n}", f"I will sue you {n}", 2, third) for n in range(labels)]
    # The judge also gives it wrongly, which says nothing of the rows where it is right.
    rows[:10] = [replace(e, judged=third) for e in rows[:10]]
    fit = fit_correction(reader, question, rows)
    threat = Example("new", "my lawyer will write about the awful parcel", judged=third)
    assert applied(reader, fit, [threat]).tolist() == [list(third)]
    assert "its answer stands until more such labels" in fit.reason


def test_a_head_that_learnt_single_texts_leaves_conversations_to_the_judge(reader):
    fit = fit_correction(reader, TOPIC, shop.examples(TOPIC, 80))
    text, judged = "red lamp parcel was okay", (0.6, 0.4, 0.0)
    talks = [f"User: {text}\nAssistant: Your invoice?", {"input": text, "output": "Your invoice?"}]
    examples = [Example("new", state, judged=judged) for state in (f"Ticket: {text}", *talks)]
    single, *others = applied(reader, fit, examples).tolist()
    assert (single[0] > 0.8, others) == (True, [list(judged)] * 2)


def test_giving_up_on_a_rare_yes_is_no_way_to_agree_more(reader):
    rng = random.Random(0)
    rows = [
        replace(e, label=int(n >= 4), judged=(0.7, 0.3) if n < 24 else (0.1, 0.9))
        for n, e in enumerate(rng.sample(shop.examples(UPSET, 120), 120))
    ]
    fit = fit_correction(reader, UPSET, rows)
    assert fit.corrected.value == fit.plain.value
    assert applied(reader, fit, rows[:24]).tolist() == [[0.7, 0.3]] * 24


def test_a_correction_keeps_the_faint_yeses_that_are_right_and_drops_the_fainter():
    kinds = [(0, 0.99)] * 24 + [(0, 0.7)] * 12 + [(1, 0.7)] * 60 + [(1, 0.55)] * 60
    kinds += [(1, 0.1)] * 150
    labels, judged = np.array([k for k, _ in kinds]), np.array([(p, 1 - p) for _, p in kinds])
    true_share = {0.99: 0.98, 0.7: 0.17, 0.55: 0.02, 0.1: 0.01}
    calibrated = np.array([(true_share[p], 1 - true_share[p]) for _, p in kinds])

    guards = guards_for(UPSET, labels, judged, calibrated)

    says_yes = guarded(judged, calibrated, guards).argmax(axis=1) == 0
    assert says_yes.tolist() == [p >= 0.7 for _, p in kinds]


def test_too_few_labels_say_how_many_more():
    rows = shop.examples(UPSET, 30)
    assert fit_correction(None, UPSET, []).labels_needed == 20
    assert fit_correction(None, UPSET, rows[:12]).reason == "It needs 8 more labels."
    chosen = [replace(e, chosen=n >= 5) for n, e in enumerate(rows)]
    assert fit_correction(None, UPSET, chosen).labels_needed == 15
    assert fit_correction(None, UPSET, [replace(e, label=0) for e in rows]).labels_needed == 3


def test_the_encoders_suit_the_language(reader, settings):
    english, other = [text for text, _, _ in shop.messages(10)], settings.multilingual_model
    assert reader.encoders_for(english) == [settings.english_model]
    assert reader.encoders_for(["我的包裹在哪里？"]) == [other]
    assert reader.encoders_for(["quiero devolver este pedido porque llegó roto"]) == [other]
    assert reader.encoders_for([*english, "Где моя посылка?"]) == [settings.english_model, other]


def test_any_state_can_be_read_and_a_long_one_keeps_its_end(reader, settings):
    filler = "we talked about the weather. " * 20_000
    states = ["", {}, [], {"a": {"b": [1, None]}}, "lone \ud800", f"{filler}awful", f"{filler}fine"]
    reading = reader.read(states, [settings.english_model])
    assert all(np.isfinite(part).all() for part in (*reading.views, reading.gist, reading.form))
    assert not np.allclose(*reading.views.wording[-2:])


def test_a_model_is_plain_arrays_that_name_their_format_and_encoder(reader, settings, monkeypatch):
    model = fit_correction(reader, UPSET, shop.examples(UPSET, 80)).model
    about, _ = arrays.unpack(model.data)
    assert about == {"format": 1, "kind": "correction", "encoders": [settings.english_model]}
    assert b"kettle" not in model.data
    with pytest.raises(NotReady, match="damaged"):
        models.unpacked(model.data[:-10])
    monkeypatch.setattr(arrays, "FORMAT", 2)
    with pytest.raises(NotReady, match="Fit it again"):
        models.unpacked(model.data)
