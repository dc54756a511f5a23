"""The server's settings, from `TRACEJUDGE_*` variables. Judges read their own."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from tracejudge.monitoring import logs


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRACEJUDGE_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8484, ge=0, le=65535)
    data_dir: Path = Field(default_factory=lambda: user_data_path("tracejudge"))
    database_url: SecretStr | None = None
    """PostgreSQL, in place of the SQLite file in `data_dir`."""
    api_key: SecretStr | None = None
    """An admin key for the server to accept, and the key that client commands send."""
    url: str = "http://127.0.0.1:8484"
    """Where client commands find the server."""
    public_url: str | None = None
    """Where people reach the server, for the links in webhooks and alerts."""
    encryption_key: SecretStr | None = None
    """Encrypts stored secrets, in place of the key file in `data_dir`."""
    settle_seconds: float = Field(default=5.0, ge=0)
    """A trace has settled when no run has come for this long."""
    lease_seconds: float = Field(default=30.0, ge=0.5, le=3600)
    """How long the work of a process that has died waits before another takes it."""
    database_connections: int = Field(default=10, ge=3)
    """The most that this process opens to PostgreSQL. A worker's default is 5."""
    judging: bool = True
    """Whether `serve` judges queued runs and fits models, or leaves that to workers."""
    worker_port: int | None = Field(default=None, ge=0, le=65535)
    """Where a worker answers health checks and serves metrics. With none, it does not listen."""
    metrics_key: SecretStr | None = None
    """Opens /metrics and nothing else, also while the database is away."""
    log_format: logs.Format | None = None
    """By default, text on a terminal and JSON anywhere else."""
    log_level: logs.Level = "info"

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @property
    def database_file(self) -> Path:
        return self.data_dir / "tracejudge.db"

    @property
    def key_file(self) -> Path:
        return self.data_dir / "encryption.key"

    @property
    def key_source(self) -> str:
        return "TRACEJUDGE_ENCRYPTION_KEY" if self.encryption_key else str(self.key_file)
