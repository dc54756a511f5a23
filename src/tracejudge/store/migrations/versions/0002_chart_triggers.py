"""Triggers that mark a block of the charts' counts as stale when one of its rows changes."""

from alembic import op

revision = "0002"
down_revision = "0001"

MARK = """
    INSERT {replacing} INTO chart_marks (project_pk, source, block, split_pk, stamp)
    SELECT {row}.project_pk, '{table}', {row}.pk / 8192, 0, {stamp} {rest} {ignoring};
"""
# SQLite replaces a block's mark, which gives it a new key. On PostgreSQL each transaction has a
# mark of its own, so that none waits for another.
SPELLINGS = {
    "sqlite": {"replacing": "OR REPLACE", "stamp": "0", "ignoring": ""},
    "postgresql": {
        "replacing": "",
        "stamp": "txid_current()",
        "ignoring": "ON CONFLICT DO NOTHING",
    },
}


def upgrade() -> None:
    _temporary()
    placed = "{row}.project_pk IS NOT NULL AND {row}.subject_start IS NOT NULL"
    added, removed = (_mark("feedback", row, "WHERE " + placed) for row in ("NEW", "OLD"))
    _trigger("feedback_added", "INSERT ON feedback", "true", added)
    _trigger("feedback_changed", "UPDATE ON feedback", "true", removed + added)
    _trigger("feedback_removed", "DELETE ON feedback", "true", removed)
    # An answer that goes may leave an earlier one as the last word of its version.
    for name, revision, subject in (
        ("run", "= 0", "f.run_id = OLD.run_id"),
        ("thread", "> 0", "f.project_pk = OLD.project_pk AND f.thread_id = OLD.thread_id"),
    ):
        earlier = _mark("feedback", "f", f"FROM feedback f WHERE {subject} AND f.superseded")
        _trigger(
            f"{name}_answer_removed", "DELETE ON feedback", f"OLD.revision {revision}", earlier
        )

    # Ingest changes a run by deleting it and inserting it again.
    _trigger("root_added", "INSERT ON runs", "NEW.is_root", _mark("runs", "NEW"))
    _trigger("root_removed", "DELETE ON runs", "OLD.is_root", _mark("runs", "OLD"))
    counted = "is_root, posted, status, start_time, end_time"
    _trigger("run_changed", f"UPDATE OF {counted} ON runs", "true", _mark("runs", "NEW"))
    # Feedback is split by the metadata of its run.
    is_split = "EXISTS (SELECT 1 FROM chart_splits WHERE project_pk = OLD.project_pk)"
    on_run = f"FROM feedback f WHERE {is_split} AND f.run_id = OLD.id AND {placed}"
    _trigger("run_removed", "DELETE ON runs", "true", _mark("feedback", "f", on_run))


def _mark(table: str, row: str, rest: str = "") -> str:
    spelling = SPELLINGS[op.get_bind().dialect.name]
    return MARK.format(table=table, row=row, rest=rest.format(row=row), **spelling)


def _trigger(name: str, event: str, condition: str, body: str) -> None:
    head = f"CREATE TRIGGER chart_{name} AFTER {event} FOR EACH ROW WHEN ({condition})"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{head} BEGIN {body} END")
    else:
        op.execute(
            f"CREATE FUNCTION chart_{name}() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN {body} RETURN NULL; END $$"
        )
        op.execute(f"{head} EXECUTE FUNCTION chart_{name}()")


def _temporary() -> None:
    """For databases that were made before these tables."""
    from tracejudge.store import schema

    tables = [schema.chart_marks, schema.chart_counts, schema.chart_splits]
    schema.metadata.create_all(op.get_bind(), tables)
    for table in ("runs", "feedback"):
        op.execute(
            "INSERT INTO chart_marks (project_pk, source, block, split_pk, stamp) SELECT DISTINCT "
            f"project_pk, '{table}', pk / 8192, 0, 0 FROM {table} WHERE project_pk IS NOT NULL"
        )
