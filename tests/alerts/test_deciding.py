from hypothesis import given
from hypothesis import strategies as st

from tracejudge.alerts import windows
from tracejudge.alerts.deciding import Horizon, decide
from tracejudge.domain import clock
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Reading, State

LATENCY = Condition(attribute="latency", threshold=5, window_seconds=3)
BAD, GOOD = 9, 1
KNOWN = Horizon(arrived=1000, closed=1000)


def readings(values, baselines=None):
    pairs = zip(values, baselines or [None] * len(values), strict=True)
    return [Reading(n, 1, value, True, base) for n, (value, base) in enumerate(pairs, 1)]


def events(values, condition=LATENCY, horizon=KNOWN, baselines=None):
    _, found = decide(condition, State(cursor=0), readings(values, baselines), horizon)
    return [("fired" if event.is_firing else "recovered", event.reading.end) for event in found]


def test_it_fires_once_however_long_the_breach_lasts():
    assert events([GOOD, BAD, BAD, BAD]) == [("fired", 2)]


def test_recovery_needs_a_full_healthy_window():
    assert events([BAD, GOOD, GOOD, BAD, GOOD, GOOD]) == [("fired", 1)]
    assert events([BAD, GOOD, GOOD, GOOD, GOOD]) == [("fired", 1), ("recovered", 4)]


def test_time_without_data_does_not_count_towards_recovery():
    assert events([BAD, *[None] * 9]) == [("fired", 1)]
    assert events([BAD, *[None] * 9, GOOD, None, GOOD, GOOD]) == [("fired", 1), ("recovered", 14)]


def test_an_unjudged_window_can_fire_but_not_recover():
    assert events([BAD, *[GOOD] * 9], horizon=Horizon(1000, 1000, unjudged=3)) == [("fired", 1)]
    assert events([GOOD] * 5 + [BAD], horizon=Horizon(1000, 1000, unjudged=3)) == [("fired", 6)]


def test_too_few_runs_is_only_believed_once_they_have_had_time_to_come():
    too_few = Condition(attribute="run_count", operator="lt", threshold=5, window_seconds=3)
    assert events([9, 9, 1], too_few, Horizon(arrived=2, closed=0)) == []
    assert events([9, 9, 1], too_few, Horizon(arrived=3, closed=0)) == [("fired", 3)]


def test_a_change_does_not_recover_by_becoming_its_own_baseline():
    doubled = Condition(attribute="latency", threshold_multiplier=2, window_seconds=3)
    assert events([9] * 8, doubled, baselines=[1, 1] + [9] * 6) == [("fired", 1)]
    assert events([9, 1, 1, 1], doubled, baselines=[1, 9, 9, 9]) == [("fired", 1), ("recovered", 4)]


def test_a_change_that_has_lasted_a_day_is_the_new_normal():
    doubled = Condition(attribute="latency", threshold_multiplier=2, window_seconds=3)
    state, _ = decide(doubled, State(cursor=0), readings([9], [1]), KNOWN)
    later = [Reading(clock.DAY + n, 1, 9, True, 9) for n in range(9)]
    _, (event,) = decide(doubled, state, later, Horizon(2 * clock.DAY, 0))
    assert (event.is_firing, event.reading.end) == (False, clock.DAY + 4)


def test_a_change_against_yesterday_follows_yesterday_while_it_fires():
    halved = Condition(
        attribute="latency",
        operator="lt",
        threshold_multiplier=0.5,
        window_seconds=3,
        baseline_ago_seconds=86400,
    )
    assert events([10, 2, 2, 2], halved, baselines=[100, 2, 2, 2])[1:] == [("recovered", 4)]


def test_a_change_needs_a_baseline_and_nothing_twice_is_no_change():
    doubled = Condition(attribute="error_count", threshold_multiplier=2, window_seconds=3)
    assert events([9, 0, 1], doubled, baselines=[None, 0, 0]) == [("fired", 3)]


@given(
    st.lists(st.sampled_from([BAD, GOOD, GOOD, GOOD, None]), max_size=40),
    st.lists(st.integers(0, 40)),
    st.integers(0, 6),
)
def test_the_times_of_checks_change_nothing_and_lag_can_only_join_firings(values, checks, lag):
    everything, state, found = readings(values), State(cursor=0), []
    for now in [*sorted(checks), 100]:
        unseen = [reading for reading in everything if state.cursor < reading.end <= now]
        state, more = decide(LATENCY, state, unseen, Horizon(now - lag, now - 5))
        found += [
            ("fired" if event.is_firing else "recovered", event.reading.end) for event in more
        ]
    at_once = events(values)
    assert [name for name, _ in found] == (["fired", "recovered"] * 40)[: len(found)]
    assert set(found) <= set(at_once)
    assert (found[:1], len(found) % 2) == (at_once[:1], len(at_once) % 2)
    assert lag or found == at_once


def test_a_huge_score_blurs_no_later_window():
    mean = Condition(attribute="feedback_score", feedback_key="k", threshold=1, window_seconds=2)
    slots = [(0, 1, 1e90), (2, 1, 0.1), (3, 2, 0.2)]
    assert [value for _, value, _ in windows.slide(mean, slots, mean.window, 3)] == [1e90, 0.1, 0.1]
