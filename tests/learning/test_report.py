import random
from dataclasses import replace

import pytest
from scipy import stats

from tests.learning.shop import MOOD, TOPIC, UPSET
from tracejudge.domain.errors import Invalid
from tracejudge.learning import bounds
from tracejudge.learning.choosing import worth_labelling
from tracejudge.learning.examples import Example, groups_of
from tracejudge.learning.report import report_card


def nouls(*rows):
    """From (probability of yes, whether it was yes, how many such rows)."""
    every = [(p, yes) for p, yes, count in rows for _ in range(count)]
    return [Example(str(n), f"s{n}", int(not yes), (p, 1 - p)) for n, (p, yes) in enumerate(every)]


def test_every_figure_of_a_card_worked_out_on_paper():
    rows = nouls((0.95, True, 30), (0.65, True, 6), (0.65, False, 4), (0.15, True, 4))
    rows = [*rows, *(replace(e, id=f"n{e.id}", state=e.id) for e in nouls((0.15, False, 56)))]
    card = report_card(UPSET, rows)

    expected = stats.binomtest(92, 100).proportion_ci(method="wilson")
    assert (card.agreement.value, card.majority) == (0.92, 0.6)
    assert (card.agreement.low, card.agreement.high) == pytest.approx(expected, abs=1e-4)
    assert card.confusion == ((36, 4), (4, 56))
    assert card.kappa == pytest.approx((0.92 - 0.52) / 0.48)
    assert (card.recall[0].value, card.precision[0].value) == (0.9, 0.9)
    assert [(b.rows, b.observed.hits) for b in card.reliability] == [(60, 4), (10, 6), (30, 30)]
    assert card.calibration_error == pytest.approx((5 + 0.5 + 1.5) / 100)
    assert (card.threshold.value, card.threshold.reach) == (0.95, 0.75)
    assert report_card(UPSET, rows, precision=0.9).threshold.value == 0.65
    assert [d.probability for d in card.disagreements] == [0.85] * 4 + [0.65] * 4
    assert card.labels_needed == 0


def test_chosen_rows_are_listed_as_disagreements_but_are_in_no_rate():
    hard = Example("hard", "hard", 1, (0.99, 0.01), chosen=True)
    card = report_card(UPSET, [*nouls((0.9, True, 12)), hard, Example("bare", "bare", 0)])
    assert (card.labels, card.counted, card.labels_needed) == (13, 12, 8)
    assert card.agreement.value == 1
    assert card.disagreements[0].example is hard


def test_no_labels_give_no_figures():
    card = report_card(TOPIC, [])
    assert (card.agreement, card.kappa, card.threshold, card.labels_needed) == (*[None] * 3, 20)
    with pytest.raises(Invalid, match="share"):
        report_card(TOPIC, [], precision=95)


def test_a_score_is_worst_where_it_is_furthest_off():
    near, far = Example("near", "a", 1, (0.0, 0.0, 1.0)), Example("far", "b", 0, (0.2, 0.2, 0.6))
    card = report_card(MOOD, [near, far])
    assert [d.example.id for d in card.disagreements] == ["far", "near"]
    assert card.levels_off == pytest.approx(1.2)


def test_held_out_answers_replace_the_judges_and_rows_without_one_are_left_out():
    card = report_card(UPSET, nouls((0.9, False, 3)), held_out={"0": (0.1, 0.9), "1": (0.8, 0.2)})
    assert (card.agreement.hits, card.agreement.rows) == (1, 2)


def test_repeating_every_row_does_not_narrow_the_interval():
    rows = nouls((0.9, True, 16), (0.9, False, 4))
    once, often = report_card(UPSET, rows), report_card(UPSET, rows * 10)
    assert often.agreement.low == pytest.approx(once.agreement.low)


def test_the_interval_covers_the_truth_when_a_thread_is_right_or_wrong_together():
    rng, covered = random.Random(0), 0
    for _ in range(300):
        chances = [rng.choice([0.4, 1.0]) for _ in range(40)]
        hits = [rng.random() < chance for chance in chances for _ in range(8)]
        rate = bounds.rate(hits, [row // 8 for row in range(320)])
        covered += rate.low <= 0.7 <= rate.high
    assert covered / 300 > 0.92


@pytest.mark.parametrize(("misses", "rows"), [(0, 44), (0, 45), (1, 76), (1, 77), (470, 10_000)])
def test_the_bound_is_clopper_and_pearsons(misses, rows):
    lowest = stats.beta.ppf(0.1, rows - misses, misses + 1)
    assert bounds.shows_at_least(0.95, misses, rows, 0.1) == (lowest >= 0.95)


def test_threads_and_duplicates_form_groups_but_a_stock_phrase_joins_no_threads():
    rows = [
        Example("1", {"input": "Where is it?", "output": "Here"}, thread="a"),
        Example("2", {"output": "here", "input": "where  is\nit?"}, thread="b"),
        Example("3", "Other", thread="b"),
        Example("4", "Alone", thread="c"),
        *(Example(f"thanks {thread}", "Thanks", thread=thread) for thread in "abcd"),
    ]
    groups = groups_of(rows)
    assert [groups.index(group) for group in groups] == [0, 0, 0, 3, 4, 4, 4, 4]


def test_rows_to_label_are_a_random_share_and_then_the_least_sure_of_each_answer():
    rows = nouls((0.01, False, 400), (0.45, False, 10), (0.99, True, 3))
    twin = replace(rows[400], id="twin")
    picks = worth_labelling([[*rows, twin]], labelled=[rows[401]], count=20, seed=1)
    assert (len(picks.random), len(picks.informative)) == (8, 12)
    assert len({*picks.random, *picks.informative}) == 20
    assert {"410", "411", "412", "400"} <= {*picks.informative, *picks.random}
    assert {"401", "twin"}.isdisjoint(picks.informative)
    assert sum(int(id_) < 400 for id_ in picks.random) >= 7
