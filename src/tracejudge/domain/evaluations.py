"""An evaluation: one evaluator version applied to one run or thread, and the feedback it leaves."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import Literal, NamedTuple, TypeAlias

from tracejudge.domain.answers import Answer
from tracejudge.domain.clock import Micros
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.questions import Question
from tracejudge.domain.rules import Rule

Status: TypeAlias = Literal["queued", "done", "partial", "skipped", "failed"]
"""`partial`: some questions were answered, and the others have a reason. Or all were, but a
second judge could not look at the doubtful ones."""
UNANSWERED = ("skipped", "failed")
CAUSES = (
    "crash", "internal", "missing_value", "refused", "second_judge", "spend_limit", "unanswered",
    "unavailable", "unfit_state",
)  # fmt: skip
"""Why an evaluation can end without all of its answers."""


class Evaluation(NamedTuple):
    """Both the queue entry and the log entry."""

    pk: int
    rule_pk: int
    version_pk: int
    project_pk: int
    subject: str
    """A run id or a thread id."""
    revision: int
    """0 for a run. A thread has a new one each time that a turn finishes."""
    trace_id: str
    status: Status
    cause: str | None
    """A word to group by, for why it is waiting or was not answered in full."""
    reason: str | None
    fresh: bool
    backfill_pk: int | None
    queued_at: Micros
    failing_since: Micros | None
    finished_at: Micros | None
    duration: Micros | None
    input_tokens: int | None
    cost_usd: float | None
    state: str | None
    due_at: Micros | None
    priority: int
    attempts: int
    crashes: int
    token: str | None

    @property
    def is_thread(self) -> bool:
        return self.revision != 0


def answer_fields(answer: Answer) -> tuple[float | None, str | None, JsonObject]:
    """An answer's feedback score, its feedback value, and what goes in the source's metadata."""
    wire = answer.to_wire()
    metadata: JsonObject = {"typesafe": wire, "model": answer.model, "answered_by": answer.by}
    if answer.notes:
        metadata["notes"] = answer.notes
    if answer.original:
        metadata["original"] = answer_fields(answer.original)[2]
    if answer.learning:
        metadata["learning"] = answer.learning
    return wire.get("noul", wire.get("score")), wire.get("choice"), metadata


def answer_in(question: Question, metadata: JsonObject) -> Answer:
    """Reads the metadata that `answer_fields` made, with the question that was asked then."""
    original = metadata.get("original")
    return replace(
        Answer.from_wire(question, metadata["typesafe"], metadata["model"]),
        notes=metadata.get("notes", {}),
        by=metadata.get("answered_by", "judge"),
        original=answer_in(question, original) if original else None,
        learning=metadata.get("learning", {}),
    )


def original_of(metadata: JsonObject) -> JsonObject | None:
    """The metadata of the judge's own answer. None if the student answered without asking it."""
    return metadata.get("original") if metadata.get("answered_by", "judge") != "judge" else metadata


def to_feedback(
    rule: Rule, evaluation: Evaluation, run_id: str, answers: Mapping[str, Answer], now: Micros
) -> list[Feedback]:
    """Each id follows from what was judged, so an answer cannot be recorded twice."""
    evaluator = rule.evaluator
    judged = (
        f"{rule.id}/{evaluator.id}/{evaluator.version}/{evaluation.project_pk}/"
        f"{evaluation.revision}/{evaluation.subject}"
    )
    # One evaluation's ids begin alike, so storing them touches one page of their index.
    start = _digest(judged, 4)
    origin = {
        "rule_id": rule.id,
        "evaluator_id": evaluator.id,
        "evaluator_version": evaluator.version,
    }
    entries = []
    for key, answer in answers.items():
        score, value, metadata = answer_fields(answer)
        rest = _digest(f"{judged}\0{key}", 11)
        entry = Feedback(
            id=f"{start}-{rest[:4]}-8{rest[4:7]}-8{rest[7:10]}-{rest[10:]}",  # a UUID of version 8
            key=key,
            kind="judge",
            score=score,
            value=value,
            source={"type": "auto_eval", "metadata": metadata | origin},
            run_id=run_id,
            trace_id=evaluation.trace_id,
            thread_id=evaluation.subject if evaluation.is_thread else None,
            created_at=now,
            modified_at=now,
        )
        entries.append(entry)
    return entries


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(), digest_size=size).hexdigest()
