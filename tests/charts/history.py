"""A project to which, in a seeded order, everything happens that can change a chart."""

import random
import uuid
from itertools import count

import sqlalchemy as sa

from tests import recording
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.domain.runs import RunWrite
from tracejudge.store import bulk, schema
from tracejudge.store.charts import blocks, counting, splits
from tracejudge.store.deletion import deletion
from tracejudge.store.tracing import feedback, ingest, projects, runs, trees

START = 20_000 * clock.DAY
SPAN = 6 * clock.HOUR
ON_RUNS = {
    "upset": Noul(instructions="Upset?"),
    "topic": Choice(criteria=dict.fromkeys('abcdefghij"')),
    "mood": Score(criteria=["calm", "cross", "furious"]),
}
PLANS = ["free", "free", "pro", "pro", 5, True, None, "", "x" * 300, {"tier": "pro"}, *"abcdefg"]
SCORES = {
    "upset": [0, 1, 0.1 + 0.7, 0.35, None],
    "stars": [1, 2, 2.5, 5],
    "seconds": [-3, 0, 1, 1.2, 47, 1e9],
}
VALUES = [None, None, "a", "y" * 300, ["a"]]


class History:
    def __init__(self, connection, seed):
        self.draw = random.Random(seed)
        self.project = projects.create(connection, f"charted {seed}")
        self.neighbour = projects.create(connection, f"neighbour {seed}")
        self.rule = recording.new_rule(connection, self.project, ON_RUNS)
        asked = {"resolved": Noul(instructions="Resolved?")}
        self.thread_rule = recording.new_rule(connection, self.project, asked, threads=True)
        self.ticks = count(1)
        self.unsent = [self._new_run() for _ in range(3)]
        self.sent = []
        self.recounts = []

    def happen(self, connection, *, expiring):
        events = {
            self.post: 6, self.patch: 3, self.judge: 6, self.judge_threads: 4, self.rate: 5,
            self.edit_feedback: 2, self.delete_feedback: 3, self.new_version: 1, self.erase: 1,
            self.expire: expiring, self.send_again: 1, self.change_splits: 1, self.skip_keys: 2,
            self.begin_recounts: 5, self.finish_recounts: 5,
        }  # fmt: skip
        [event] = self.draw.choices(list(events), list(events.values()))
        event(connection)
        return event.__name__

    def post(self, connection):
        writes = [self.unsent.pop(), *(self._new_run() for _ in range(4))]
        self.unsent.insert(0, self._new_run())
        self._send(connection, writes)
        self.sent += writes

    def send_again(self, connection):
        self._send(connection, self._some(self.sent))

    def patch(self, connection):
        """Some come before their post."""
        patches = [
            RunWrite(
                id=run.id,
                trace_id=run.trace_id,
                patched=True,
                end_time=run.start_time + self.draw.randrange(-5, 10**7),
                error=self.draw.choice([None, "failed"]),
                metadata=run.metadata | {"plan": self.draw.choice(PLANS)},
            )
            for run in self._some(self.sent + self.unsent)
        ]
        self._send(connection, patches)

    def judge(self, connection):
        recording.judge(connection, self.rule, self._some(self._stored(connection), 8), self.draw)

    def judge_threads(self, connection):
        turns = [run for run in self._stored(connection) if run.is_root and run.thread_id]
        last_turns = {run.thread_id: run for run in turns}
        chosen = self._some(list(last_turns.values()))
        recording.judge(connection, self.thread_rule, chosen, self.draw, next(self.ticks))

    def rate(self, connection):
        """Each subject has one entry of a key and kind, which a later one replaces."""
        entries = []
        for run in self._some(self.sent + self.unsent, 6):
            key, kind = self.draw.choice(list(SCORES)), self.draw.choice(["user", "label"])
            subject = {"run_id": run.id}
            score, value = self.draw.choice(SCORES[key]), self.draw.choice(VALUES)
            if self.draw.random() < 0.2 and run.parent_id is None:
                subject = {"thread_id": run.metadata["thread_id"], "project_id": run.project_id}
            id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{subject}{key}{kind}"))
            times = {"created_at": self._moment(), "modified_at": clock.now()}
            entry = Feedback(
                id=id, key=key, kind=kind, score=score, value=value, **subject, **times
            )
            if run in self.sent or "run_id" in subject:
                entries.append(entry)
        feedback.save(connection, entries)

    def edit_feedback(self, connection):
        for entry in self._some(self._feedback(connection)):
            if entry.kind != "judge":
                feedback.update(connection, entry.id, score=self.draw.choice(SCORES[entry.key]))

    def delete_feedback(self, connection):
        entries = self._feedback(connection)
        for entry in {e.id: e for e in self._some(entries) + entries[-1:]}.values():
            feedback.delete(connection, entry.id)

    def new_version(self, connection):
        self.rule = recording.new_version(connection, self.rule)
        self.thread_rule = recording.new_version(connection, self.thread_rule)

    def erase(self, connection):
        removed = deletion.erase(connection, self.project.pk, self._some_traces(connection))
        deletion.mend_threads(connection, self.project.pk, [id for _, id in removed.threads])
        self.sent = [run for run in self.sent if run.id in self._ids(connection)]

    def expire(self, connection):
        locked = deletion.lock_runs(connection, self.project.pk, self._some_traces(connection))
        deletion.expire(connection, self.project.pk, locked)

    def change_splits(self, connection):
        change = self.draw.choice([splits.declare, splits.declare, splits.remove])
        change(connection, self.project.pk, self.draw.choice(["plan", "thread_id"]))

    def skip_keys(self, connection):
        """Begin a new block, as thousands of rows would."""
        table = self.draw.choice(["runs", "feedback"])
        skip = f"UPDATE sqlite_sequence SET seq = seq + {blocks.SIZE} WHERE name = '{table}'"
        if not bulk.is_sqlite(connection):
            skip = f"SELECT setval('{table}_pk_seq', nextval('{table}_pk_seq') + {blocks.SIZE})"
        connection.exec_driver_sql(skip)

    def begin_recounts(self, connection):
        """They are stored later, after other writes, and in any order."""
        self.recounts += [counting.recount(connection, b) for b in sorted(blocks.stale(connection))]
        if self.draw.random() < 0.6:
            self.finish_recounts(connection)

    def finish_recounts(self, connection):
        self.draw.shuffle(self.recounts)
        while self.recounts:
            counting.store(connection, self.recounts.pop())

    def _new_run(self):
        id, start = str(uuid.UUID(int=self.draw.getrandbits(128))), self._moment()
        is_child = self.draw.random() < 0.2
        parent = self.draw.choice(self.unsent) if is_child and hasattr(self, "unsent") else None
        project = self.neighbour if self.draw.random() < 0.1 else self.project
        metadata = {"thread_id": f"t{self.draw.randrange(12)}", "plan": self.draw.choice(PLANS)}
        return RunWrite(
            id=id,
            trace_id=parent.trace_id if parent else id,
            parent_id=parent and parent.id,
            posted=True,
            project_id=parent.project_id if parent else project.id,
            name="bot",
            start_time=start,
            end_time=self.draw.choice([None, start + self.draw.randrange(10**7)]),
            metadata=metadata,
        )

    def _send(self, connection, writes):
        """Orphans stand in for their root at once, and step down when it comes."""
        ingest.store_batch(connection, Batch(runs=writes))
        traces = {write.trace_id for write in writes}
        trees.mend(connection, traces, 0)
        trees.promote_orphans(connection, traces, 0, clock.now() + clock.DAY)

    def _moment(self):
        on_the_quarter = self.draw.randrange(0, SPAN, 15 * clock.MINUTE)
        return START + self.draw.choice([self.draw.randrange(SPAN), on_the_quarter])

    def _some(self, items, most=3):
        return self.draw.sample(items, min(most, len(items)))

    def _some_traces(self, connection):
        return {run.trace_id for run in self._some(self._stored(connection))}

    def _stored(self, connection):
        query = runs.RunQuery(project_ids=[self.project.id], oldest_first=True)
        return runs.search(connection, query, None, with_payload=False)

    def _ids(self, connection):
        return set(connection.scalars(sa.select(schema.runs.c.id)))

    def _feedback(self, connection):
        return feedback.search(connection, project_ids=[self.project.id], include_superseded=True)
