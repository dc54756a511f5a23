"""What a connection has taken in, so that nothing is fetched or stored a second time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.connections import Link, digest
from tracejudge.domain.sweeps import LONGEST_LAG
from tracejudge.store import bulk
from tracejudge.store.connections import written_answers
from tracejudge.store.schema import projects, runs
from tracejudge.store.schema.connections import followed


class News(NamedTuple):
    missing: list[str]
    """Runs that are new, or have finished since they were stored."""
    present: list[str]
    """Runs that the connection has not met, but that were also sent here directly."""


def news_among(connection: Connection, link: Link, is_finished: Mapping[str, bool]) -> News:
    """`is_finished` is what the far side says of each run, by id. Its order is kept."""
    news = News([], [])
    for ids in bulk.chunks(is_finished):
        query = sa.select(followed.c.digest, followed.c.open_since).where(_among(link, ids))
        open_since = dict(connection.execute(query).all())
        unsettled = [id for id in ids if open_since.get(digest(id), 0) is not None]
        query = sa.select(runs.c.id, runs.c.finished_at).where(runs.c.id.in_(unsettled))
        is_here = runs.c.posted & (runs.c.project_pk == link.project_pk)
        finished_at = dict(connection.execute(query.where(is_here)).all())
        for id in unsettled:
            is_met = digest(id) in open_since
            if finished_at.get(id):
                news.present.append(id)
            elif not is_met or (is_finished[id] and id in finished_at):
                news.missing.append(id)
    return news


def note_runs(connection: Connection, link: Link, ids: Collection[str]) -> int:
    """Once they are stored, or have been rejected. Returns how many the connection had not met."""
    new = 0
    for chunk in bulk.chunks(ids):
        # Whoever records an answer holds this lock too, so one of the two sees the other's rows.
        columns = runs.c["id", "pk", "start_time", "finished_at"]
        query = sa.select(*columns).where(
            runs.c.id.in_(chunk), runs.c.project_pk == link.project_pk
        )
        stored = connection.execute(query.order_by(runs.c.id).with_for_update()).all()
        unmet = set(unseen(connection, link, chunk))
        new += len(unmet)
        connection.execute(followed.delete().where(_among(link, chunk)))
        states = {run.id: (run.pk, None if run.finished_at else run.start_time) for run in stored}
        _insert(connection, link, {id: states.get(id, (None, None)) for id in chunk})
        written_answers.note_earlier(connection, link, unmet)
    return new


def unseen(connection: Connection, link: Link, marks: Sequence[str]) -> list[str]:
    seen = set(connection.scalars(sa.select(followed.c.digest).where(_among(link, marks))))
    return [mark for mark in marks if digest(mark) not in seen]


def note_seen(connection: Connection, link: Link, marks: Iterable[str]) -> None:
    _insert(connection, link, dict.fromkeys(marks, (None, None)))


def open_runs(connection: Connection, link: Link, limit: int) -> dict[str, clock.Micros]:
    """The latest runs that have yet to finish, with their start times."""
    query = (
        sa.select(runs.c.id, followed.c.open_since)
        .join_from(followed, runs, runs.c.pk == followed.c.run_pk)
        .where(followed.c.connection_pk == link.pk)
        .where(followed.c.open_since > clock.now() - LONGEST_LAG + clock.HOUR)
        .order_by(followed.c.open_since.desc())
    )
    return dict(connection.execute(query.limit(limit)).all())


def stored_here(connection: Connection, link: Link, run_ids: Collection[str]) -> set[str]:
    query = sa.select(runs.c.id).where(runs.c.id.in_(run_ids), runs.c.project_pk == link.project_pk)
    return set(connection.scalars(query))


def stored_elsewhere(connection: Connection, link: Link, run_ids: Iterable[str]) -> dict[str, str]:
    """The runs that another project has, each with that project's name."""
    query = sa.select(runs.c.id, projects.c.name).where(
        projects.c.pk == runs.c.project_pk, projects.c.pk != link.project_pk, runs.c.posted
    )
    return {
        id: name
        for chunk in bulk.chunks(run_ids)
        for id, name in connection.execute(query.where(runs.c.id.in_(chunk)))
    }


def outlived(connection: Connection, link: Link) -> list[int]:
    """Some digests that no cursor will come upon again, and whose runs are gone."""
    passed = min(*link.run_sweep.positions, *link.feedback_sweep.positions)
    query = sa.select(followed.c.digest).where(
        followed.c.connection_pk == link.pk,
        followed.c.noted_at < passed,
        ~sa.exists().where(runs.c.pk == followed.c.run_pk),
    )
    return list(connection.scalars(query.limit(100 * bulk.CHUNK)))


def forget(connection: Connection, link: Link, digests: Collection[int]) -> None:
    which = (followed.c.connection_pk == link.pk) & followed.c.digest.in_(digests)
    connection.execute(followed.delete().where(which))


def _among(link: Link, marks: Iterable[str]) -> sa.ColumnElement[bool]:
    return (followed.c.connection_pk == link.pk) & followed.c.digest.in_(list(map(digest, marks)))


def _insert(
    connection: Connection, link: Link, states: Mapping[str, tuple[int | None, int | None]]
) -> None:
    now = clock.now()
    rows = [(link.pk, digest(mark), *state, now) for mark, state in states.items()]
    bulk.insert_rows(connection, followed, tuple(followed.c.keys()), rows, skip_existing=True)
