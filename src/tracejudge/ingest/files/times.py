"""When a row happened: as a person or a spreadsheet wrote it, or else by its place in the file."""

import re
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.ingest.files.records import first_of
from tracejudge.ingest.values import as_time, shown

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_STARTS = (
    *("start_time", "start_time_utc", "timestamp", "started_at", "created_at", "create_time"),
    *("datetime", "date_time", "date", "created", "ts", "time"),
)
_ENDS = ("end_time", "ended_at", "finished_at", "completed_at")
_LENGTHS = ("latency_seconds", "duration_seconds", "latency_ms", "duration_ms")
_NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d+)?").fullmatch
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d[\d:.]*( ?[ap]m)?", re.IGNORECASE).fullmatch
_YEAR_FIRST = re.compile(r"\d{4}\D").match
_DOTTED = re.compile(r"\d\d?\.\d\d?\.\d{2,4}").match
_NUMERIC = re.compile(r"(\d\d?)[./-]\d\d?[./-]").match
_SIGNED_ZONE = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")
_GAPS = frozenset({"nat", "nan", "none", "null", "n/a", "#n/a", "na", "-"})
_SPREADSHEET_DAYS = range(25_569, 80_000)  # from 1970 on
_EARLIEST_COUNT = 1e8


class Times:
    def __init__(self, order: DateOrder | None) -> None:
        self._order = order
        self._last = 0

    def take(self, fields: JsonObject) -> tuple[Micros | None, Micros | None]:
        """Remove a row's start and end from its fields."""
        start = None
        if name := first_of(fields, _STARTS):
            written = fields[name]
            if name == "date" and _TIME_OF_DAY(as_text(fields.get("time"))):
                written = f"{as_text(written).removesuffix(' 00:00:00')} {fields.pop('time')}"
            try:
                start = self.read(written, name)
                del fields[name]
            except Invalid:
                # That one is as often a duration.
                if name != "time" or not _is_duration(written):
                    raise
        name = first_of(fields, _ENDS)
        end = self.read(fields.pop(name), name) if name else None
        if start and not end and (name := first_of(fields, _LENGTHS)):
            unit = 1000 if name.endswith("_ms") else clock.SECOND
            if _NUMBER(length := as_text(fields[name])):
                end = clock.in_range(start + round(min(float(length), 1e12) * unit))
        return start, end

    def stand_in(self) -> Micros:
        """For a run with no time. Each is later than the last, so the file's order is kept."""
        self._last = max(self._last + 1, clock.now())
        return self._last

    def read(self, value: Json, field: str) -> Micros | None:
        text = as_text(value).strip()
        if not text or text.lower() in _GAPS:
            return None
        if _NUMBER(text) and not (len(text) == 8 and text.isdigit()):
            count = float(text)
            if _SPREADSHEET_DAYS.start <= count < _SPREADSHEET_DAYS.stop:
                return round((count - _SPREADSHEET_DAYS.start) * 86_400_000) * 1000
            if 0 < count < _EARLIEST_COUNT:
                raise _not_a_time(field, text)
            return as_time(text, field)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._spelled(text, field)
        return None if moment.year == 1 else clock.from_datetime(moment)

    def _spelled(self, text: str, field: str) -> datetime:
        if _YEAR_FIRST(text):
            return _parse(text, field, day_first=False)
        if order := self._order or (_DOTTED(text) and "dmy"):
            moment = _parse(text, field, day_first=order == "dmy")
            # The parser swaps the two if it must, which would hide that the order is wrong.
            first, part = _NUMERIC(text), "day" if order == "dmy" else "month"
            if first and int(first[1]) != getattr(moment, part):
                raise Invalid(f"`{field}` is {shown(text)}, which does not have the {part} first.")
            return moment
        moment = _parse(text, field, day_first=False)
        if moment != _parse(text, field, day_first=True):
            raise Invalid(
                f"`{field}` is {shown(text)}, which can be read with the day or the month first. "
                "Give the order of dates (--dates dmy or mdy), or write it as 2027-01-31."
            )
        return moment


def _parse(text: str, field: str, *, day_first: bool) -> datetime:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise Invalid(f"`{field}` has the zone {name[:10]}. Write its offset, as in -05:00.")
        return offset

    # The parser would read GMT+2 as POSIX does, and make up any part of a date that is missing.
    plain = _SIGNED_ZONE.sub("", text[:100])
    try:
        first, second = (
            parser.parse(plain, default=default, dayfirst=day_first, tzinfos=zone)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
        is_whole = clock.since_epoch(first) == clock.since_epoch(second)
    except Invalid:
        raise
    except (ValueError, ArithmeticError):
        is_whole = False
    if not is_whole:
        raise _not_a_time(field, text)
    return first


def _is_duration(value: Json) -> bool:
    return bool(re.fullmatch(r"[\d.,:]+ ?[a-zA-Z]*", as_text(value)))


def _not_a_time(field: str, text: str) -> Invalid:
    return Invalid(f"`{field}` must be a date such as 2027-01-31 09:00:00, not {shown(text)}.")
