"""Where the examples send things. Each SDK would otherwise default to its hosted service."""

import os
import sys

TRACEJUDGE_URL = os.environ.get("TRACEJUDGE_URL") or "http://127.0.0.1:8484"
TRACEJUDGE_KEY = os.environ.get("TRACEJUDGE_API_KEY") or sys.exit("Set TRACEJUDGE_API_KEY.")
PROJECT = os.environ.get("EXAMPLE_PROJECT") or "examples"

# Any server that speaks OpenAI's chat API. The default is Ollama on this machine.
MODEL_URL = os.environ.get("MODEL_URL") or "http://127.0.0.1:11434/v1"
MODEL_KEY = os.environ.get("MODEL_KEY") or "none"
MODEL = os.environ.get("MODEL") or "qwen3.5:4b"


def trace_with_langsmith() -> None:
    """A real application would get these from its environment, and need no code for it."""
    os.environ.update(
        LANGSMITH_TRACING="true",
        LANGSMITH_ENDPOINT=TRACEJUDGE_URL,
        LANGSMITH_API_KEY=TRACEJUDGE_KEY,
        LANGSMITH_PROJECT=PROJECT,
    )
