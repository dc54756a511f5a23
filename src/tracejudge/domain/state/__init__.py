"""The state: the text about a run or a thread that a judge reads."""

from tracejudge.domain.state.browsing import paths_in
from tracejudge.domain.state.paths import MissingValue
from tracejudge.domain.state.subject import Subject
from tracejudge.domain.state.template import StateTemplate

__all__ = ["MissingValue", "StateTemplate", "Subject", "paths_in"]
