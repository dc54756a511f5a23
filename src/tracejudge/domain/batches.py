"""What one ingest request brings."""

from dataclasses import dataclass, field

from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import Attachment, RunWrite


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that could not be stored. The rest of its batch is."""

    record: str
    """What the sender called it: a part's name, a run or span id, or a position."""
    reason: str


@dataclass(slots=True)
class Batch:
    runs: list[RunWrite] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    feedback: list[Feedback] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
