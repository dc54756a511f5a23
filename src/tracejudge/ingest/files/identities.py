"""Ids for rows that have none: the same at every import, and different for rows that repeat."""

import hashlib
import uuid

import msgspec

from tracejudge.domain.jsontext import Json

_MOST_REMEMBERED = 250_000

_canonical = msgspec.json.Encoder(order="sorted").encode


def digest(*contents: Json) -> bytes:
    return hashlib.sha256(_canonical(contents)).digest()[:16]


def run_id(digested: bytes) -> str:
    return str(uuid.UUID(bytes=digested, version=4))


class Repeats:
    """Numbers the copies of each content in a file, so that sorting the file changes no id."""

    def __init__(self) -> None:
        self._counts: dict[bytes, int] = {}
        self._unremembered = 0

    def number(self, digested: bytes) -> int:
        """1 for the first. Once memory is full, new contents go by their order, below zero."""
        if digested not in self._counts and len(self._counts) >= _MOST_REMEMBERED:
            self._unremembered += 1
            return -self._unremembered
        self._counts[digested] = self._counts.get(digested, 0) + 1
        return self._counts[digested]
