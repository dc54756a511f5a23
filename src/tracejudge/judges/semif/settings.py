"""What can be set about `semif`, as `TRACEJUDGE_SEMIF_*` variables."""

from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class SemifSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRACEJUDGE_SEMIF_", env_ignore_empty=True, frozen=True
    )

    model: str = "Qwen/Qwen3.5-4B"
    """A causal chat model: its name on the Hugging Face Hub, or a folder."""
    device: str | None = None
    """Such as `cuda:1`, `mps` or `cpu`. By default, the accelerator if there is one."""
    dtype: Literal["bfloat16", "float16", "float32"] | None = None
    """By default bfloat16, or float32 on a CPU that has no instructions for that."""
    context_tokens: int = Field(default=8_192, ge=512)
    """A longer state is read in windows. The model's own limit applies too."""
