"""The operator's settings for judges, from `TRACEJUDGE_*` variables."""

from pydantic import AliasChoices, Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from tracejudge.outbound.guard import check_url


class JudgeSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRACEJUDGE_", env_ignore_empty=True, populate_by_name=True, frozen=True
    )

    jev_base_url: str = Field(
        default="https://api.typesafe.ai",
        validation_alias=AliasChoices("TRACEJUDGE_JEV_BASE_URL", "TYPESAFE_BASE_URL"),
    )
    gateway_base_url: str = "https://gateway.smith.langchain.com"
    """The LangSmith gateway, which hosts SemIf."""

    remote_capacity: int = Field(default=64, ge=1)
    """How many calls one endpoint may have in flight."""
    remote_timeout_seconds: float = Field(default=60, gt=0)

    answer_cache_size: int = Field(default=20_000, ge=0)
    """How many answers are remembered, over all judges."""

    served_default: str = "local"
    """The judge that `jev-latest` means on /v1/systemone. `jev-latest` maps it to Jev itself."""

    @field_validator("jev_base_url", "gateway_base_url")
    @classmethod
    def _callable(cls, url: str) -> str:
        check_url(url)
        return url
