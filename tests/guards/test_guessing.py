"""Limits on wrong keys."""

import pytest

from tests.servers import Server
from tests.web.browser import Visitor
from tracejudge.access import guesses
from tracejudge.access.guesses import Guesses
from tracejudge.domain.errors import TooOften

LONG, PROXY = "a key that nobody could guess", "10.0.0.1"


def is_stopped(note, *arguments, is_right=True):
    try:
        note(*arguments, is_right=is_right)
    except TooOften:
        return True
    return False


@pytest.mark.parametrize(
    ("guesser", "same", "other"),
    [
        (("192.0.2.1", ""), ("::ffff:192.0.2.1", "junk"), ("192.0.2.2", "")),
        (("2001:db8::1", ""), ("2001:db8::2", ""), ("2001:db8:0:1::1", "")),
        ((PROXY, "192.0.2.1"), (PROXY, "192.0.2.2, 192.0.2.1:4711"), (PROXY, "192.0.2.2")),
        (("192.0.2.1", "192.0.2.2"), ("192.0.2.1", "192.0.2.2"), (PROXY, "192.0.2.2")),
    ],
)
def test_a_client_is_stopped_for_a_while_and_no_other(monkeypatch, guesser, same, other):
    monkeypatch.setattr(guesses.time, "monotonic", lambda: now)
    now, note = 0, Guesses().note_sign_in
    stops = [is_stopped(note, *guesser, LONG, is_right=False) for _ in range(11)]
    assert stops == [False] * 10 + [True]
    assert is_stopped(note, *same, LONG)
    assert not is_stopped(note, *other, LONG)
    now = guesses.WINDOW_SECONDS
    assert not is_stopped(note, *guesser, LONG)


def test_forging_an_address_does_not_help_with_a_key_that_could_be_guessed():
    note = Guesses().note_sign_in
    for n in range(100):
        note(PROXY, f"192.0.2.{n}", f"guess {n}", is_right=False)
    assert is_stopped(note, PROXY, "192.0.2.200", "short")
    assert not is_stopped(note, PROXY, "192.0.2.200", LONG)


def test_one_stale_key_stops_nobody():
    note = Guesses().note_key
    assert not any(is_stopped(note, PROXY, "stale", is_right=False) for _ in range(500))


def test_the_form_and_the_api_are_limited_and_others_carry_on(tmp_path):
    with Server(tmp_path / "data", FORWARDED_ALLOW_IPS="192.0.2.9") as server:
        signed_in, guesser = Visitor(server).sign_in(), Visitor(server)
        guesser.http.headers["X-Forwarded-For"] = "192.0.2.1"
        guesser.page("/ui/sign-in")
        replies = [guesser.post("/ui/sign-in", key=key) for key in ["guess"] * 10 + [server.key]]
        assert [reply.status_code for reply in replies] == [422] * 10 + [429]
        assert 0 < int(replies[-1].headers["Retry-After"]) <= 300
        assert "Try again in" in replies[-1].json()["message"]

        tries = (server.request("GET", "/info", headers={"x-api-key": f"{n}"}) for n in range(100))
        assert [reply.status_code for reply in tries] == [401] * 99 + [429]

        assert server.request("GET", "/info").ok
        assert "Sign out" in signed_in.page("/ui/projects")
        Visitor(server).sign_in()
