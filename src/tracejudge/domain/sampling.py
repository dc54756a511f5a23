"""Sampling by hash: it is repeatable, and every rule at one rate sees the same traces."""

from hashlib import blake2b

_POINTS = 2**32


def point(trace_or_thread_id: str) -> int:
    """Where an id falls. It is stored with each run, so this function must never change."""
    return int.from_bytes(blake2b(trace_or_thread_id.encode(), digest_size=4).digest())


def cutoff(rate: float) -> int:
    """The sample at `rate` is every point below this."""
    return round(rate * _POINTS)
