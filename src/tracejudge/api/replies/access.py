"""Health, keys, secrets and saved endpoints."""

from typing import Literal

from pydantic import Field

from tracejudge.access.keys import Role
from tracejudge.api.replies import Shape, Time
from tracejudge.domain.judges import JudgeSpec


class Health(Shape):
    status: str = Field(description="`ok`, or what is wrong.")


class _KeyFields(Shape):
    id: str
    name: str
    role: Role


class ApiKey(_KeyFields):
    hint: str = Field(description="Its last few characters.")
    created_at: Time


class CreatedKey(_KeyFields):
    key: str


class TiedHost(Shape):
    host_pattern: str
    source: Literal["DEFAULT", "CUSTOM"]


class SecretName(Shape):
    key: str


class Secret(SecretName):
    configs: list[TiedHost]


class Endpoint(Shape, JudgeSpec):
    name: str
    header_names: list[str]
    notices: list[str] = []
