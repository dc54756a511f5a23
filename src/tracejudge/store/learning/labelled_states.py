"""States that are kept for their labels, and the answers that were asked for about them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.answers import Answer, Failure
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import dumps, load_optional
from tracejudge.domain.runs import Run
from tracejudge.domain.state import StateTemplate
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.metadata import storable
from tracejudge.store.schema import rules, runs
from tracejudge.store.schema.reports import STATE_IDENTITY, uploaded_labels
from tracejudge.store.schema.reports import labelled_answers as kept_answers
from tracejudge.store.schema.reports import labelled_states as states
from tracejudge.store.tracing.ingest import NO_PROJECT

_NO_TEMPLATE = ""


class Subject(NamedTuple):
    project_pk: int
    id: str
    """A run id, a thread id or, with no project, the digest of a state from a file."""
    revision: int

    @property
    def is_thread(self) -> bool:
        return self.revision != 0


class Upload(NamedTuple):
    state: str
    row_id: str
    thread_id: str | None
    outcomes: Mapping[str, tuple[str, int | None]]
    """By key: the outcome's name, and how many levels a score has."""


class Reply(NamedTuple):
    about: Subject
    rule_pk: int
    state: str | None
    run_pks: Collection[int]
    """The runs that the state was made of."""
    results: Mapping[str, Answer | Failure]


def digest(text: str) -> str:
    return blake2b(storable(text).encode(), digest_size=12).hexdigest()


def _template_of(definition: Definition) -> str:
    return digest(definition.state.model_dump_json(exclude_defaults=True))


def _asking(definition: Definition, key: str) -> str:
    """The template is left out, since a state from a file does not pass through it."""
    bare = StateTemplate(mask=definition.state.mask)
    return definition.model_copy(update={"state": bare}).basis(key)


def _of(evaluator_pk: int, *templates: str) -> sa.ColumnElement[bool]:
    return (states.c.evaluator_pk == evaluator_pk) & states.c.template.in_(templates)


def upload(connection: Connection, evaluator_pk: int, rows: Sequence[Upload]) -> tuple[int, int]:
    """No two rows may have one state. Returns how many labels are new, and how many changed."""
    bulk.take_turns(connection, f"uploads to {evaluator_pk}")
    by_digest = {digest(row.state): row for row in rows}
    new_states = [
        (
            *(subject, NO_PROJECT, 0, evaluator_pk, _NO_TEMPLATE),
            *(text and storable(text) for text in (row.state, row.row_id, row.thread_id)),
        )
        for subject, row in by_digest.items()
    ]
    columns = (*STATE_IDENTITY, "state", "row_id", "thread_id")
    bulk.insert_rows(connection, states, columns, new_states, skip_existing=True)
    pks = _pks(connection, evaluator_pk, _NO_TEMPLATE, by_digest)
    stored = sa.select(*uploaded_labels.c["state_pk", "key", "outcome", "levels"]).where(
        uploaded_labels.c.state_pk.in_(pks.values())
    )
    before = {(pk, key): tuple(rest) for pk, key, *rest in connection.execute(stored)}
    wanted = {
        (pk, key): outcome
        for about, pk in pks.items()
        for key, outcome in by_digest[about.id].outcomes.items()
        if before.get((pk, key)) != outcome
    }
    changed = wanted.keys() & before.keys()
    for chunk in bulk.chunks(changed):
        identity = sa.tuple_(uploaded_labels.c.state_pk, uploaded_labels.c.key)
        connection.execute(uploaded_labels.delete().where(identity.in_(chunk)))
    now = clock.now()
    labels = [(*identity, *outcome, now) for identity, outcome in wanted.items()]
    bulk.insert_rows(connection, uploaded_labels, tuple(uploaded_labels.c.keys()), labels)
    return len(wanted) - len(changed), len(changed)


def uploaded(connection: Connection, evaluator_pk: int, keys: Collection[str]) -> Sequence[AnyRow]:
    query = (
        sa.select(*states.c["subject", "state", "row_id", "thread_id"], uploaded_labels)
        .join(uploaded_labels)
        .where(_of(evaluator_pk, _NO_TEMPLATE), uploaded_labels.c.key.in_(keys))
    )
    return connection.execute(query.order_by(states.c.pk)).all()


def remove_uploaded(connection: Connection, evaluator_pk: int) -> bool:
    """A piece at a time, since ingest waits meanwhile. Returns whether more may be left."""
    piece = sa.select(states.c.pk).where(_of(evaluator_pk, _NO_TEMPLATE)).limit(bulk.CHUNK)
    return connection.execute(states.delete().where(states.c.pk.in_(piece))).rowcount == bulk.CHUNK


def answers(
    connection: Connection, evaluator_pk: int, definition: Definition, keys: Iterable[str]
) -> Iterator[tuple[Subject, str, str | None, tuple[float, ...] | None, str | None, str | None]]:
    """Each has its key and state, and then its probabilities and model, or else its problem."""
    for key in keys:
        query = (
            sa.select(
                *states.c["project_pk", "subject", "revision"],
                sa.case((states.c.project_pk != NO_PROJECT, states.c.state)),
                *kept_answers.c["probabilities", "model", "problem"],
            )
            .join(kept_answers)
            .where(_of(evaluator_pk, _NO_TEMPLATE, _template_of(definition)))
            .where(kept_answers.c.asking == _asking(definition, key))
        )
        for *about, state, chances, model, problem in connection.execute(query).all():
            given = chances and tuple(load_optional(chances))
            yield Subject(*about), key, state, given, model, problem


def record(
    connection: Connection, evaluator_pk: int, definition: Definition, replies: Sequence[Reply]
) -> None:
    """A reply about runs or a rule that have been deleted meanwhile leaves no trace."""
    template = _template_of(definition)
    live_runs = _lock(connection, runs, {pk for reply in replies for pk in reply.run_pks})
    live_rules = _lock(connection, rules, {reply.rule_pk for reply in replies})
    made = [
        (about.id, about.project_pk, about.revision, evaluator_pk, template, rule_pk, state)
        for about, rule_pk, text, run_pks, _ in replies
        if run_pks and live_runs.issuperset(run_pks) and rule_pk in live_rules
        for state in [text and storable(text)]
    ]
    # One that could not be made before makes way, and takes its problems with it.
    now_made = states.c.subject.in_({reply.about.id for reply in replies if reply.state})
    stale = _of(evaluator_pk, template) & states.c.state.is_(None)
    connection.execute(states.delete().where(now_made, stale))
    columns = (*STATE_IDENTITY, "rule_pk", "state")
    bulk.insert_rows(connection, states, columns, made, skip_existing=True)
    ids = {reply.about.id for reply in replies}
    pks = _pks(connection, evaluator_pk, template, ids)
    pks |= _pks(connection, evaluator_pk, _NO_TEMPLATE, ids)
    asking = {key: _asking(definition, key) for key in {k for r in replies for k in r.results}}
    rows = [
        (pks[reply.about], asking[key], *_columns_of(result))
        for reply in replies
        if reply.about in pks
        for key, result in reply.results.items()
    ]
    bulk.insert_rows(
        connection, kept_answers, tuple(kept_answers.c.keys()), rows, skip_existing=True
    )


def _columns_of(result: Answer | Failure) -> tuple[str | None, ...]:
    if isinstance(result, Failure):
        return None, None, storable(result.reason)
    return dumps([round(p, 6) for p in result.probabilities]), storable(result.model), None


def _lock(connection: Connection, table: sa.Table, pks: Collection[int]) -> set[int]:
    """Those that exist, and now will until the transaction ends."""
    query = sa.select(table.c.pk).with_for_update(read=True)
    chunks = (query.where(table.c.pk.in_(chunk)) for chunk in bulk.chunks(pks))
    return {pk for chunk in chunks for pk in connection.scalars(chunk)}


def _pks(
    connection: Connection, evaluator_pk: int, template: str, ids: Collection[str]
) -> dict[Subject, int]:
    query = sa.select(*states.c["pk", "project_pk", "subject", "revision"]).where(
        states.c.subject.in_(ids), _of(evaluator_pk, template)
    )
    locked = connection.execute(query.with_for_update(read=True))
    return {Subject(*about): pk for pk, *about in locked}


def clear_problems(connection: Connection, evaluator_pk: int) -> None:
    """So that the judge is asked again."""
    own = states.c.evaluator_pk == evaluator_pk
    connection.execute(states.delete().where(own, states.c.state.is_(None)))
    of_states = kept_answers.c.state_pk.in_(sa.select(states.c.pk).where(own))
    connection.execute(kept_answers.delete().where(of_states, kept_answers.c.problem.is_not(None)))


def keep_only(connection: Connection, evaluator_pk: int, wordings: Collection[Definition]) -> None:
    """Drop what was asked for edits that were never saved."""
    own = states.c.evaluator_pk == evaluator_pk
    templates = {_NO_TEMPLATE, *map(_template_of, wordings)}
    connection.execute(states.delete().where(own, states.c.template.not_in(templates)))
    asked = {_asking(wording, key) for wording in wordings for key in wording.questions}
    of_states = kept_answers.c.state_pk.in_(sa.select(states.c.pk).where(own))
    connection.execute(kept_answers.delete().where(of_states, kept_answers.c.asking.not_in(asked)))


def forget(connection: Connection, removed: Sequence[AnyRow | Run]) -> None:
    """Once these runs are deleted: their states, and those of their threads."""
    for chunk in bulk.chunks(removed):
        ids = {id for run in chunk for id in (run.id, run.thread_id) if id}
        in_projects = states.c.project_pk.in_({run.project_pk for run in chunk} - {NO_PROJECT})
        connection.execute(states.delete().where(states.c.subject.in_(ids), in_projects))
