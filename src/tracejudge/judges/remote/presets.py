"""Starting points for saved endpoints. Any field can be overridden."""

from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges import keys

PRESETS: dict[str, JudgeSpec] = {
    "openrouter": JudgeSpec(
        provider="typesafe_compatible",
        base_url="https://openrouter.ai/api",
        model="~typesafe/jev-latest",
        secret_name=keys.OPENROUTER_KEY,
    ),
    # These three speak System One themselves: the first two only with a decision model loaded.
    "ollama": JudgeSpec(
        provider="typesafe_compatible",
        base_url="http://127.0.0.1:11434",
        model="nimble",
        max_questions=64,
        max_options=26,
    ),
    "llama.cpp": JudgeSpec(
        provider="typesafe_compatible", base_url="http://127.0.0.1:8080", max_options=52
    ),
    "vllm": JudgeSpec(
        provider="typesafe_compatible",
        base_url="http://127.0.0.1:8000",
        model="Qwen/Qwen3.5-4B",
        max_questions=64,
        max_options=26,
    ),
    # The same servers with an ordinary chat model, read by SemIf's method.
    "ollama-semif": JudgeSpec(
        provider="openai_logprobs", base_url="http://127.0.0.1:11434", model="qwen3.5:4b"
    ),
    "llama.cpp-semif": JudgeSpec(
        provider="openai_logprobs", base_url="http://127.0.0.1:8080", model="default"
    ),
    "vllm-semif": JudgeSpec(
        provider="openai_logprobs", base_url="http://127.0.0.1:8000", model="Qwen/Qwen3.5-4B"
    ),
}
