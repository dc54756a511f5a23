"""A connection: a project on LangSmith that one of ours follows, and may write its answers to."""

import uuid
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.sweeps import Sweep

HOSTED_URL = "https://api.smith.langchain.com"
THEIR_PREFIX = "langsmith."
"""Keeps the far side's judges and reviewers apart from our questions, present and future."""
SIGNATURE = {"written_by": "tracejudge"}
"""In the `extra` of feedback that we write. Unlike its id's mark, it outlasts the project here."""

Direction: TypeAlias = Literal["read_error", "feedback_error", "write_error"]
"""Reading runs, reading feedback and writing fail apart, so each has its own last error."""


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    paused: bool = False
    write_back: bool = False
    prefix: str = Field(default="", max_length=40, pattern=r"^[\w.:/-]*$")
    """Goes before each question's key on the far side."""
    extend_retention: bool = False
    """Let our feedback move a trace to LangSmith's extended tier, which costs more."""


@dataclass(frozen=True, slots=True)
class Link:
    """`Connection` is the database's word."""

    pk: int
    id: str
    project_pk: int
    project_id: str
    project_name: str
    url: str
    workspace_id: str | None
    sealed_key: str
    far_project_id: str
    far_project_name: str
    since: Micros
    """Traces that began earlier are not followed."""
    options: Options
    run_sweep: Sweep
    feedback_sweep: Sweep
    refused_keys: dict[str, str]
    """By question: who else writes the key that it would have on the far side."""
    runs_read: int
    answers_written: int
    read_error: str | None
    feedback_error: str | None
    write_error: str | None
    updated_at: Micros
    """When a user last changed it."""

    @property
    def lag(self) -> Micros:
        """How far the reading of new runs is behind the present."""
        return max(0, clock.now() - self.run_sweep.front)

    def far_key(self, question: str) -> str:
        return self.options.prefix + question

    def far_id(self, content: str) -> str:
        """The id of feedback that we write. Its end is a check on its start, which marks it."""
        start = str(uuid.UUID(bytes=_hash(f"{self.far_project_id}/{content}", 16), version=4))[:24]
        return start + self._check(start)

    def is_ours(self, feedback_id: str) -> bool:
        return feedback_id[24:] == self._check(feedback_id[:24])

    def _check(self, start: str) -> str:
        return _hash(self.project_id + start, 6).hex()


def digest(text: str) -> int:
    """Stands for an id or a content in a table that outlives the trace."""
    return int.from_bytes(_hash(text, 8), signed=True)


def _hash(text: str, size: int) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=size).digest()
