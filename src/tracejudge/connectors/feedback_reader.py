"""Bringing in the feedback on followed runs.

Judges' answers stay judges' answers, and applications' feedback stays end users'. Only what a
reviewer says of one of our questions is a label. Of our own answers, only corrections are read.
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
from tracejudge.domain.connections import Link
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.labels import Author, blank, outcome_in, saying
from tracejudge.domain.questions import Question
from tracejudge.domain.sweeps import Stretch
from tracejudge.ingest.feedback import read_feedback
from tracejudge.review.sent import corrected
from tracejudge.store import connections, followed, labels, threads
from tracejudge.store.database import Database
from tracejudge.store.ingest import store_batch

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
        page = await self.far.feedback(
            link.far_project_id,
            stretch.page,
            min_created_at=clock.to_datetime(stretch.start).isoformat(),
            max_created_at=clock.to_datetime(stretch.end).isoformat(),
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
        for mark, entry in self._with_subjects_here(connection, entries).items():
            key = self._question(by_mark[mark], questions)
            is_label = key and self._give_label(connection, entry, key, questions[key])
            if not link.is_ours(entry.id) and not (is_label and _is_reviewers(entry)):
                batch.feedback.append(entry)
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
            author = Author(f"langsmith:{source.get('user_id')}", str(name))
            outcome = outcome_in(question, entry.score, entry.value)
        elif entry.kind == "judge" and entry.correction is not None:
            with suppress(Invalid):
                outcome = corrected(question, entry.key, entry.correction)
        if outcome is None:
            return False
        label = replace(
            blank(key, entry.run_id, entry.thread_id, self.link.project_id),
            id=str(uuid.uuid5(uuid.UUID(entry.id), "label")),
            comment=entry.comment if _is_reviewers(entry) else None,
        )
        revision = entry.details.get("revision") if self.link.is_ours(entry.id) else None
        try:
            labels.give(connection, saying(label, question, outcome), author, revision=revision)
        except NotFound:  # none of the thread's turns has finished
            return False
        return True


def _is_reviewers(entry: Feedback) -> bool:
    return (entry.source or {}).get("type") == _REVIEWERS_SOURCE


def _mark(record: JsonObject, question: str | None) -> str:
    """It changes with the entry, and once one of our rules asks the entry's question."""
    return jsontext.dumps([question, *map(record.get, _SAID)])
