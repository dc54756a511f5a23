"""Writing our answers to the far side, which ends up with one for each question and subject."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection

from tracejudge.connectors import keys
from tracejudge.connectors.far import Far, FarError
from tracejudge.domain import clock
from tracejudge.domain.connections import SIGNATURE, Link
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json, JsonObject, dumps
from tracejudge.store.connections import connections, written_answers
from tracejudge.store.connections.written_answers import MAYBE_SENT, Outgoing, Status
from tracejudge.store.database import Database

BATCH = 400
AT_ONCE = 32
MOST_STRIKES = 5
SCORE_DECIMALS = 4
SOURCE = "auto_eval"
_ABOUT_ONE_ANSWER = {400, 404, 413, 422}


@dataclass
class _Outcomes:
    statuses: dict[int, tuple[Status, str | None]] = field(default_factory=dict)
    gone: list[int] = field(default_factory=list)
    written: dict[int, str] = field(default_factory=dict)
    """By row: the far id."""
    faults: dict[int, FarError] = field(default_factory=dict)
    """Of the far side as a whole. The answers that met them go on waiting."""

    def record(self, connection: Connection, link: Link) -> None:
        # After an edit they are all looked at again, under the new settings.
        if connections.is_current(connection, link):
            written_answers.stamp(connection, self.written)
            written_answers.settle(connection, self.statuses, self.gone)
            connections.count(connection, link, answers_written=len(self.written))


@dataclass
class Memory:
    """What is kept from one batch to the next, until the connection is edited."""

    checked_keys: set[str] = field(default_factory=set)
    strikes: Counter[int] = field(default_factory=Counter)
    """By row: how often it met a server error while other answers were taken."""


@dataclass
class Writer:
    database: Database
    far: Far
    link: Link
    memory: Memory

    async def write_some(self) -> bool:
        """Returns whether any answer was waiting."""
        batch = await self.database.read(written_answers.waiting, self.link, BATCH)
        if not batch:
            return False
        refused = await self._refused_keys({each.answer.key for each in batch if each.answer})
        outcomes, sending = _Outcomes(), {}
        for each in batch:
            if each.answer is None and (each.far_id is not None or each.replaces):
                # It may be there, so it is kept for the next answer to replace.
                outcomes.statuses[each.pk] = "written", None
            elif each.answer is None:
                outcomes.gone.append(each.pk)
            elif each.answer.key in refused:
                outcomes.statuses[each.pk] = "refused", None
            else:
                sending[each.pk] = each, self._entry(each.answer, each.run_start)
        far_ids = {pk: entry["id"] for pk, (each, entry) in sending.items() if each.far_id is None}
        if not await self.database.write(self._stamp, far_ids):
            return True

        queue = iter(sending.values())

        async def work() -> None:
            for each, entry in queue:
                await self._send(each, entry, outcomes)
                if len(outcomes.faults) >= AT_ONCE:
                    return

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
        self._set_culprits_aside(outcomes)
        await self.database.write(outcomes.record, self.link)
        if outcomes.faults and not outcomes.written:
            raise outcomes.faults.popitem()[1]
        return True

    def _stamp(self, connection: Connection, far_ids: dict[int, str]) -> bool:
        """False if the settings have changed meanwhile: write-back may now be off."""
        if is_current := connections.is_current(connection, self.link):
            written_answers.stamp(connection, far_ids)
        return is_current

    def _set_culprits_aside(self, outcomes: _Outcomes) -> None:
        for pk, error in outcomes.faults.items():
            if outcomes.written and error.status == 500:
                self.memory.strikes[pk] += 1
                if self.memory.strikes[pk] >= MOST_STRIKES:
                    outcomes.statuses[pk] = "failed", str(error)
        for pk in outcomes.statuses:
            del self.memory.strikes[pk]

    async def _refused_keys(self, questions: set[str]) -> set[str]:
        unchecked = questions - self.memory.checked_keys - self.link.refused_keys.keys()
        if reasons := await keys.taken(self.far, self.link, unchecked):
            await self.database.write(connections.refuse_keys, self.link, reasons)
        self.memory.checked_keys |= unchecked
        return reasons.keys() | self.link.refused_keys.keys()

    async def _send(self, each: Outgoing, entry: JsonObject, outcomes: _Outcomes) -> None:
        # What a repeated id does on the hosted service is not documented, so none is sent blind.
        entry |= {"id": each.far_id or entry["id"]}
        try:
            there = await self._already_there(each, entry)
            if not there.pop(entry["id"], None):
                await self.far.create_feedback(entry)
            for id, earlier in there.items():
                # An answer that a reviewer has written on is theirs, and stays.
                if not (earlier.get("correction") or earlier.get("comment")):
                    await self.far.delete_feedback(id)
        except FarError as error:
            if error.status in _ABOUT_ONE_ANSWER:
                outcomes.statuses[each.pk] = "failed", str(error)
            else:
                outcomes.faults[each.pk] = error
        else:
            outcomes.statuses[each.pk] = "written", None
            outcomes.gone += each.replaces
            outcomes.written[each.pk] = entry["id"]

    async def _already_there(self, each: Outgoing, entry: JsonObject) -> dict[str, JsonObject]:
        """What the far side has of this answer and of those that it replaces, by id."""
        ids = {id for id in (each.far_id, *each.replaces.values()) if id is not None}
        if MAYBE_SENT not in ids:
            return {id: found for id in ids if (found := await self.far.one_feedback(id))}
        subject = "feedback_thread_id" if "feedback_thread_id" in entry else "run"
        query = {subject: entry.get(subject) or entry["run_id"], "source": SOURCE}
        page = await self.far.feedback(self.link.far_project_id, **query)
        if page.next:
            page = await self.far.feedback(self.link.far_project_id, key=entry["key"], **query)
        listed = {str(found.get("id")): found for found in page.items}
        return {
            id: found
            for id, found in listed.items()
            if id in (entry["id"], *ids) or (self.link.is_ours(id) and _slot(found) == _slot(entry))
        }

    def _entry(self, answer: Feedback, run_start: clock.Micros | None) -> JsonObject:
        link, key, details = self.link, self.link.far_key(answer.key), answer.details
        subject: JsonObject
        if answer.thread_id:
            subject = {"feedback_thread_id": answer.thread_id}
            details = details | {"revision": answer.revision}
        else:
            subject = {"run_id": answer.run_id, "trace_id": answer.trace_id}
            subject["start_time"] = clock.to_datetime(run_start or 0).isoformat()
        said = {
            "score": answer.score and round(answer.score, SCORE_DECIMALS),
            "value": answer.value,
        }
        return {
            # A retry of an evaluation keeps its answers' ids, and may change what they say.
            "id": link.far_id(dumps([answer.id, details])),
            "key": key,
            **{name: value for name, value in said.items() if value is not None},
            **subject,
            "session_id": link.far_project_id,
            "feedback_source": {"type": SOURCE, "metadata": details},
            "extra": SIGNATURE,
            "extend_trace_retention": link.options.extend_retention,
        }


def _slot(entry: JsonObject) -> tuple[Json, ...]:
    details = (entry.get("feedback_source") or {}).get("metadata") or {}
    subject = entry.get("feedback_thread_id") or entry.get("run_id")
    return details.get("evaluator_id"), subject, entry.get("key")
