"""The arithmetic of staying inside the hosted limits, and of reading time more than once."""

from bisect import bisect_left
from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracejudge.connectors.pacing import Pace
from tracejudge.domain.clock import DAY, HOUR, MINUTE, SECOND
from tracejudge.domain.sweeps import Sweep

POLL = 10 * SECOND


def call_times(pace, delays, seconds):
    """Of a caller that always has more to send, and wakes late by each of `delays` in turn."""
    now, times, delays = 1000.0, [], cycle(delays)
    while now < 1000 + seconds:
        if wait := pace.take(now):
            now += wait + next(delays) + 1e-9
        else:
            times.append(now)
    return times


@pytest.mark.parametrize(
    ("kind", "most", "seconds"), [("query", 10, 10), ("write", 5000, 60), ("other", 2000, 60)]
)
@settings(max_examples=15)
@given(delays=st.lists(st.sampled_from([0, 0.001, 0.04, 0.9, 30]), min_size=1, max_size=12))
def test_no_window_holds_more_calls_than_langsmith_allows(kind, most, seconds, delays):
    times = call_times(Pace.of(kind), delays, 2.5 * seconds)
    busiest = max(bisect_left(times, start + seconds) - at for at, start in enumerate(times))
    assert busiest <= 0.9 * most


def test_late_timers_do_not_lower_the_rate():
    assert len(call_times(Pace.of("write"), [0.004], 60)) == pytest.approx(4000, abs=5)


def test_a_429_holds_every_call_for_as_long_as_it_says():
    pace = Pace.of("query")
    pace.hold(100, 30)
    assert (pace.take(110), pace.take(130)) == (20, 0)


def readings(since, moments):
    sweep, found = Sweep.starting_at(since), []
    for now in moments:
        while stretch := sweep.next(now, POLL):
            found.append(stretch)
            sweep = sweep.past(stretch, POLL)
    return found


def test_history_is_read_once_in_windows_that_count_as_short():
    found = readings(0, [30 * DAY])
    assert [(each.start, each.end) for each in found] == [
        (n * DAY, (n + 1) * DAY) for n in range(30)
    ]


def test_a_sweep_that_is_sent_back_remembers_what_every_cursor_had_passed():
    def read_until(sweep, now):
        while stretch := sweep.next(now, POLL):
            sweep = sweep.past(stretch, POLL)
        return sweep

    once = read_until(Sweep.starting_at(10 * DAY), 30 * DAY).sent_back(10 * DAY, 5 * DAY)
    assert (once.front, once.settled) == (5 * DAY, (10 * DAY, 23 * DAY))
    assert once.sent_back(5 * DAY, 0).settled == (10 * DAY, 23 * DAY)
    assert read_until(once, 31 * DAY).sent_back(5 * DAY, 0).settled == (5 * DAY, 24 * DAY)


@settings(max_examples=40)
@given(
    pauses=st.lists(st.sampled_from([POLL, MINUTE, HOUR, DAY]), max_size=30),
    start=st.integers(0, DAY),
    lateness=st.integers(0, 7 * DAY),
)
def test_a_run_that_is_up_to_a_week_late_is_found_whatever_the_outages(pauses, start, lateness):
    moments = [sum(pauses[:n]) for n in range(len(pauses) + 1)]
    found = readings(0, [*moments, moments[-1] + 9 * DAY])
    assert any(s.start <= start < s.end and s.begun_at >= start + lateness for s in found)


def test_an_idle_connection_takes_under_a_third_of_the_query_limit():
    moments = range(8 * DAY, 8 * DAY + HOUR, 2 * SECOND)
    assert len([each for each in readings(0, moments) if each.begun_at > 8 * DAY]) < 3600 / 3


def test_a_long_second_look_does_not_hold_up_new_runs():
    now = 8 * DAY
    sweep = Sweep.starting_at(0)
    while stretch := sweep.next(now, POLL):
        sweep = sweep.past(stretch, POLL)
    turns = []
    for now in range(8 * DAY, 8 * DAY + 20 * MINUTE, 2 * SECOND):
        if stretch := sweep.next(now, POLL):
            is_endless = stretch.cursor == 4
            sweep = sweep.at_page(stretch, "more") if is_endless else sweep.past(stretch, POLL)
            turns.append(stretch.cursor)
        assert now - sweep.front < MINUTE
    assert set(turns) >= {0, 1, 2, 3, 4}
