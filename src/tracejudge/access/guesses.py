"""Limits on wrong keys, which stop guessing without letting one client lock out the rest.

Each process counts for itself, so that a stranger never causes a write to the database.
"""

import math
import time
from collections import OrderedDict
from collections.abc import Hashable
from ipaddress import ip_address, ip_network

from tracejudge.domain.errors import TooOften

MOST_SIGN_IN_FAILURES = 10
MOST_SHORT_KEYS = 100
WINDOW_SECONDS = 300
LONG_KEY = 20
"""A key of this many characters cannot be guessed over a network. All that we make are longer."""
_MOST_CLIENTS = 5000


class Guesses:
    """Ask after the key has been looked up, so that requests sent together cannot all pass.

    A refusal is the same whether or not the key was right.
    """

    def __init__(self) -> None:
        self._sign_ins = _Tally(MOST_SIGN_IN_FAILURES)
        self._short_keys = _Tally(MOST_SHORT_KEYS)

    def note_key(self, peer: str, token: str, *, is_right: bool) -> None:
        """Only different keys count, so an application with a stale one stops no neighbour."""
        if 0 < len(token) < LONG_KEY:
            self._short_keys.note(_network(peer), None if is_right else hash(token))

    def note_sign_in(self, peer: str, forwarded_for: str, token: str, *, is_right: bool) -> None:
        """A proxy's clients are told apart by the address that it adds to X-Forwarded-For.

        A client that forges the header still meets the limit of `note_key`.
        """
        client = _network(peer), _network(forwarded_for.rpartition(",")[2].strip())
        self._sign_ins.note(client, None if is_right else object())
        self.note_key(peer, token, is_right=is_right)


class _Tally:
    def __init__(self, most: int) -> None:
        self._most = most
        self._windows: OrderedDict[Hashable, tuple[float, set[Hashable]]] = OrderedDict()

    def note(self, client: Hashable, failure: Hashable | None) -> None:
        now = time.monotonic()
        while self._windows and next(iter(self._windows.values()))[0] <= now:
            self._windows.popitem(last=False)
        ends, failures = self._windows.get(client) or (now + WINDOW_SECONDS, set())
        if len(failures) >= self._most:
            seconds = math.ceil(ends - now)
            raise TooOften(
                f"Too many wrong keys have come from this address. Try again in {seconds} s.",
                seconds,
            )
        if failure is not None:
            failures.add(failure)
            self._windows[client] = ends, failures
            if len(self._windows) > _MOST_CLIENTS:
                self._windows.popitem(last=False)


def _network(address: str) -> str:
    """An IPv6 client has a whole /64 to choose from. Some proxies add the port."""
    if address.startswith("[") or address.count(":") == 1:
        address = address.rpartition(":")[0].strip("[]")
    try:
        ip = ip_address(address)
    except ValueError:
        return ""
    if ip.version == 4:
        return str(ip)
    return str(ip.ipv4_mapped or ip_network((ip, 64), strict=False))
