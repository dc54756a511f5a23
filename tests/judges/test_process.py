import asyncio
import os
import signal
import subprocess
import sys
import threading
from functools import reduce
from pathlib import Path

import psutil
import pytest

from tests.servers import eventually
from tracejudge.judges.process import ModelProcess
from tracejudge.judges.protocol import Crashed, NotReady, RateLimited, Refused, Skipped, Unavailable

MODEL = """
import os, threading, time
from pathlib import Path
from tracejudge.judges.protocol import RateLimited, Skipped

def load(weights=None):
    print("Libraries print, and that must not reach the replies.")
    if weights and Path(weights).read_text() == "too big":
        os.kill(os.getpid(), 9)
    together = threading.Barrier(3)

    def model(request):
        match request:
            case "pid": return os.getpid()
            case "niceness": return os.nice(0)
            case "die": os.kill(os.getpid(), 9)
            case "skip": raise Skipped("Too long.")
            case "slow down": raise RateLimited("Wait.", 3)
            case "bug": raise KeyError("oops")
            case "meet": return together.wait(30)
            case ("touch", path): Path(path).touch()
            case ("hang", path): Path(path).touch(), time.sleep(600)
            case _: return request
    return model
"""


@pytest.fixture
async def host(tmp_path, monkeypatch):
    (tmp_path / "toy_model.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    made = []

    def make(*arguments, **options):
        made.append(ModelProcess("toy", "toy_model:load", *arguments, **options))
        return made[-1]

    yield make
    for process in made:
        await process.close()


async def test_the_model_starts_on_first_use_in_a_child_of_lower_priority(host):
    process = host()
    assert process.pid is None
    assert await process.ask("pid") == process.pid != os.getpid()
    assert await process.ask("niceness") == min(os.nice(0) + 10, 19)


async def test_concurrent_requests_are_in_the_model_together_and_get_their_own_replies(host):
    process = host(concurrency=3)
    assert sorted(await asyncio.gather(*(process.ask("meet") for _ in range(3)))) == [0, 1, 2]
    requests = [str(number) * 50_000 for number in range(50)]  # each is larger than a pipe
    assert await asyncio.gather(*map(process.ask, requests)) == requests


async def test_an_error_fails_its_own_request_and_the_child_lives_on(host):
    process = host()
    pid = await process.ask("pid")
    with pytest.raises(Skipped, match="Too long"):
        await process.ask("skip")
    with pytest.raises(RateLimited) as raised:
        await process.ask("slow down")
    assert raised.value.retry_after == 3
    with pytest.raises(Refused, match="nested too deeply"):
        await process.ask(reduce(lambda inner, _: [inner], range(100_000), []))
    with pytest.raises(Unavailable, match="KeyError"):
        await process.ask("bug")
    assert await process.ask("pid") == pid


async def test_a_crash_fails_only_what_was_in_the_child(host):
    process = host()
    pid = await process.ask("pid")
    inside, *waiting = await asyncio.gather(
        *map(process.ask, ["die", "a", "b", "c"]), return_exceptions=True
    )
    assert isinstance(inside, Crashed)
    assert "signal 9" in str(inside)
    assert waiting == ["a", "b", "c"]
    assert await process.ask("pid") != pid


async def test_a_failed_load_gives_its_reason_and_is_tried_again_later(host, tmp_path):
    weights = tmp_path / "weights"
    patient, eager = host(weights), host(weights, retry_seconds=0)
    for process in (patient, eager):
        with pytest.raises(NotReady, match=r"toy could not be loaded: .*No such file"):
            await process.ask("a")
    weights.touch()
    assert await eager.ask("a") == "a"
    with pytest.raises(NotReady):
        await patient.ask("a")


async def test_dying_while_loading_is_not_blamed_on_a_request(host, tmp_path):
    (tmp_path / "weights").write_text("too big")
    with pytest.raises(NotReady, match="out of memory"):
        await host(tmp_path / "weights").ask("a")


async def test_a_request_that_is_cancelled_while_it_waits_is_never_run(host, tmp_path):
    process = host()
    await process.start()
    psutil.Process(process.pid).suspend()
    first = asyncio.create_task(process.ask("a"))
    second = asyncio.create_task(process.ask(("touch", tmp_path / "ran")))
    for _ in range(10):
        await asyncio.sleep(0)
    second.cancel()
    await asyncio.wait([second])
    psutil.Process(process.pid).resume()
    assert (await first, await process.ask("b")) == ("a", "b")
    assert not (tmp_path / "ran").exists()


async def test_closing_ends_the_child_and_what_waits_for_it(host, tmp_path):
    process = host()
    threads = set(threading.enumerate())
    asking = asyncio.gather(
        process.ask(("hang", tmp_path / "busy")), process.ask("a"), return_exceptions=True
    )
    await asyncio.to_thread(eventually, (tmp_path / "busy").exists)
    pid = process.pid
    await process.close()
    assert [type(error) for error in await asking] == [Unavailable, Unavailable]
    assert not psutil.pid_exists(pid)
    eventually(lambda: not any(t.daemon for t in set(threading.enumerate()) - threads))


def test_a_plain_script_can_use_it_and_its_death_by_sigkill_ends_the_child(tmp_path):
    (tmp_path / "toy_model.py").write_text(MODEL)
    script = tmp_path / "script.py"
    script.write_text(
        "import asyncio\n"
        "from tracejudge.judges.process import ModelProcess\n"
        "process = ModelProcess('toy', 'toy_model:load')\n"
        "print(asyncio.run(process.ask('pid')), flush=True)\n"
        f"asyncio.run(process.ask(('hang', {str(tmp_path / 'busy')!r})))\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        eventually(Path(tmp_path / "busy").exists)
        parent.send_signal(signal.SIGKILL)
    eventually(lambda: has_ended(child))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
