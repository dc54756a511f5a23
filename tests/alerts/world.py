"""A project in a real database, with a clock and a judge that the test moves by hand."""

import json
import uuid

import sqlalchemy as sa

from tracejudge.alerts import checking, editing, preview
from tracejudge.domain import clock
from tracejudge.domain.alerts import Definition
from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.batches import Batch
from tracejudge.domain.destinations import Address
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.evaluators import Definition as EvaluatorDefinition
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.links import Links
from tracejudge.domain.questions import Choice, Noul
from tracejudge.domain.rules import Policy
from tracejudge.domain.runs import RunWrite
from tracejudge.rules.outcomes import Claim
from tracejudge.store import leases, schema
from tracejudge.store.alerts import alerts
from tracejudge.store.deliveries import deliveries, destinations
from tracejudge.store.judging import evaluators, queue, results, rules
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.tracing import imports, ingest, projects, runs

LINKS = Links("http://tracejudge.test")
UPSET, TOPIC = Noul(instructions="Upset?"), Choice(criteria={"billing": None, "other": None})
QUESTIONS = EvaluatorDefinition(questions={"upset": UPSET, "topic": TOPIC})
SHARE_UPSET = {
    "attribute": "feedback_score",
    "feedback_key": "upset",
    "score_at_least": 0.5,
    "threshold": 50,
}
ERRORS = {"attribute": "error_count", "threshold": 1}


class World:
    def __init__(self, database, monkeypatch):
        self.database, self.now = database, 20_000 * clock.DAY + clock.SECOND
        self._upset = {}
        monkeypatch.setattr(clock, "now", lambda: self.now)

    async def begin(self):
        self.project = await self.database.write(projects.create, "shop")
        self.destination = await self.add_destination("hook")
        self.rule = await self.add_rule(Policy())
        return self

    async def add_destination(self, name):
        address = Address(url="http://receiver.test")
        return await self.database.write(destinations.put, None, name, address, "sealed")

    async def add_rule(self, policy):
        evaluator = await self.database.write(evaluators.create, "e", QUESTIONS, None)
        place = {"project_pk": self.project.pk, "dataset_id": None, "enabled": True}
        return await self.database.write(rules.create, "rule", evaluator.pk, policy, **place)

    def definition(self, condition, **fields):
        usual = {"name": "alert", "window_seconds": 60, "destinations": [self.destination.id]}
        return Definition(**usual | condition | fields)

    async def watch(self, condition, **fields):
        definition = self.definition(condition, **fields)
        self.id = (await self.database.write(editing.create, self.project.id, definition)).id

    async def alert(self):
        return await self.database.read(alerts.get, self.id)

    async def send(self, count=1, *, upset=False, ago=0, took=1, thread=None, **options):
        """Runs that ended `ago` seconds ago, queued for the judge."""
        is_imported = options.pop("is_imported", False)
        backfill_pk, end = options.pop("backfill_pk", None), self.now - ago * clock.SECOND
        writes = [
            RunWrite(
                id=(id := str(uuid.uuid4())),
                trace_id=id,
                posted=True,
                project_id=self.project.id,
                start_time=end - clock.from_seconds(took),
                end_time=end,
                **{"metadata": {"thread_id": thread} if thread else None} | options,
            )
            for _ in range(count)
        ]
        self._upset |= {write.id: upset for write in writes}
        if is_imported:
            await self.database.write(imports.store, Batch(writes), "shop", self.now, is_live=True)
        else:
            await self.database.write(ingest.store_batch, Batch(writes))
        await self.enqueue([write.id for write in writes], thread, backfill_pk)
        return [write.id for write in writes]

    async def enqueue(self, ids, thread=None, backfill_pk=None):
        def hand_over(connection):
            found = (
                Candidate(thread or id, self.now if thread else 0, self.project.pk, id)
                for id in ids
            )
            entries = [queue.Entry(self.rule, candidate, self.now) for candidate in found]
            queue.enqueue(connection, entries, backfill_pk=backfill_pk)
            connection.execute(schema.changes.delete())

        await self.database.write(hand_over)

    async def judge(self, most=1000, *, newest_first=True, upset=None, fail=False):
        def answer(connection):
            rows = leases.claim(
                connection, schema.evaluations, sa.true(), most, newest_first=newest_first
            )
            for evaluation in (Evaluation(*row) for row in rows):
                its_run = schema.runs.c.id == evaluation.trace_id
                claim = Claim(self.rule, evaluation, "state", runs.load(connection, its_run))
                is_upset = self._upset[evaluation.trace_id] if upset is None else upset
                chances = (0.9, 0.1) if is_upset else (0.1, 0.9)
                said = {
                    key: Failure("No.") if fail else Answer(question, chances, "model")
                    for key, question in QUESTIONS.questions.items()
                }
                results.record(connection, [claim.judged(Verdict(said), 0)])
            connection.execute(schema.changes.delete())

        await self.database.write(answer)

    async def judged(self, *arguments, **options):
        ids = await self.send(*arguments, **options)
        await self.judge()
        return ids

    async def give(self, run_id, score, kind="user"):
        times = {"created_at": self.now, "modified_at": self.now}
        entry = Feedback(
            id=str(uuid.uuid4()), key="upset", kind=kind, score=score, run_id=run_id, **times
        )
        await self.database.write(ingest.store_batch, Batch(feedback=[entry]))
        await self.database.write(lambda connection: connection.execute(schema.changes.delete()))

    def skip(self, seconds):
        """With no check, as if the server were down."""
        self.now += seconds * clock.SECOND

    async def wait(self, seconds, each=None, every=30):
        """Returns all the notices so far."""
        for _ in range(max(1, seconds // every)):
            if each:
                await each()
            self.skip(min(seconds, every))
            await checking.check(self.database, LINKS, [self.id])
        return [payload["status"] for payload in await self.payloads()]

    async def calm_for(self, seconds):
        return await self.wait(seconds, lambda: self.judged(2))

    async def payloads(self, **which):
        def read(connection):
            sent = reversed(deliveries.search(connection, **which))
            return [deliveries.with_payload(connection, each.id)[1] for each in sent]

        return json.loads(json.dumps(await self.database.read(read)))

    async def value(self, condition, **fields):
        """Of the window that has just ended, in a live check."""
        await self.watch(condition, name=str(uuid.uuid4()), **fields)
        await checking.check(self.database, LINKS, [self.id])
        return (await self.alert()).check.latest.value

    async def preview(self, condition, **fields):
        condition = self.definition(condition, **fields).condition
        return await self.database.read(preview.preview, self.project.id, condition)
