"""Bringing in the feedback on followed runs.

Judges' answers stay judges' answers, under keys of their own, and applications' feedback stays
end users'. Only what a reviewer says of one of our questions is a label.
Of our own answers, only corrections are read.
"""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import Connection

from tracejudge.connectors import keys
from tracejudge.connectors.far import Far
from tracejudge.domain import clock, jsontext
from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.connections import SIGNATURE, THEIR_PREFIX, Link
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.feedback import MAX_KEY_LENGTH, Feedback
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.labels import Author, blank, outcome_in, saying
from tracejudge.domain.questions import Question
from tracejudge.domain.sweeps import Stretch, Sweep
from tracejudge.ingest.feedback import read_feedback
from tracejudge.review.sent import corrected
from tracejudge.store.connections import connections, followed
from tracejudge.store.database import Database
from tracejudge.store.review import labels
from tracejudge.store.tracing import feedback, threads
from tracejudge.store.tracing.ingest import store_batch

_REVIEWERS_SOURCE = "app"
_SAID = ("id", "modified_at", "score", "value", "comment", "correction")


@dataclass
class FeedbackReader:
    database: Database
    far: Far
    link: Link
    poll: clock.Micros

    async def read(self, stretch: Stretch) -> None:
        """One page of it."""
        link, sweep = self.link, self.link.feedback_sweep
        asked = frozenset(await self.database.read(keys.questions_of, link))
        if asked != sweep.keys:
            # What was said under a new question's key now reads differently.
            start = Sweep.starting_at(link.since) if asked - sweep.keys else sweep
            sweep = replace(start, keys=asked)
            await self.database.write(connections.note_progress, link, feedback_sweep=sweep)
            return
        page = await self.far.feedback(
            link.far_project_id,
            stretch.page,
            min_created_at=clock.to_datetime(stretch.start).isoformat(),
            max_created_at=clock.to_datetime(stretch.end).isoformat(),
            include_user_names="true",
        )
        records = [
            r for r in page.items if r.get("correction") or not link.is_ours(str(r.get("id")))
        ]
        sweep = sweep.at_page(stretch, page.next) if page.next else sweep.past(stretch, self.poll)

        def store(connection: Connection) -> None:
            if connections.is_current(connection, link):
                self._store(connection, records)
                connections.note_progress(connection, link, feedback_sweep=sweep)

        await self.database.write(store)

    def _store(self, connection: Connection, records: list[JsonObject]) -> None:
        if not records:
            return
        link, batch = self.link, Batch()
        questions = keys.questions_of(connection, link)
        by_mark = {_mark(record, self._question(record, questions)): record for record in records}
        entries, done = {}, []
        for mark in followed.unseen(connection, link, list(by_mark)):
            try:
                entries[mark] = self._entry(by_mark[mark])
            except Invalid as error:
                batch.rejections.append(
                    Rejection(f"feedback.{by_mark[mark].get('id')}", str(error))
                )
                done.append(mark)
        self._notice_other_writers(connection, list(entries.values()), questions)
        # What is about a run that is not here stays unmarked, so a later pass looks again.
        here = self._with_subjects_here(connection, entries)
        for mark, entry in sorted(here.items(), key=lambda each: each[1].modified_at):
            key = self._question(by_mark[mark], questions)
            is_label = key and self._give_label(connection, entry, key, questions[key])
            if is_label and _is_reviewers(entry):
                with suppress(NotFound):  # it may have come in before the question was asked
                    feedback.delete(connection, entry.id)
            elif (
                not link.is_ours(entry.id) and not SIGNATURE.items() <= (entry.extra or {}).items()
            ):
                batch.feedback.append(_set_apart(entry, questions))
            done.append(mark)
        store_batch(connection, batch)
        followed.note_seen(connection, link, done)

    def _entry(self, record: JsonObject) -> Feedback:
        here = {"session_id": self.link.project_id, "extend_trace_retention": False}
        return read_feedback(record | here)

    def _question(self, record: JsonObject, questions: Mapping[str, Question]) -> str | None:
        key = str(record.get("key"))
        unprefixed = key.removeprefix(self.link.options.prefix)
        return next((name for name in (unprefixed, key) if name in questions), None)

    def _with_subjects_here(
        self, connection: Connection, entries: dict[str, Feedback]
    ) -> dict[str, Feedback]:
        runs = followed.stored_here(
            connection, self.link, [entry.run_id for entry in entries.values() if entry.run_id]
        )
        thread_ids = [entry.thread_id for entry in entries.values() if entry.thread_id]
        known = threads.turns_of(connection, self.link.project_pk, thread_ids, with_payload=False)
        return {
            mark: entry
            for mark, entry in entries.items()
            if (entry.run_id in runs if entry.run_id else entry.thread_id in known)
        }

    def _notice_other_writers(
        self, connection: Connection, entries: list[Feedback], questions: Mapping[str, Question]
    ) -> None:
        link = self.link
        ours = {link.far_key(question): question for question in questions}
        reasons = {
            ours[entry.key]: keys.reason(entry.key, writer)
            for entry in entries
            if entry.key in ours
            and not link.is_ours(entry.id)
            and (writer := keys.WRITERS.get(str((entry.source or {}).get("type"))))
        }
        connections.refuse_keys(connection, link, reasons if link.options.write_back else {})

    def _give_label(
        self, connection: Connection, entry: Feedback, key: str, question: Question
    ) -> bool:
        author, outcome = Author("langsmith", "A reviewer on LangSmith"), None
        if _is_reviewers(entry):
            source = entry.source or {}
            name = source.get("user_name") or author.name
            user = source.get("user_id") or source.get("ls_user_id")
            author = Author(f"langsmith:{user}", str(name))
            outcome = outcome_in(question, entry.score, entry.value)
        elif entry.kind == "judge" and entry.correction is not None:
            with suppress(Invalid):
                outcome = corrected(question, entry.key, entry.correction)
        if outcome is None or self._has_later_label(connection, entry, key):
            return False
        label = replace(
            blank(key, entry.run_id, entry.thread_id, self.link.project_id),
            id=str(uuid.uuid5(uuid.UUID(entry.id), "label")),
            comment=entry.comment if _is_reviewers(entry) else None,
            created_at=entry.modified_at,
        )
        revision = entry.details.get("revision") if self.link.is_ours(entry.id) else None
        try:
            labels.give(connection, saying(label, question, outcome), author, revision=revision)
        except NotFound:  # none of the thread's turns has finished
            return False
        return True

    def _has_later_label(self, connection: Connection, entry: Feedback, key: str) -> bool:
        """The label that is stored last stands, so one that was given earlier must not follow."""
        found = feedback.search(
            connection,
            run_ids=[entry.run_id] if entry.run_id and not entry.thread_id else (),
            thread_ids=[entry.thread_id] if entry.thread_id else (),
            project_ids=[self.link.project_id],
            keys=[key],
        )
        return any(each.kind == "label" and each.created_at > entry.modified_at for each in found)


def _set_apart(entry: Feedback, questions: Mapping[str, Question]) -> Feedback:
    """Charts, alerts and filters go by the key. An application keeps its own unless we use it."""
    if entry.kind == "judge" or _is_reviewers(entry) or entry.key in questions:
        return replace(entry, key=(THEIR_PREFIX + entry.key)[:MAX_KEY_LENGTH])
    return entry


def _is_reviewers(entry: Feedback) -> bool:
    return (entry.source or {}).get("type") == _REVIEWERS_SOURCE


def _mark(record: JsonObject, question: str | None) -> str:
    """It changes with the entry, and once one of our rules asks the entry's question."""
    return jsontext.dumps([question, *map(record.get, _SAID)])
