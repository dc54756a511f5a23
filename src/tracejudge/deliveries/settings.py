"""The mail server, from `TRACEJUDGE_SMTP_*` variables."""

from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class SmtpSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRACEJUDGE_SMTP_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    """By default the usual one for `security`: 587, 465 or 25."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None
    password: SecretStr | None = None
    sender: str | None = None
    """The From address."""
