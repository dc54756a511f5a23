"""Starting points for saved endpoints. Any field can be overridden."""

from typing import Any

from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges import keys

# Ollama and llama.cpp work on a few prompts at a time: more would only time out in their queues.
_OLLAMA = JudgeSpec(base_url="http://127.0.0.1:11434", max_in_flight=4)
_LLAMA_CPP = JudgeSpec(base_url="http://127.0.0.1:8080", max_in_flight=4)
_VLLM = JudgeSpec(base_url="http://127.0.0.1:8000", model="Qwen/Qwen3.5-4B")

_SYSTEM_ONE = {"provider": "typesafe_compatible"}
_SEMIF = {"provider": "openai_logprobs"}
_LETTERED = {"max_questions": 64, "max_options": 26}

PRESETS: dict[str, JudgeSpec] = {
    "openrouter": JudgeSpec(
        provider="typesafe_compatible",
        base_url="https://openrouter.ai/api",
        model="~typesafe/jev-latest",
        secret_name=keys.OPENROUTER_KEY,
    ),
    # Each server's own System One route. The first two need a decision model for it.
    "ollama": _OLLAMA.model_copy(update={**_SYSTEM_ONE, **_LETTERED, "model": "nimble"}),
    "llama.cpp": _LLAMA_CPP.model_copy(update=_SYSTEM_ONE),
    "vllm": _VLLM.model_copy(update={**_SYSTEM_ONE, **_LETTERED}),
    # The same servers with an ordinary chat model, read by SemIf's method.
    "ollama-semif": _OLLAMA.model_copy(update={**_SEMIF, "model": "qwen3.5:4b"}),
    "llama.cpp-semif": _LLAMA_CPP.model_copy(update={**_SEMIF, "model": "default"}),
    "vllm-semif": _VLLM.model_copy(update=_SEMIF),
}


def spec_from(preset: str | None, **given: Any) -> JudgeSpec:
    """The preset, if there is one, fills in whatever is not given."""
    if preset and preset not in PRESETS:
        raise Invalid(f"A preset is one of {', '.join(PRESETS)}.")
    return JudgeSpec(**(dict(PRESETS[preset]) if preset else {}) | given)
