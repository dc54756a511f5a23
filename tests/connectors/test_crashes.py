"""The limits' clock runs 100 times as fast here. `test_pacing` has the real numbers."""

from collections import Counter

from tests.connectors.pair import SPEED, Pair, near_server
from tests.connectors.proxy import FAULTS, Proxy
from tests.loopback_jev import LoopbackJev, answer_for
from tests.rig import CHOICE, NOUL, ago

RUNS = 5000


def test_killed_twice_behind_a_faulty_proxy_each_run_gets_one_feedback_per_question(
    far_server, tmp_path
):
    with (
        near_server(tmp_path, TRACEJUDGE_ATTACH_POLL_SECONDS=0.5) as near,
        Proxy(far_server, speed=SPEED) as proxy,
        LoopbackJev(record=False) as jev,
    ):
        pair = Pair(near, proxy, jev)
        pair.near.rule(questions={"upset": NOUL, "topic": CHOICE})
        runs = [pair.far.new_run(start_time=ago(seconds=2 + 30 * n)) for n in range(RUNS)]
        slow = runs[:200]
        pair.far.send(*(run | {"end_time": None} for run in slow), *runs[200:])
        pair.attach(since=ago(days=2), write_back=True, prefix="tj_")
        proxy.fault_rate, proxy.buffers = 0.01, True

        for counter, amount in (("runs_read", 1000), ("answers_written", 3000)):
            pair.wait_for(300, **{counter: lambda count, amount=amount: count >= amount})
            near.kill()
            assert len(proxy.written) < 2 * RUNS
            near.start()
        pair.far.send(*slow)
        pair.wait_for(600, answers_written=lambda count: count >= 2 * RUNS, answers_waiting=0)
        proxy.flush()
        status, written = pair.on(), pair.far.feedback()

    expected = {(run["id"], key): 1 for run in runs for key in ("tj_upset", "tj_topic")}
    assert Counter((entry["run_id"], entry["key"]) for entry in written) == expected
    scores = {entry["run_id"]: entry["score"] for entry in written if entry["key"] == "tj_upset"}
    assert scores == {run["id"]: answer_for(run["inputs"]["text"], NOUL)["noul"] for run in runs}
    assert (status["runs_read"], status["answers_written"]) == (RUNS, 2 * RUNS)
    assert all(proxy.faults[fault] for fault in FAULTS)
    assert proxy.mistakes == []
    assert not any(call.body["extend_trace_retention"] for call in proxy.sent("POST", "/feedback"))
    assert len(proxy.sent("POST", "/runs/query")) < RUNS
    assert "Traceback" not in near.log.read_text()
