"""Errors whose message is written for the user. Each interface shows it as it is."""


class UserError(Exception):
    """Something that the caller can put right."""


class Invalid(UserError, ValueError):
    """Input that makes no sense. Being a ValueError, it can be raised in a Pydantic validator."""


class TooLarge(UserError):
    """Input past a stated limit."""


class NotFound(UserError):
    """Nothing has that id or name."""


class Conflict(UserError):
    """The name or id is taken."""


class Overloaded(UserError):
    """The request was not carried out, and may succeed if it is sent again shortly."""


class TooOften(UserError):
    """The caller has to wait before trying again."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


def http_status(error: Exception) -> int:
    statuses = {NotFound: 404, Conflict: 409, TooLarge: 413, TooOften: 429, Overloaded: 503}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 422)
