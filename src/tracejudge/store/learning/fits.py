"""Fitted corrections and students, and the timers that have them fitted."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import NotFound
from tracejudge.domain.evaluators import Evaluator
from tracejudge.store import bulk, timers
from tracejudge.store.database import announce
from tracejudge.store.schema import evaluators
from tracejudge.store.schema import timers as timer_table
from tracejudge.store.schema.learning import fits

STUDENT = ""
"""In place of a question's key."""

# Whoever stores a label knows its key, but not its evaluators or how long each should rest. So that
# is a wish, on a timer of its own, whose job works those out and sets the fits' timers.
WISH_TIMER = "fit wanted"
FIT_TIMER = "fit"


class Fit(NamedTuple):
    id: str
    key: str
    findings: str
    """JSON."""
    problem: str | None
    created_at: clock.Micros
    duration: clock.Micros


_FITS = sa.select(*fits.c[Fit._fields])


def note_labels(connection: Connection, keys: Iterable[str]) -> None:
    """Labels under these keys have been added, changed or deleted."""
    timers.set_for(connection, WISH_TIMER, {f"labels:{key}": clock.now() for key in keys})


def request(connection: Connection, evaluator_pk: int, *, at_once: bool = False) -> None:
    """Fit whatever is out of date. Unless `at_once`, after a rest that gathers more news."""
    wish = f"{'now' if at_once else 'soon'}:{evaluator_pk}"
    timers.set_for(connection, WISH_TIMER, {wish: clock.now()})


def schedule(connection: Connection, due: Mapping[int, clock.Micros]) -> set[int]:
    """Never postpones a fit. Returns the evaluators that are being fitted, to ask again later."""
    busy = set()
    for pk, at in sorted(due.items()):
        row = {"kind": FIT_TIMER, "key": str(pk), "due_at": at}
        earlier = sa.case((timer_table.c.due_at < at, timer_table.c.due_at), else_=at)
        upsert = bulk.upsert(connection, timer_table).values(row)
        unless_held = upsert.on_conflict_do_update(
            index_elements=["kind", "key"],
            set_={"due_at": earlier},
            where=timer_table.c.token.is_(None),
        )
        if not connection.execute(unless_held.returning(timer_table.c.pk)).all():
            busy.add(pk)
    announce(connection, "timers")
    return busy


def wishes_for(evaluator: Evaluator) -> set[str]:
    labels = (f"labels:{key}" for key in evaluator.definition.questions)
    return {f"now:{evaluator.pk}", f"soon:{evaluator.pk}", *labels}


def is_urgent(wish: str) -> bool:
    return wish.startswith("now:")


def is_of_labels(wish: str) -> bool:
    return wish.startswith("labels:")


def is_coming(connection: Connection, evaluator: Evaluator) -> bool:
    """Whether a fit is under way or waiting its turn."""
    kind, key = timer_table.c.kind, timer_table.c.key
    is_wished = (kind == WISH_TIMER) & key.in_(wishes_for(evaluator))
    is_due = (kind == FIT_TIMER) & (key == str(evaluator.pk))
    return bool(connection.scalar(sa.select(sa.exists().where(is_wished | is_due))))


def save(
    connection: Connection,
    evaluator_pk: int,
    fit: Fit,
    arrays: bytes | None = None,
    held_out: str | None = None,
) -> None:
    """It replaces the earlier fits that no version has used."""
    owner = sa.select(evaluators.c.pk).where(evaluators.c.pk == evaluator_pk)
    if not connection.scalar(owner.with_for_update(read=True)):
        return
    outdated = fits.delete().where(
        fits.c.evaluator_pk == evaluator_pk, fits.c.key == fit.key, ~fits.c.is_kept
    )
    connection.execute(outdated.where(fits.c.problem.is_not(None)) if fit.problem else outdated)
    rest = {"evaluator_pk": evaluator_pk, "is_kept": False, "arrays": arrays, "held_out": held_out}
    connection.execute(fits.insert().values(fit._asdict() | rest))


def discard(connection: Connection, evaluator_pk: int, keys: Collection[str]) -> None:
    """Those that no version has used."""
    own = (fits.c.evaluator_pk == evaluator_pk) & fits.c.key.in_(keys)
    connection.execute(fits.delete().where(own, ~fits.c.is_kept))


def keep(connection: Connection, ids: Collection[str]) -> bool:
    """Returns whether they are all still there."""
    keeping = fits.update().where(fits.c.id.in_(ids)).values(is_kept=True)
    return not ids or connection.execute(keeping).rowcount == len(set(ids))


def of_evaluator(connection: Connection, evaluator_pk: int) -> list[Fit]:
    """Newest first."""
    query = _FITS.where(fits.c.evaluator_pk == evaluator_pk).order_by(fits.c.pk.desc())
    return [Fit(*row) for row in connection.execute(query)]


def latest(newest_first: Sequence[Fit]) -> dict[str, Fit]:
    return {fit.key: fit for fit in reversed(newest_first)}


def student_of(connection: Connection, evaluator_pk: int) -> Fit | None:
    query = _FITS.where(
        fits.c.evaluator_pk == evaluator_pk, fits.c.key == STUDENT, fits.c.problem.is_(None)
    )
    row = connection.execute(query).first()
    return Fit(*row) if row else None


def arrays(connection: Connection, id: str) -> bytes:
    if found := connection.scalar(sa.select(fits.c.arrays).where(fits.c.id == id)):
        return bytes(found)
    raise NotFound(f"There is no fit with the id {id}.")


def held_out(connection: Connection, id: str) -> str:
    if found := connection.scalar(sa.select(fits.c.held_out).where(fits.c.id == id)):
        return str(found)
    raise NotFound(f"There is no fit with the id {id}.")
