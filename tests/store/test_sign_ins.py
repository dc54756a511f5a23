import asyncio

import pytest

from tracejudge.access.keys import Keys, Role
from tracejudge.access.sign_ins import LINK_LIFETIME, SESSION_LIFETIME, SignIns
from tracejudge.domain import clock


@pytest.fixture
async def parts(database):
    keys = Keys(database)
    return SignIns(database, keys), await keys.identify(await keys.create("one", Role.ADMIN))


async def test_of_several_browsers_that_open_a_link_at_once_one_gets_in(parts):
    sign_ins, key = parts
    link = await sign_ins.new_link(key)

    admitted = await asyncio.gather(*(sign_ins.use_link(link) for _ in range(8)))

    assert [found for found in admitted if found] == [key]


async def test_links_and_sessions_expire_and_neither_passes_for_the_other(parts, monkeypatch):
    sign_ins, key = parts
    link, session = await sign_ins.new_link(key), await sign_ins.start_session(key)
    issued = clock.now()
    assert await sign_ins.identify(link) is None
    assert await sign_ins.use_link(session) is None

    monkeypatch.setattr(clock, "now", lambda: issued + LINK_LIFETIME)
    assert await sign_ins.use_link(link) is None
    assert await sign_ins.identify(session) == key

    monkeypatch.setattr(clock, "now", lambda: issued + SESSION_LIFETIME)
    assert await sign_ins.identify(session) is None
