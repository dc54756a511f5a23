"""What the faults are done to: real processes, their database and disk, judges and a receiver."""

import contextlib
import time
from functools import partial

from tests import postgres
from tests.faults import disks
from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.rig import NOUL, ONE_OF_EACH, Rig
from tests.servers import Server, Worker

LEASE_SECONDS = 2
JUDGE_TIMEOUT_SECONDS = 2
JUDGE_SECONDS = 0.05
RECEIVER_SECONDS = 0.05
UPSET_FROM = 0.5


class Judge(LoopbackJev):
    """It knows which process is calling, since each has a key of its own."""

    def __init__(self):
        super().__init__(delay=JUDGE_SECONDS)
        self.before_answering = None
        """Called with the caller's name and the state."""

    def who_was_answered(self, state):
        return {_caller(asked) for asked in self.answered if asked.body["state"] == state}

    def _reply_to(self, request):
        if act := self.before_answering:
            act(_caller(request), request.body["state"])
        return super()._reply_to(request)


def _caller(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def _accept_slowly(_payload):
    """So that some kills fall between a webhook's arrival and its record."""
    time.sleep(RECEIVER_SECONDS)
    return 200


class Installation(contextlib.ExitStack):
    """One judge answers about runs and another about threads. An automation acts on the first's."""

    def __init__(self, scratch, *, on_postgres, workers=2, may_mount=True):
        super().__init__()
        self._scratch = scratch
        self._on_postgres = on_postgres
        self._workers = workers if on_postgres else 0
        self._may_mount = may_mount
        self.postgres = None
        self.processes = {}

    def __enter__(self):
        try:
            self._start()
            self._make_rules()
        except BaseException:
            self.close()
            raise
        return self

    @property
    def writer_pid(self):
        """The process that has the database's files open."""
        return self.postgres.pid if self.postgres else self.server.process.pid

    @property
    def dead(self):
        return [name for name, each in self.processes.items() if each.process.poll() is not None]

    def restart(self, name):
        self.processes[name].kill()
        self.processes[name].start()

    def _start(self):
        self.disk = self.enter_context(disks.disk(may_mount=self._may_mount))
        self.judge, self.thread_judge = self.enter_context(Judge()), self.enter_context(Judge())
        self.receiver = self.enter_context(Receiver(status=_accept_slowly))
        if self._on_postgres:
            self.postgres = self.enter_context(postgres.Postgres(self.disk.path))
        self.server = Server(
            (self._scratch if self.postgres else self.disk.path) / "data",
            TRACEJUDGE_DATABASE_URL=self.postgres and postgres.new_database(self.postgres.url),
            TRACEJUDGE_LEASE_SECONDS=LEASE_SECONDS,
            TRACEJUDGE_REMOTE_TIMEOUT_SECONDS=JUDGE_TIMEOUT_SECONDS,
            TRACEJUDGE_SETTLE_SECONDS=0.2,
            TRACEJUDGE_JEV_BASE_URL=self.judge.url,
            TRACEJUDGE_SECRET_HOSTS=f"THREAD_KEY={self.thread_judge.host}",
        )
        self.server.log = self._scratch / "serve.log"
        self._add("serve", self.server)
        for number in range(1, self._workers + 1):
            self._add(f"worker-{number}", Worker(self.server))

    def _add(self, name, process):
        process.env |= {"TYPESAFE_API_KEY": name, "THREAD_KEY": name}
        self.processes[name] = process.start()
        self.callback(process.kill)

    def _make_rules(self):
        self.rig = rig = Rig(self.server, self.thread_judge)
        jev = {"provider": "typesafe", "model": "jev-latest", "base_url": None}
        self.rule = rig.rule(questions=ONE_OF_EACH, **jev)
        self.thread_rule = rig.thread_rule(questions={"tone": NOUL}, secret_name="THREAD_KEY")
        create = partial(self.server.call, "POST")
        self.dataset = create("/datasets", {"name": "upset"})
        automation = {
            "display_name": "collect",
            "session_id": rig.project["id"],
            "filter": f'and(eq(feedback_key, "upset"), gte(feedback_score, {UPSET_FROM}))',
            "add_to_dataset_id": self.dataset["id"],
            "webhooks": [{"url": self.receiver.url}],
        }
        self.automation = create("/runs/rules", automation)
