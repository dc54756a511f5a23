"""The log, which holds no trace text and no secret.

Errors quote what they choke on, and no pattern can tell that from the rest of their message. So
a message is written only if it stands word for word in the source. Otherwise the error is known
by its type, its codes and its place. Our own log calls may add ids and numbers, and nothing else.
"""

import json
import logging
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from types import FrameType
from typing import Any, Literal, TypeAlias

from tracejudge.domain.jsontext import JsonObject

Format: TypeAlias = Literal["json", "text"]
Level: TypeAlias = Literal["debug", "info", "warning", "error"]

WITHHELD = "[withheld]"
REPEAT_SECONDS = 10.0
_MOST_CAUSES = 10

log = logging.getLogger(__name__)


def install(format: Format | None = None, level: Level = "info") -> None:
    """Everything that Python would print to standard error goes through the log instead."""
    handler = logging.StreamHandler()
    is_text = format == "text" if format else sys.stderr.isatty()
    handler.setFormatter(_Text() if is_text else _Json())
    handler.addFilter(_Repeats())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("tracejudge").setLevel(level.upper())
    logging.raiseExceptions = False  # which prints a record's arguments if it cannot be written
    sys.excepthook = lambda _, error, __: log.critical("The process failed", exc_info=error)
    threading.excepthook = lambda crash: log.error("A thread failed", exc_info=crash.exc_value)
    sys.unraisablehook = lambda crash: log.error("A clean-up failed", exc_info=crash.exc_value)
    warnings.showwarning = lambda message, category, filename, lineno, file=None, line=None: (
        log.warning("%s: see %s:%s", category.__name__, filename, lineno)
    )


def entry_of(record: logging.LogRecord) -> JsonObject:
    entry = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "pid": record.process,
        "message": _message(record),
    }
    if WITHHELD in str(entry["message"]):
        entry["source"] = f"{record.pathname}:{record.lineno}"
    if _is_ours(record):
        entry |= getattr(record, "fields", {})
    if error := record.exc_info and record.exc_info[1]:
        entry |= {"error": _summary(error), "traceback": _traceback(error)}
    return entry | ({"repeats": n} if (n := getattr(record, "repeats", 0)) else {})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(entry_of(record))


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = entry_of(record)
        head = " ".join(entry.pop(name) for name in ("time", "level", "message"))
        frames = entry.pop("traceback", "")
        rest = (f"{k}={v}" for k, v in entry.items() if k not in ("logger", "pid", "error"))
        return f"{' '.join([head, *rest])}\n{frames}".rstrip()


class _Repeats(logging.Filter):
    """A fault that every request meets must not fill the disk. The next entry has the count."""

    def __init__(self) -> None:
        self._last: dict[tuple[object, ...], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        kind = (record.pathname, record.lineno, record.exc_info and record.exc_info[0])
        written_at, repeats = self._last.get(kind, (0.0, 0))
        is_due = record.created - written_at >= REPEAT_SECONDS
        self._last[kind] = (record.created, 0) if is_due else (written_at, repeats + 1)
        record.repeats = repeats
        return is_due


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == "tracejudge"


def _message(record: logging.LogRecord) -> str:
    callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    if not _is_written_in(callers, record.msg):
        return WITHHELD
    harmless = (int, float, str) if _is_ours(record) else (int, float)
    values = tuple(
        value if isinstance(value, harmless)
        else _summary(value) if isinstance(value, BaseException)
        else WITHHELD
        for value in record.args or ()
    )  # fmt: skip
    try:
        return str(record.msg % values if values else record.msg).strip()
    except (TypeError, ValueError):
        return str(record.msg)


def _is_written_in(frames: Iterable[FrameType], text: object) -> bool:
    return isinstance(text, str) and any(text in frame.f_code.co_consts for frame in frames)


def _summary(error: BaseException) -> str:
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    said = ", ".join(filter(None, _harmless_details(error)))
    return f"{name}: {said}" if said else name


def _harmless_details(error: Any) -> Iterator[str | None]:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if error.args and _is_written_in(frames, error.args[0]):
        yield error.args[0]
    match type(error).__module__.partition(".")[0]:
        case "sqlalchemy" if isinstance(driver_error := getattr(error, "orig", None), Exception):
            yield from _harmless_details(driver_error)
        case "sqlite3":
            yield getattr(error, "sqlite_errorname", None)
        case "psycopg" if type(error).__name__ in ("OperationalError", "ConnectionTimeout"):
            yield " ".join(str(error).split())  # about the connection, and not about a query
        case "psycopg" if getattr(error, "sqlstate", None):
            yield from (error.sqlstate, error.diag.constraint_name)
        case "pydantic_core" if isinstance(error, ValueError) and hasattr(error, "errors"):
            yield from sorted({each["type"] for each in error.errors()})
        case "builtins" if isinstance(error, OSError) and isinstance(error.errno, int):
            yield os.strerror(error.errno)


def _traceback(error: BaseException) -> str:
    return "\nThat led to:\n".join(
        "Traceback (most recent call last):\n"
        + "".join(traceback.format_tb(each.__traceback__))
        + _summary(each)
        for each in reversed(_with_causes(error))
    )


def _with_causes(error: BaseException) -> list[BaseException]:
    found = [error]
    for each in found:
        cause = each.__cause__ or (None if each.__suppress_context__ else each.__context__)
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        new = [other for other in (*members, cause) if other is not None and other not in found]
        found += new[: _MOST_CAUSES - len(found)]
    return found
