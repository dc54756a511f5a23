"""What every judge is, and the ways in which asking one can go wrong."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from tracejudge.domain.answers import Verdict
from tracejudge.domain.errors import UserError
from tracejudge.domain.judges import Limits
from tracejudge.domain.questions import Content, Questions


@dataclass(frozen=True, slots=True)
class JudgeInfo:
    name: str
    limits: Limits
    capacity: int
    """How many states are worth having in flight at once."""
    host: str | None = None
    """Where states are sent; None when they stay on this machine."""
    usd_per_million_tokens: float = 0.0
    notices: tuple[str, ...] = ()
    """What a user must be told when choosing this judge."""
    bills_per_state: bool = False
    """One call answers every question, so leaving some out saves next to nothing."""
    identity: str = ""
    """Of an endpoint: the same in every process that calls it with the same account and limit."""


class Judge(Protocol):
    @property
    def info(self) -> JudgeInfo: ...

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        """Answer every question, or raise a JudgeError. `fresh` bypasses remembered answers."""

    async def close(self) -> None: ...


SecretLookup: TypeAlias = Callable[[str, str], Awaitable[str | None]]
"""(secret name, URL) to the secret's value; None if it is not set or not tied to that host."""


class JudgeError(UserError):
    """No question about this state was answered. The subclass says what to do next."""


class NotReady(JudgeError):
    """The judge lacks its key or its model. Work waits, for as long as that takes."""


class RateLimited(JudgeError):
    """The judge asks us to slow down. This does not count as an attempt."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(JudgeError):
    """A passing fault: a time-out, a lost connection, a 5xx or a garbled reply."""


class Crashed(JudgeError):
    """The model's process died with this state in it, which may or may not be the cause."""


class Denied(JudgeError):
    """The judge refuses the key or the account, and will until someone mends that."""


class Refused(JudgeError):
    """The judge rejects this request, and would again."""


class Skipped(JudgeError):
    """The state is not one to judge: it is empty, or past the ceiling on length."""
