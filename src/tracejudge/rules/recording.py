"""Committing results, together with what follows from them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from tracejudge.rules.learning import escalation_records, student_records
from tracejudge.store.judging import results
from tracejudge.store.judging.results import Result


def record(connection: Connection, batch: Sequence[Result]) -> list[Result]:
    """Returns those that were kept."""
    kept = results.record(connection, batch)
    escalation_records.keep_first_verdicts(connection, kept)
    escalation_records.send_to_review(connection, kept)
    student_records.count_and_audit(connection, kept)
    return kept
