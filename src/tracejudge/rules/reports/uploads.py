"""Labels from a CSV or JSON Lines file. A row names a run or a thread, or brings its own state."""

import asyncio
import io
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.jsontext import Json, as_text
from tracejudge.domain.labels import Author, Origin, levels_of, new_label, outcome_of
from tracejudge.domain.questions import Questions
from tracejudge.domain.rules import Rule
from tracejudge.ingest.rows import BadRow, Record, labels_in, records_in
from tracejudge.ingest.tables import NOT_UTF_8
from tracejudge.rules.places import Place
from tracejudge.rules.reports.cards import keys_of
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.learning import fits, labelled, labelled_jobs, labelled_states
from tracejudge.store.learning.labelled_states import Subject
from tracejudge.store.review import labels, review_items

MAX_MIB = 32
MAX_ROWS = 100_000
# Ingest waits for one such write at most. A run's first label is much quicker than any other.
_FIRST_LABELS_AT_ONCE = 250
_OTHERS_AT_ONCE = 25
_SHARE_OF_AN_EXPORT = 0.9


@dataclass
class Receipt:
    """`added`, `changed` and `unchanged` count labels, of which a row can have several."""

    rows: int = 0
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    unlabelled_rows: int = 0
    problems: list[tuple[int, str]] = field(default_factory=list)
    """The row's position, and a sentence that names its line."""


@dataclass(slots=True)
class _Row:
    record: Record
    subject: str | None
    state: str | None
    outcomes: dict[str, int]

    def text(self, name: str) -> str | None:
        return _text(self.record.fields.get(name))


async def upload(
    workspace: Workspace, rule: Rule, content: bytes, author: Author, key: str | None = None
) -> Receipt:
    """`key` is the question that a bare `label` answers, where the evaluator has several."""
    database, evaluator = workspace.database, rule.evaluator
    asked = evaluator.definition.questions
    questions = {name: asked[name] for name in keys_of(evaluator, [key] if key else [])}
    receipt = Receipt()
    rows = await asyncio.to_thread(_read, content, questions, rule.policy.threads, receipt)
    placed, standing = await database.read(_look_up, rule, rows, questions)
    rows = await asyncio.to_thread(_distinct, rows, placed, rule.policy.threads, receipt)

    origins = await database.read(_origins, placed)
    new = defaultdict(list)
    for row in (row for row in rows if row.subject in placed):
        about = placed[row.subject or ""]
        for name, outcome in row.outcomes.items():
            if standing.get((about, name)) == outcome:
                receipt.unchanged += 1
            else:
                receipt.changed += (about, name) in standing
                receipt.added += (about, name) not in standing
                new[origins.get(about.id, "manual")].append((about, name, outcome))
    is_quick = not rule.policy.threads and not receipt.changed
    for origin, alike in new.items():
        for some in bulk.chunks(alike, _FIRST_LABELS_AT_ONCE if is_quick else _OTHERS_AT_ONCE):
            await database.write(_give, rule, some, author, origin)

    own_states = (_as_upload(row, questions) for row in rows if row.subject not in placed)
    for chunk in bulk.chunks(own_states, 500):
        added, changed = await database.write(labelled_states.upload, evaluator.pk, chunk)
        receipt.added += added
        receipt.changed += changed
        receipt.unchanged += sum(len(row.outcomes) for row in chunk) - added - changed
    if receipt.added or receipt.changed:
        await database.write(labelled_jobs.catch_up, evaluator.pk, is_asked_for=True)
        await database.write(fits.request, evaluator.pk)
    receipt.problems.sort()
    return receipt


def _read(content: bytes, questions: Questions, of_threads: bool, receipt: Receipt) -> list[_Row]:
    try:
        file = io.StringIO(content.decode("utf-8-sig"), newline="")
    except UnicodeDecodeError:
        raise Invalid(NOT_UTF_8) from None
    rows = []
    for record in records_in(file, ("state", "run_id", "thread_id", "id")):
        receipt.rows += 1
        if receipt.rows > MAX_ROWS:
            raise TooLarge(f"The file has more than {MAX_ROWS:,} rows. Send it in parts.")
        if isinstance(record, BadRow):
            receipt.problems.append((receipt.rows, record.reason))
        elif row := _row(record, questions, of_threads, receipt):
            rows.append(row)
    if not receipt.rows:
        raise Invalid("The file has no rows.")
    if receipt.unlabelled_rows == receipt.rows:
        columns = ", ".join(f"`{name}`" for name in ["label", *questions][:6])
        raise Invalid(f"No row has a label. Give them in a column or field named one of {columns}.")
    return rows


def _row(record: Record, questions: Questions, of_threads: bool, receipt: Receipt) -> _Row | None:
    fields, outcomes = record.fields, {}
    try:
        typed = labels_in(fields, questions)
    except Invalid as error:
        receipt.problems.append((record.position, f"Line {record.line}: {error}"))
        return None
    receipt.unlabelled_rows += not typed
    for key, given in typed.items():
        try:
            outcomes[key] = outcome_of(questions[key], given)
        except Invalid as error:
            receipt.problems.append((record.position, f"Line {record.line}, {key}: {error}"))
    state = _text(fields.get("state"))
    # An export of the table of runs calls a run's id `id`.
    subject = _text(fields.get("thread_id" if of_threads else "run_id"))
    subject = subject or (None if state else _text(fields.get("id")))
    if subject and not of_threads:
        subject = subject.lower()
    return _Row(record, subject, state, outcomes) if outcomes else None


def _text(value: Json) -> str | None:
    return None if value is None else as_text(value).strip() or None


def _look_up(
    connection: Connection, rule: Rule, rows: Sequence[_Row], questions: Questions
) -> tuple[dict[str, Subject], dict[tuple[Subject, str], int | None]]:
    """The runs or threads that the rows name, and the labels that they have now."""
    project_pks = set(Place.of(rule).project_pks(connection))
    placed: dict[str, Subject] = {}
    for ids in bulk.chunks({row.subject for row in rows if row.subject}):
        placed |= labelled.placed(connection, project_pks, ids, of_threads=rule.policy.threads)
    return placed, {
        (Subject(label.project_pk, label.subject, label.revision), label.key): label.outcome(
            questions[label.key]
        )
        for label in (labels.standing(connection, project_pks, questions) if placed else ())
    }


def _origins(connection: Connection, placed: Collection[str]) -> dict[str, Origin]:
    """A file of little but what waits in queues was made from them, and is no fairer a sample.

    Any other file was drawn in its own way. Leaving its hard runs out would flatter the judge.
    """
    waiting = review_items.origins_of(connection, placed)
    return waiting if len(waiting) >= _SHARE_OF_AN_EXPORT * len(placed) else {}


def _distinct(
    rows: Sequence[_Row], placed: Collection[str], of_threads: bool, receipt: Receipt
) -> list[_Row]:
    """One row for each run, thread or state. Where two disagree, the first stands."""
    noun = "thread" if of_threads else "run"
    first: dict[tuple[bool, str | None], _Row] = {}
    for row in rows:
        position, line, is_placed = row.record.position, row.record.line, row.subject in placed
        if not is_placed and not row.state:
            lack = f"this evaluator's rule has no {noun} '{(row.subject or '')[:80]}'"
            lack = lack if row.subject else f"no `{noun}_id`"
            receipt.problems.append((position, f"Line {line} has no `state`, and {lack}."))
            continue
        kept = first.setdefault((is_placed, row.subject if is_placed else row.state), row)
        for key, outcome in row.outcomes.items() if kept is not row else ():
            if key not in kept.outcomes:
                kept.outcomes[key] = outcome
            elif kept.outcomes[key] == outcome:
                receipt.unchanged += 1
            else:
                same = f"Line {kept.record.line} has the same {noun if is_placed else 'state'}"
                problem = f"Line {line}, {key}: {same} with another label, which stands."
                receipt.problems.append((position, problem))
    return list(first.values())


def _give(
    connection: Connection,
    rule: Rule,
    new: Sequence[tuple[Subject, str, int]],
    author: Author,
    origin: Origin,
) -> None:
    entries = []
    for about, key, outcome in new:
        place = {"run_id": about.id}
        if about.is_thread:
            place = {"thread_id": about.id, "project_id": rule.project_id or ""}
        entries.append(new_label(key, rule.evaluator.definition.questions[key], outcome, **place))
    labels.give_all(connection, entries, author, origin)


def _as_upload(row: _Row, questions: Questions) -> labelled_states.Upload:
    outcomes = {
        key: (list(questions[key].outcomes)[outcome], levels_of(questions[key]))
        for key, outcome in row.outcomes.items()
    }
    name = (row.text("id") or f"line {row.record.line}")[:200]
    return labelled_states.Upload(row.state or "", name, row.text("thread_id"), outcomes)
