"""Choosing a judge. Nothing here is asked a question, so no connection is made."""

import subprocess
import sys

import pytest

from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges.registry import Judges
from tracejudge.judges.remote import endpoints
from tracejudge.judges.remote.presets import PRESETS
from tracejudge.judges.semif.settings import SemifSettings
from tracejudge.judges.settings import JudgeSettings

SETTINGS = JudgeSettings(jev_base_url="https://api.typesafe.ai")
BOX = "http://box.example:8000"


@pytest.fixture
def saved():
    return {"box": JudgeSpec(provider="typesafe_compatible", base_url=BOX, headers={"A": "1"})}


@pytest.fixture
def judges(saved):
    async def read_saved():
        return saved

    async def never(name, url):
        raise AssertionError("choosing a judge reads no secret")

    return Judges(never, read_saved, SETTINGS)


@pytest.mark.parametrize(
    ("fields", "name", "host"),
    [
        ({}, "local", None),
        ({"provider": "typesafe"}, "local", None),
        ({"provider": "typesafe", "model": "semif"}, "semif", None),
        ({"provider": "typesafe", "model": "box"}, "box", "box.example:8000"),
        ({"model": "jev-1.13.0"}, "jev-1.13.0", "api.typesafe.ai"),
        ({"model": "semif-qwen3.5-4b"}, "semif-qwen3.5-4b", "gateway.smith.langchain.com"),
        ({"model": "typesafe/jev-1.13.0"}, "typesafe/jev-1.13.0", "gateway.smith.langchain.com"),
        ({"provider": "openai_decisions"}, "gpt-6-luna", "api.openai.com"),
        ({"base_url": BOX}, "jev-latest", "box.example:8000"),
        ({"base_url": BOX, "model": "local"}, "local", "box.example:8000"),
    ],
)
async def test_a_spec_names_one_judge(judges, fields, name, host):
    judge = await judges.get(JudgeSpec(**fields))
    assert (judge.info.name, judge.info.host) == (name, host)
    assert await judges.get(JudgeSpec(**fields)) is judge


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": "Qwen/Qwen3.5-4B"}, "no judge named 'Qwen/Qwen3.5-4B'.*local, semif.*box"),
        ({"provider": "typesafe_compatible"}, "needs a base_url"),
        ({"provider": "openai_logprobs", "base_url": BOX}, "needs a model"),
        ({"base_url": "box.example"}, "must look like"),
        ({"base_url": BOX, "headers": {"Host": "elsewhere"}}, "'Host' cannot be set"),
        ({"base_url": BOX, "headers": {"A": "1\r\nB: 2"}}, "one line"),
    ],
)
async def test_a_senseless_spec_is_refused_with_the_reason(judges, fields, words):
    with pytest.raises(Invalid, match=words):
        await judges.get(JudgeSpec(**fields))


async def test_editing_a_saved_endpoint_takes_effect_at_once(judges, saved):
    before = await judges.get(JudgeSpec(model="box"))
    saved["box"] = JudgeSpec(base_url="http://other.example")
    after = await judges.get(JudgeSpec(model="box"))
    assert (before.info.host, after.info.host) == ("box.example:8000", "other.example")


async def test_each_hosted_judge_carries_its_notice(judges, saved):
    saved |= {"router": PRESETS["openrouter"], "proxy": JudgeSpec(model="jev-latest", base_url=BOX)}
    saved["pinned"] = JudgeSpec(provider="typesafe_compatible", model="jev-1.13.0", base_url=BOX)
    notices = {info.name: " ".join(info.notices) for info in await judges.catalogue()}
    for name in ("jev-latest", "router", "proxy", "pinned"):
        assert "no zero data retention" in notices[name]
    assert "only for US organisations" in notices["semif-qwen3.5-4b"]
    assert notices["local"] == notices["box"] == ""


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_can_be_saved(judges, preset):
    assert judges.check_endpoint(preset, PRESETS[preset]).name == preset


def test_a_saved_endpoint_declares_its_limits(judges):
    limits = judges.check_endpoint("mine", PRESETS["ollama"]).limits
    assert (limits.questions, limits.options, limits.levels) == (64, 26, 10)


@pytest.mark.parametrize("name", ["local", "semif", "jev-mine", "gpt-6-luna", "a b", ""])
def test_an_endpoint_cannot_take_a_built_in_or_unusable_name(judges, name):
    with pytest.raises(Invalid, match="name"):
        judges.check_endpoint(name, PRESETS["ollama"])


@pytest.mark.parametrize(
    ("base_url", "url"),
    [
        (BOX, f"{BOX}/v1/systemone"),
        (f"{BOX}/", f"{BOX}/v1/systemone"),
        (f"{BOX}/v1/", f"{BOX}/v1/systemone"),
        (f"{BOX}/v1/systemone", f"{BOX}/v1/systemone"),
        (f"{BOX}/v", f"{BOX}/v/v1/systemone"),
        (f"{BOX}/api?version=2", f"{BOX}/api/v1/systemone?version=2"),
    ],
)
def test_a_base_url_may_already_hold_part_of_the_path(base_url, url):
    assert endpoints.resolve(JudgeSpec(base_url=base_url), SETTINGS).url == url


def test_the_registry_imports_nothing_heavy():
    heavy = "{'aiohttp', 'torch', 'transformers', 'ctranslate2', 'numpy', 'huggingface_hub'}"
    script = f"import sys, tracejudge.judges.registry; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_semif_is_not_ready_until_every_shard_is_here(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--org--big"
    (snapshot := repository / "snapshots" / "abc").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    (snapshot / "model.safetensors.index.json").write_text('{"weight_map": {"a": "1", "b": "2"}}')
    judges = Judges(semif=SemifSettings(model="org/big"))
    for shard, ready in (("1", False), ("2", True)):
        (snapshot / shard).touch()
        assert await judges.is_ready(JudgeSpec(model="semif")) is ready
