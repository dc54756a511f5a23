"""What can be set about the bundled judge, as `TRACEJUDGE_LOCAL_*` variables."""

import os
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

_MOST_DEFAULT_THREADS = 8


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_THREADS)


class LocalSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRACEJUDGE_LOCAL_", env_ignore_empty=True, frozen=True
    )

    model: str = "google/flan-t5-large"
    """An instruction-tuned T5: its name on the Hugging Face Hub, or a folder."""
    english_model: str = "sentence-transformers/all-MiniLM-L12-v2"
    """A BERT sentence encoder that shortlists many options. Fetched when first needed."""
    multilingual_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The same, for text that the T5 cannot read."""
    large_model: str = "sentence-transformers/all-mpnet-base-v2"
    """A slower English encoder, added when a correction must tell many options apart."""
    device: Literal["cpu", "cuda"] = "cpu"
    threads: PositiveInt = Field(default_factory=_default_threads)
    max_state_tokens: PositiveInt = 32_000
    """A longer state is skipped."""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("tracejudge"))
    """Where converted models are kept."""

    @property
    def replicas(self) -> int:
        """Replicas share their weights. One thread each beats threads that wait for each other."""
        return self.threads if self.device == "cpu" else 1
