"""Which runs or threads are judged, and from when."""

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.rules import Filters, Policy
from tracejudge.web.controls import as_input
from tracejudge.web.evaluators.fields import Fields
from tracejudge.web.time_ranges import parse_moment

_TYPED = (*Filters.model_fields, "idle_seconds", "weekly_limit_usd")
_ONLY_FOR_THREADS = ("thread_filter", "idle_seconds")


def show(policy: Policy) -> dict[str, str]:
    return {name: as_input(getattr(policy, name)) for name in _TYPED} | {
        "threads": "on" if policy.threads else "",
        "sampling_rate": as_input(100.0 * policy.sampling_rate),
        "extend_retention": "on" if policy.extend_retention else "",
    }


def read(form: Fields, stored: Policy) -> Policy:
    """A field with a mistake takes its default, so that the rest of the form can be checked."""
    threads = bool(form["threads"])
    values: JsonObject = {"threads": threads}
    for name, shown in show(stored).items():
        if name == "threads" or (name in _ONLY_FOR_THREADS and not threads):
            continue
        with form.checking(name):
            value = getattr(stored, name) if form[name] == shown else _value(name, form.line(name))
            values[name] = getattr(Policy.model_validate({"threads": threads, name: value}), name)
    return Policy.model_validate(values)


def backfill_from(form: Fields) -> clock.Micros | None:
    if form["backfill"]:
        with form.checking("backfill_from"):
            return past_moment(form.line("backfill_from"))
    return None


def past_moment(text: str) -> clock.Micros:
    if not text:
        raise Invalid("Choose the day to start from.")
    if (moment := parse_moment(text)) > clock.now():
        raise Invalid("Choose a day that has begun.")
    return moment


def _value(name: str, text: str) -> Json:
    if name == "extend_retention":
        return bool(text)
    if name == "sampling_rate":
        percent = _number(text.removesuffix("%"))
        if not 0 <= percent <= 100:
            raise Invalid("Give a percentage from 0 to 100.")
        return round(percent / 100, 14)
    if name in Filters.model_fields or not text:
        return text or None
    return _number(text.removeprefix("$"))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Invalid("Write a number, such as 5 or 0.5.") from None
