"""How far ahead of its judge a lane claims."""

from types import SimpleNamespace

import pytest

from tracejudge.domain.answers import Verdict
from tracejudge.rules import lane as lanes


class InstantJudge:
    info = SimpleNamespace(name="instant", capacity=10)

    async def judge(self, state, questions, *, fresh):
        return Verdict({})


@pytest.mark.parametrize(("quick_seconds", "offers"), [(60, [20, 20, 0]), (0, [20, 0, 0])])
async def test_only_a_quick_judges_live_work_is_claimed_far_ahead(
    monkeypatch, quick_seconds, offers
):
    monkeypatch.setattr(lanes, "QUICK_SECONDS", quick_seconds)
    lane, offered = lanes.Lane(InstantJudge()), []
    for _ in range(50):
        await lane.ask("Hello", {})

    for _ in offers:
        offered.append(lane.offer())
        lane.take([None] * offered[-1])
        assert lane.room_beside_backfill == 0

    assert offered == offers
