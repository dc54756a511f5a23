"""Template filters. Each shows None as a dash."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from tracejudge.domain import clock, jsontext
from tracejudge.web.time_ranges import iso

NOTHING = "–"


def number(value: float, places: int = 2) -> str:
    """12,345 for an int, and 0.87 for a float."""
    return f"{value:,}" if isinstance(value, int) else f"{value:,.{places}f}"


def compact(value: float) -> str:
    """987, 12.3K, 4.5M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def percent(share: float) -> str:
    """Never rounds a little to none, or nearly all to all."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def duration(micros: float) -> str:
    """340 ms, 1.25 s, 3 min 20 s, 2 h 5 min, 3 d 4 h."""
    seconds = max(0, micros) / clock.SECOND
    if seconds < 0.9995:
        return "<1 ms" if 0 < seconds < 0.001 else f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "min"), (rest, "s")]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts[first : first + 2] if amount)


def money(usd: float) -> str:
    """One judgement can cost a thousandth of a cent, so small sums keep two significant digits."""
    if not 0 < usd < 0.01:
        return f"${usd:,.2f}"
    exponent = int(f"{usd:.1e}".partition("e")[2])
    return f"${usd:.{1 - exponent}f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """1 run, 2,000 runs."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def as_text(value: jsontext.Json, most: int | None = None) -> str:
    """A string as it is and anything else as JSON, cut to `most` characters."""
    text = jsontext.as_text(value)
    return text if most is None or len(text) <= most else f"{text[:most]}…"


def pretty(value: jsontext.Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def utc(moment: clock.Micros) -> str:
    return f"{clock.to_datetime(moment):%Y-%m-%d %H:%M:%S} UTC"


def _or_dash(show: Callable[..., str]) -> Callable[..., str]:
    @wraps(show)
    def shown(value: Any, *args: Any, **options: Any) -> str:
        return NOTHING if value is None else show(value, *args, **options)

    return shown


FILTERS = {
    show.__name__: _or_dash(show)
    for show in (number, compact, percent, duration, money, counted, as_text, pretty, iso, utc)
}
