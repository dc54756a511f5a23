"""The faults. Each waits for proof that it took effect, and then takes its cause away."""

import contextlib
import signal
import time

from tests.faults.installation import JUDGE_TIMEOUT_SECONDS, LEASE_SECONDS
from tests.loopback_jev import GARBAGE, HANG, MODEL, Scripted, rate_limited
from tests.servers import eventually

PATIENCE_SECONDS = 180
SLOW_JUDGE_SECONDS = 0.5
MOST_DEATHS = 5
NONSENSE = (
    GARBAGE,
    Scripted(200, b'{"model": "jev", "answers": {"upset": {"type": "noul", "no'),
    Scripted(200, b"\xff\xfe\x00\x00"),
    Scripted(200, b""),
    Scripted(200, [1, 2, 3]),
    Scripted(200, {"status": "ok"}),
    Scripted(200, {"model": MODEL, "answers": None}),
)


def wait_for(check):
    return eventually(check, PATIENCE_SECONDS)


class Faults:
    def __init__(self, installation, traffic, chance):
        self._it = installation
        self._traffic = traffic
        self._chance = chance
        self.poisoned = set()

    def plan(self, count=None):
        """Every kind once, and then kinds at random up to `count`, in a random order."""
        kinds = [self.kill, self.pause, self.fill_disk, self.hang, self.garble, self.rate_limit]
        if self._it.postgres:
            kinds += [self.restart_postgres, self.crash_postgres]
        planned = [*kinds, self.poison]
        planned += self._chance.choices([*kinds, self.kill], k=(count or 0) - len(planned))
        self._chance.shuffle(planned)
        return planned

    def kill(self):
        name = self._chance.choice(list(self._it.processes))
        victim = self._it.processes[name]
        self._linger()
        victim.kill()
        assert victim.process.returncode == -signal.SIGKILL
        victim.start()

    def pause(self):
        """A process stops with a call in flight, and wakes to an answer that is no longer its."""
        it, caught = self._it, []
        spares_serve = it.postgres and self._chance.random() < 0.7

        def stop(caller, state):
            if not (caught or (spares_serve and caller == "serve")):
                it.processes[caller].process.send_signal(signal.SIGSTOP)
                caught.append((caller, state))

        with _setting(it.judge, before_answering=stop):
            ((caller, state),) = wait_for(lambda: caught)
        time.sleep(1.25 * LEASE_SECONDS)
        if it.postgres:
            wait_for(lambda: it.judge.who_was_answered(state) - {caller})
        it.processes[caller].process.send_signal(signal.SIGCONT)

    def poison(self):
        """A run kills whoever judges it. The other judge is slow, so bystanders are in flight."""
        it, deaths = self._it, []
        run = it.rig.new_run()

        def kill(caller, state):
            if state == run["inputs"]["text"]:
                it.processes[caller].process.kill()
                deaths.append(caller)

        def is_set_aside():
            time.sleep(0.2)
            with contextlib.suppress(OSError):  # the server has just been killed
                return it.rig.why(run, it.rule)["standing"] == "failed"

        with (
            _setting(it.judge, before_answering=kill),
            _setting(it.thread_judge, delay=SLOW_JUDGE_SECONDS),
        ):
            wait_for(lambda: self._traffic.send([run]))
            while (dead := wait_for(lambda: it.dead or is_set_aside())) is not True:
                assert set(dead) <= set(deaths)
                assert len(deaths) <= MOST_DEATHS
                for name in dead:
                    it.restart(name)
        assert len(deaths) > 1
        self.poisoned.add(run["id"])

    def restart_postgres(self, mode="fast"):
        refused = self._traffic.outcomes["refused"]
        self._it.postgres.stop(mode)
        wait_for(lambda: self._traffic.outcomes["refused"] > refused)
        self._linger(2 * LEASE_SECONDS)
        self._it.postgres.start()

    def crash_postgres(self):
        self.restart_postgres("immediate")

    def fill_disk(self):
        """Files have room inside them at first, which large writes use up."""
        it, refused = self._it, self._traffic.outcomes["refused"]
        run, acknowledged = it.rig.new_run(end_time=None), 0
        wait_for(lambda: self._traffic.send([run]))

        def is_refused():
            nonlocal acknowledged
            large = {"write": acknowledged + 1, "filler": self._chance.randbytes(2**20).hex()}
            if self._traffic.send([run | {"outputs": large}]):
                acknowledged += 1
                return False
            return self._traffic.outcomes["refused"] > refused

        with it.disk.full(it.writer_pid):
            wait_for(is_refused)
            self._linger(2 * LEASE_SECONDS)
        if it.postgres:
            wait_for(self._postgres_is_back)
        path = f"/runs/{run['id']}"
        stored = wait_for(lambda: it.server.request("GET", path)).json()
        assert stored["outputs"].get("write", 0) >= acknowledged

    def hang(self):
        judge = self._it.judge
        with _setting(judge, outage=HANG):
            seen = len(judge.requests)
            first = wait_for(lambda: judge.requests[seen:])[0]
            time.sleep(JUDGE_TIMEOUT_SECONDS)
        assert first.status is None

    def garble(self):
        self._answer_with(self._chance.choice(NONSENSE))

    def rate_limit(self):
        self._answer_with(rate_limited(retry_after=self._chance.choice([0, 1])))

    def _answer_with(self, reply):
        judge = self._it.judge
        with _setting(judge, outage=reply):
            seen = len(judge.requests)
            wait_for(lambda: any(asked.status == reply.status for asked in judge.requests[seen:]))
            self._linger()

    def _postgres_is_back(self):
        """It shuts down when it cannot write its log, and then its supervisor starts it."""
        if not self._it.postgres.pid:
            self._it.postgres.start()
        return self._traffic.send([self._it.rig.new_run()])

    def _linger(self, longest=1.0):
        time.sleep(longest * self._chance.random() ** 2)


@contextlib.contextmanager
def _setting(target, **values):
    before = {name: getattr(target, name) for name in values}
    vars(target).update(values)
    try:
        yield
    finally:
        vars(target).update(before)
