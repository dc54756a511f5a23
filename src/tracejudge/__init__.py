"""Self-hosted online evaluation of LLM applications with decision models.

import tracejudge

question = {"type": "noul", "instructions": "Is the user upset?"}
print(tracejudge.judge("My parcel is a week late!", question))
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracejudge.domain.errors import UserError
    from tracejudge.domain.judges import JudgeSpec
    from tracejudge.scripting import close, judge, judge_rows, learn, report_cards

__all__ = ["JudgeSpec", "UserError", "close", "judge", "judge_rows", "learn", "report_cards"]


def __getattr__(name: str) -> object:
    """Import on first use: every command and child process imports this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("tracejudge.scripting"), name)
