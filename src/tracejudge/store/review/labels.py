"""Labels. Each person has one for a subject and key, and the latest person's stands."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import load_optional
from tracejudge.domain.labels import FINAL, Author, Label, Origin
from tracejudge.domain.review import Item
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.learning import fits
from tracejudge.store.review import review_items
from tracejudge.store.schema import feedback, runs
from tracejudge.store.tracing import feedback as feedback_store
from tracejudge.store.tracing import projects, threads

IS_LABEL = feedback.c.kind == "label"


def give(
    connection: Connection,
    entry: Feedback,
    author: Author,
    origin: Origin | None = None,
    *,
    revision: int | None = None,
) -> Feedback:
    """Stores `entry` as the author's label. On a thread, it is about `revision` or the present.

    With no `origin`, it takes that of a queue in which its run or thread is waiting.
    """
    subject = entry.thread_id or entry.run_id or ""
    origin = origin or review_items.origins_of(connection, [subject]).get(subject, "manual")
    bulk.take_turns(connection, f"labels by {author.id}")
    owners = connection.scalars(sa.select(feedback.c.author_id).where(feedback.c.id == entry.id))
    if any(id != author.id for id in owners.all()):
        raise Conflict(f"Other feedback has the id {entry.id}.")
    if entry.thread_id:
        entry, revision, same_subject = _on_thread(connection, entry, revision)
    else:
        revision, same_subject = None, _of_run(entry.run_id)
    question_key = entry.key.removesuffix(FINAL)
    alike = (IS_LABEL, same_subject, feedback.c.key.in_([entry.key, question_key]))
    same_state = feedback.c.revision.is_not_distinct_from(revision)
    earlier = connection.scalars(sa.select(feedback.c.origin).where(*alike, same_state)).all()
    # Changing one's mind does not take a run out of the sample that it was drawn for.
    if "random" in earlier:
        origin = "random"
    elif earlier and origin == "manual":
        origin = earlier[0]

    own = (*alike, feedback.c.key == entry.key, feedback.c.author_id == author.id)
    connection.execute(feedback.delete().where(*own, same_state))
    connection.execute(feedback.delete().where(feedback.c.id == entry.id))
    _save(connection, [entry], author, origin, revision)
    if revision:
        _supersede(connection, own)
    return feedback_store.get(connection, entry.id)


def give_all(
    connection: Connection, entries: Sequence[Feedback], author: Author, origin: Origin = "manual"
) -> None:
    """As `give`, for new entries on different subjects or keys. Runs' first labels go in bulk."""
    bulk.take_turns(connection, f"labels by {author.id}")
    on_runs = feedback.c.run_id.in_({entry.run_id for entry in entries if entry.run_id})
    earlier = sa.select(feedback.c.run_id, feedback.c.key).where(on_runs, IS_LABEL)
    labelled = {(id, key.removesuffix(FINAL)) for id, key in connection.execute(earlier)}
    first = []
    for entry in entries:
        if entry.thread_id or (entry.run_id, entry.key.removesuffix(FINAL)) in labelled:
            give(connection, entry, author, origin)
        else:
            first.append(entry)
    _save(connection, first, author, origin, None)


def _save(
    connection: Connection,
    entries: Sequence[Feedback],
    author: Author,
    origin: Origin,
    revision: int | None,
) -> None:
    now, stamped = clock.now(), []
    for entry in entries:
        source = {
            "type": (entry.source or {}).get("type") or "api",
            "user_id": author.id,
            "user_name": author.name,
            "metadata": entry.details | {"label": True, "origin": origin, "revision": revision},
        }
        stamped.append(
            msgspec.structs.replace(
                entry, kind="label", source=source, extends_retention=True, modified_at=now
            )
        )
    feedback_store.save(connection, stamped)
    saved = feedback.update().where(feedback.c.id.in_([entry.id for entry in entries]))
    connection.execute(saved.values(author_id=author.id, origin=origin, revision=revision))
    fits.note_labels(connection, {entry.key.removesuffix(FINAL) for entry in entries})


def _on_thread(
    connection: Connection, entry: Feedback, revision: int | None
) -> tuple[Feedback, int, Condition]:
    """Like an answer, it sits on the last turn. All the turns that it is about are kept."""
    project_pk = connection.scalar(sa.select(runs.c.project_pk).where(runs.c.id == entry.run_id))
    project_pk = project_pk or projects.get(connection, entry.project_id or "").pk
    id = entry.thread_id or ""
    seen = [
        turn
        for turn in threads.turns_of(connection, project_pk, [id], with_payload=False).get(id, [])
        if turn.finished_at and turn.finished_at <= (revision or turn.finished_at)
    ]
    if not seen:
        raise NotFound(f"The thread {id} has no finished turn to label.")
    feedback_store.extend_retention(connection, (turn.trace_id for turn in seen))
    entry = msgspec.structs.replace(entry, run_id=seen[-1].id, trace_id=seen[-1].trace_id)
    revision = max(turn.finished_at or 0 for turn in seen)
    return entry, revision, _of_thread(project_pk, id)


def _supersede(connection: Connection, own: tuple[Condition, ...]) -> None:
    """In tables and charts a person's label counts only for the latest revision that they saw."""
    latest = connection.scalar(sa.select(sa.func.max(feedback.c.revision)).where(*own))
    connection.execute(
        feedback.update().where(*own).values(superseded=feedback.c.revision < latest)
    )


def withdraw(connection: Connection, label: Label) -> None:
    feedback_store.delete(connection, label.id)
    fits.note_labels(connection, [label.key.removesuffix(FINAL)])
    if label.thread_id:
        own = (feedback.c.key == label.key, feedback.c.author_id == label.author.id)
        if select(connection, where := _of_thread(label.project_pk, label.thread_id), *own):
            _supersede(connection, (IS_LABEL, where, *own))


def withdraw_from(connection: Connection, answer: Feedback, author: Author) -> None:
    """The author's label on what this answer is about, if they gave one."""
    for label in select(
        connection,
        feedback.c.run_id == answer.run_id,
        feedback.c.key == answer.key,
        feedback.c.author_id == author.id,
        feedback.c.revision.is_not_distinct_from(answer.revision),
    ):
        withdraw(connection, label)


def standing(
    connection: Connection, project_pks: Collection[int], keys: Collection[str]
) -> list[Label]:
    """One for each subject, revision and key, oldest first: the final one, or else the latest."""
    wanted = {key + FINAL: key for key in keys} | {key: key for key in keys}
    found = select(connection, feedback.c.project_pk.in_(project_pks), feedback.c.key.in_(wanted))
    chosen = {}
    for label in sorted(found, key=lambda label: wanted[label.key] != label.key):
        key = wanted[label.key]
        chosen[label.project_pk, label.subject, label.revision, key] = replace(label, key=key)
    return sorted(chosen.values(), key=lambda label: label.pk)


def about(connection: Connection, project_pk: int, subject: str, *, is_thread: bool) -> list[Label]:
    """Everyone's, oldest first."""
    return select(connection, _of_thread(project_pk, subject) if is_thread else _of_run(subject))


def of_item(connection: Connection, item: Item) -> list[Label]:
    return about(connection, item.project_pk, item.subject, is_thread=item.is_thread)


def by_id(connection: Connection, id: str) -> Label | None:
    return next(iter(select(connection, feedback.c.id == id)), None)


def _of_run(id: str | None) -> Condition:
    return (feedback.c.run_id == id) & feedback.c.thread_id.is_(None)


def _of_thread(project_pk: int, id: str) -> Condition:
    return (feedback.c.project_pk == project_pk) & (feedback.c.thread_id == id)


def select(connection: Connection, *where: Condition) -> list[Label]:
    found = map(_from_row, connection.execute(sa.select(feedback).where(IS_LABEL, *where)))
    return sorted(found, key=lambda label: label.pk)


def _from_row(row: AnyRow) -> Label:
    source = load_optional(row.source)
    return Label(
        pk=row.pk,
        id=row.id,
        key=row.key,
        project_pk=row.project_pk,
        run_id=row.run_id,
        thread_id=row.thread_id,
        revision=row.revision or 0,
        score=row.score,
        value=load_optional(row.value) if row.value_is_json else row.value,
        levels=source["metadata"].get("levels"),
        author=Author(row.author_id, source["user_name"]),
        origin=row.origin,
        given_at=row.modified_at,
    )
