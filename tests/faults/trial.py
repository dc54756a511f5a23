"""Faults in a seeded order, under traffic, and then the audit."""

import random
import time
from collections import Counter

from tests.faults.audit import audit
from tests.faults.faults import Faults, wait_for
from tests.faults.traffic import Traffic


def trial(it, *, seed, count=None, per_second=10):
    """Each kind of fault once, or `count` of them. Returns what was done and counted.

    The next fault comes as soon as traces are taken and judged again, on top of the backlog.
    """
    with Traffic(it.rig, seed, per_second) as traffic:
        faults = Faults(it, traffic, random.Random(seed))
        planned = faults.plan(count)
        _wait_until_at_work(it, traffic)
        for number, fault in enumerate(planned, start=1):
            print(f"{time.strftime('%T')} fault {number}: {fault.__name__}", flush=True)
            fault()
            _wait_until_at_work(it, traffic)
    done = Counter(fault.__name__ for fault in planned)
    sends = {f"sends {outcome}": number for outcome, number in traffic.outcomes.items()}
    return dict(done.most_common()) | sends | audit(it, traffic, faults.poisoned)


def _wait_until_at_work(it, traffic):
    accepted, asked = traffic.outcomes["accepted"], len(it.judge.requests)

    def is_at_work():
        assert not it.dead, "a process has died by itself"
        is_judging = any(request.status == 200 for request in it.judge.requests[asked:])
        return is_judging and traffic.outcomes["accepted"] > accepted

    wait_for(is_at_work)
