"""Buckets follow the viewer's clock."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracejudge.domain import clock
from tracejudge.web.charts import buckets
from tracejudge.web.time_ranges import iso, parse_moment

ZONES = ["UTC", "Asia/Kathmandu", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"]


def covering(start, end, zone):
    return buckets.covering(parse_moment(start), parse_moment(end), ZoneInfo(zone))


def hours(cut):
    return [(end - start) / clock.HOUR for start, end in pairwise(cut.edges)]


@pytest.mark.parametrize(
    ("zone", "month", "first_edge", "odd_day"),
    [
        ("Europe/Paris", "2027-03", "2027-02-28T23:00:00Z", 23),
        ("America/New_York", "2027-11", "2027-11-01T04:00:00Z", 25),
        ("Australia/Lord_Howe", "2027-04", "2027-03-31T13:00:00Z", 24.5),
        ("America/Santiago", "2027-09", "2027-09-01T04:00:00Z", 23),  # which has no midnight
    ],
)
def test_a_day_on_which_the_clocks_change_is_one_bucket(zone, month, first_edge, odd_day):
    days = covering(f"{month}-01T12:00", f"{month}-30T12:00", zone)

    assert (days.unit, iso(days.edges[0])) == ("day", first_edge)
    assert [length for length in hours(days) if length != 24] == [odd_day]


@pytest.mark.parametrize(("zone", "utc"), [("Asia/Calcutta", "09:30"), ("Asia/Kathmandu", "09:15")])
def test_hours_start_on_the_local_hour(zone, utc):
    found = covering("2027-01-01T10:00", "2027-01-02T10:00", zone)

    assert iso(found.edges[0]) == f"2027-01-01T{utc}:00Z"
    assert hours(found) == [1] * 25


def test_an_hour_that_the_clocks_repeat_is_two_buckets():
    assert hours(covering("2027-10-30T22:00", "2027-10-31T23:00", "Europe/Paris")) == [1] * 25


def test_a_chosen_range_trims_its_outer_buckets():
    start, end = "2027-01-01T10:20", "2027-01-31T07:05"
    cut = buckets.cut_to(covering(start, end, "UTC"), parse_moment(start), parse_moment(end))

    assert [iso(cut.edges[n]) for n in (0, 1, -1)] == [
        "2027-01-01T10:15:00Z", "2027-01-02T00:00:00Z", "2027-01-31T07:15:00Z",
    ]  # fmt: skip


moments = st.datetimes(datetime(1960, 1, 1), datetime(2150, 1, 1)).map(clock.from_datetime)  # noqa: DTZ001
lengths = st.floats(0, 16).map(lambda power: int(10**power))


@given(moments, lengths, st.sampled_from(ZONES))
def test_any_range_is_covered_by_few_buckets_in_order(start, length, zone):
    end = start + length
    edges = buckets.cut_to(buckets.covering(start, end, ZoneInfo(zone)), start, end).edges

    assert 2 <= len(edges) <= 135
    assert edges == sorted(set(edges))
    assert not any(edge % clock.MINUTE for edge in edges)
    if start >= 0 and end <= buckets.LAST_MOMENT:
        assert edges[0] <= start < end <= edges[-1]
