"""Triggers that mark a block of the charts' counts as stale when one of its rows changes."""

from alembic import op

revision = "0002"
down_revision = "0001"

MARK = """
    INSERT INTO chart_marks (project_pk, source, block, split_pk, stamp)
    SELECT {row}.project_pk, '{table}', {row}.pk / 8192, 0, {stamp} {rest}
    ON CONFLICT (project_pk, source, block, split_pk, stamp) DO {if_marked};
"""
# On SQLite a block has one mark, which each write gives a new key. On PostgreSQL each transaction
# has a mark of its own, so that none waits for another.
SPELLINGS = {
    "sqlite": {"stamp": "0", "if_marked": "UPDATE SET pk = excluded.pk"},
    "postgresql": {"stamp": "txid_current()", "if_marked": "NOTHING"},
}

# A superseded answer counts for its version until that version has a later one.
LAST_WORD = """
    FROM feedback f WHERE f.superseded AND f.pk = (
        SELECT pk FROM feedback WHERE {subject} AND revision {revision}
        AND key = {answer}.key AND version_pk = {answer}.version_pk AND pk <> {answer}.pk
        ORDER BY revision DESC, pk DESC LIMIT 1
    )
"""


def upgrade() -> None:
    # Ingest changes a run by deleting it and inserting it again.
    for name, event, row in (("added", "INSERT", "NEW"), ("removed", "DELETE", "OLD")):
        on_runs, on_feedback = f"{event} ON runs", f"{event} ON feedback"
        _trigger(f"root_{name}", on_runs, _mark("runs", row), when=f"{row}.is_root")
        # Feedback is split by the metadata of its run.
        is_split = f"EXISTS (SELECT 1 FROM chart_splits WHERE project_pk = {row}.project_pk)"
        on_run = f"FROM feedback f WHERE f.run_id = {row}.id AND f.subject_start IS NOT NULL"
        _trigger(f"run_{name}", on_runs, _mark("feedback", "f", on_run), when=is_split)
        _trigger(f"feedback_{name}", on_feedback, _mark_feedback(row))
        for about, revision, subject in (
            ("run", "= 0", f"run_id = {row}.run_id"),
            ("thread", "> 0", f"project_pk = {row}.project_pk AND thread_id = {row}.thread_id"),
        ):
            last_word = LAST_WORD.format(subject=subject, revision=revision, answer=row)
            body, when = _mark("feedback", "f", last_word), f"{row}.revision {revision}"
            _trigger(f"{about}_answer_{name}", on_feedback, body, when=when)

    counted = "is_root, posted, status, start_time, end_time"
    _trigger("run_changed", f"UPDATE OF {counted} ON runs", _mark("runs", "NEW"))
    both = _mark_feedback("OLD") + _mark_feedback("NEW")
    _trigger("feedback_changed", "UPDATE ON feedback", both)


def _mark_feedback(row: str) -> str:
    is_placed = f"{row}.project_pk IS NOT NULL AND {row}.subject_start IS NOT NULL"
    return _mark("feedback", row, f"WHERE {is_placed}")


def _mark(table: str, row: str, rest: str = "WHERE true") -> str:
    spelling = SPELLINGS[op.get_bind().dialect.name]
    return MARK.format(table=table, row=row, rest=rest, **spelling)


def _trigger(name: str, event: str, body: str, when: str = "true") -> None:
    head = f"CREATE TRIGGER chart_{name} AFTER {event} FOR EACH ROW"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{head} WHEN {when} BEGIN {body} END")
        return
    op.execute(
        f"CREATE FUNCTION chart_{name}() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN IF {when} THEN {body} END IF; RETURN NULL; END $$"
    )
    op.execute(f"{head} EXECUTE FUNCTION chart_{name}()")
