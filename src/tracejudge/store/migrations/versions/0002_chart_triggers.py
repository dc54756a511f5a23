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
ON_SQLITE = {"stamp": "0", "if_marked": "UPDATE SET pk = excluded.pk"}
ON_POSTGRES = {"stamp": "txid_current()", "if_marked": "NOTHING"}

# A superseded answer counts for its version until that version has a later one. These find the
# answers for which that may change when another comes or goes. `|| ''` rules out the key's index.
EARLIER_ON_RUN = """
    FROM feedback f WHERE run_id = {answer}.run_id
    AND version_pk = {answer}.version_pk AND superseded
"""
EARLIER_ON_THREAD = """
    FROM feedback f WHERE f.superseded AND f.pk = (
        SELECT pk FROM feedback WHERE project_pk = {answer}.project_pk
        AND thread_id = {answer}.thread_id AND version_pk = {answer}.version_pk
        AND key || '' = {answer}.key AND pk <> {answer}.pk
        ORDER BY revision DESC, pk DESC LIMIT 1
    )
"""

Step = tuple[str, str]
"""A condition, and what to do if it holds."""


def upgrade() -> None:
    # Ingest changes a run by deleting it and inserting it again.
    for verb, row in (("insert", "NEW"), ("delete", "OLD")):
        _trigger("runs", verb, [_own_block("runs", row, f"{row}.is_root"), _feedback_on_run(row)])
        _trigger("feedback", verb, [_own_feedback_block(row), *_earlier_answers(row)])
    counted = "is_root, posted, status, start_time, end_time"
    _trigger("runs", f"update OF {counted}", [_own_block("runs", "NEW", "true")])
    _trigger("feedback", "update", [_own_feedback_block("OLD"), _own_feedback_block("NEW")])


def _own_block(table: str, row: str, condition: str) -> Step:
    block = f"{row}.project_pk || '/' || {row}.pk / 8192"
    return _once(table, block, condition, _mark(table, row, "WHERE true"))


def _own_feedback_block(row: str) -> Step:
    return _own_block("feedback", row, _is_placed(row))


def _feedback_on_run(run: str) -> Step:
    """Feedback is split by the metadata of its run."""
    is_split = f"EXISTS (SELECT 1 FROM chart_splits WHERE project_pk = {run}.project_pk)"
    on_run = f"FROM feedback f WHERE f.run_id = {run}.id AND {_is_placed('f')}"
    return is_split, _mark("feedback", "f", on_run)


def _earlier_answers(answer: str) -> list[Step]:
    on_run, on_thread = (
        _mark("feedback", "f", found.format(answer=answer))
        for found in (EARLIER_ON_RUN, EARLIER_ON_THREAD)
    )
    evaluation = f"{answer}.run_id || {answer}.version_pk"
    return [
        _once("answers", evaluation, f"{answer}.revision = 0", on_run),
        (f"{answer}.revision > 0", on_thread),
    ]


def _once(name: str, subject: str, condition: str, action: str) -> Step:
    """On PostgreSQL queries are dear, so a transaction remembers what it has just marked."""
    if _is_sqlite():
        return condition, action
    memory = f"'tracejudge.marked_{name}'"
    is_new = f"current_setting({memory}, true) IS DISTINCT FROM {subject}"
    return f"{condition} AND {is_new}", f"{action} PERFORM set_config({memory}, {subject}, true);"


def _is_placed(row: str) -> str:
    return f"{row}.project_pk IS NOT NULL AND {row}.subject_start IS NOT NULL"


def _mark(table: str, row: str, rest: str) -> str:
    spelling = ON_SQLITE if _is_sqlite() else ON_POSTGRES
    return MARK.format(table=table, row=row, rest=rest, **spelling)


def _is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def _trigger(table: str, event: str, steps: list[Step]) -> None:
    name, head = f"chart_{table}_{event.split()[0]}", f"AFTER {event} ON {table} FOR EACH ROW"
    if _is_sqlite():
        for number, (condition, action) in enumerate(steps):
            op.execute(f"CREATE TRIGGER {name}_{number} {head} WHEN {condition} BEGIN {action} END")
        return
    # The function keeps its plans, and may make them while the tables are still empty.
    body = " ".join(f"IF {condition} THEN {action} END IF;" for condition, action in steps)
    op.execute(
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off "
        f"AS $$ BEGIN {body} RETURN NULL; END $$"
    )
    op.execute(f"CREATE TRIGGER {name} {head} EXECUTE FUNCTION {name}()")
