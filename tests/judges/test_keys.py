import re

import pytest

from tests.judges.asking import KEY, QUESTIONS, STATE, compatible
from tests.loopback_jev import LoopbackJev
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges.keys import environment_secrets, host_allowed, operator_hosts
from tracejudge.judges.protocol import Denied
from tracejudge.judges.registry import Judges
from tracejudge.judges.remote.connection import Connection
from tracejudge.judges.remote.endpoints import resolve
from tracejudge.judges.settings import JudgeSettings
from tracejudge.outbound.client import Reply


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("TRACEJUDGE_SECRET_HOSTS", "TRACEJUDGE_JEV_BASE_URL", "TYPESAFE_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TYPESAFE_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("BOX_KEY", "box-key")


@pytest.mark.parametrize(
    ("url", "host", "allowed"),
    [
        ("https://API.typesafe.ai/v1/systemone", "api.typesafe.ai", True),
        ("http://api.typesafe.ai", "api.typesafe.ai", False),
        ("https://api.typesafe.ai.evil.example", "api.typesafe.ai", False),
        ("https://evil.example/api.typesafe.ai", "api.typesafe.ai", False),
        ("https://api.typesafe.ai@evil.example", "api.typesafe.ai", False),
        ("http://judge.example.com:8080", "judge.example.com", False),
        ("http://judge.example.com:443", "judge.example.com:443", False),
        ("http://judge.example.com", "http://judge.example.com", True),
        ("http://box:8000", "BOX", True),
        ("http://box:8000", "box:8000", True),
        ("http://box:8001", "box:8000", False),
        ("https://box", "box:443", True),
        ("https://box/v1", "https://box/", True),
        ("http://box", "https://box", False),
        ("https://box:8443", "https://box", False),
        ("http://[::1]:8000", "[::1]:8000", True),
        ("http://box:8000", "box:eight", False),
        ("http:///", "", False),
    ],
)
def test_host_allowed(url, host, allowed):
    assert host_allowed(url, [host]) is allowed


async def test_a_variable_goes_only_to_the_hosts_it_is_tied_to(monkeypatch):
    assert await environment_secrets("TYPESAFE_API_KEY", "https://api.typesafe.ai/v1") == KEY
    assert await environment_secrets("TYPESAFE_API_KEY", "https://api.openai.com") is None
    assert await environment_secrets("BOX_KEY", "https://api.typesafe.ai") is None

    monkeypatch.setenv("TRACEJUDGE_SECRET_HOSTS", "BOX_KEY=one, two:81; TYPESAFE_API_KEY=three")
    assert await environment_secrets("BOX_KEY", "http://two:81") == "box-key"
    assert await environment_secrets("BOX_KEY", "http://three") is None
    assert await environment_secrets("TYPESAFE_API_KEY", "http://three") == KEY
    assert await environment_secrets("TYPESAFE_API_KEY", "http://one") is None


@pytest.mark.parametrize("setting", ["TRACEJUDGE_JEV_BASE_URL", "TYPESAFE_BASE_URL"])
async def test_the_operator_can_move_jev_with_its_key_and_a_rule_cannot(monkeypatch, setting):
    with LoopbackJev(key=KEY) as moved, LoopbackJev() as other:
        monkeypatch.setenv(setting, moved.url)
        judges = Judges()
        for spec in (
            JudgeSpec(model="jev-latest"),
            JudgeSpec(model="jev-latest", base_url=other.url),
            compatible(other, secret_name="BOX_KEY"),
        ):
            await (await judges.get(spec)).judge(STATE, QUESTIONS)
        await judges.close()
    assert len(moved.answered) == 1
    assert [request.headers.get("authorization") for request in other.answered] == [None, None]


def test_spaces_around_the_sign_do_not_tie_a_key_to_the_next_ones_host(monkeypatch):
    monkeypatch.setenv("TRACEJUDGE_SECRET_HOSTS", "BOX_KEY=one; OTHER_KEY = two")
    assert (operator_hosts("BOX_KEY"), operator_hosts("OTHER_KEY")) == (("one",), ("two",))


async def test_the_advice_on_tying_a_key_works_for_plain_http_to_a_public_host(monkeypatch):
    class Refusing:
        async def post(self, *_, **__):
            return Reply(401, {}, b"")

    spec = JudgeSpec(base_url="http://box.example:8000", secret_name="BOX_KEY")
    endpoint = resolve(spec, JudgeSettings())
    with pytest.raises(Denied) as denial:
        await Connection(endpoint, Refusing(), environment_secrets).post({})
    monkeypatch.setenv(*re.search(r"(TRACEJUDGE_SECRET_HOSTS)=(\S+)", str(denial.value)).groups())
    assert await environment_secrets("BOX_KEY", endpoint.url) == "box-key"
