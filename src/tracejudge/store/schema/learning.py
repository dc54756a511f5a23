"""What evaluators have learnt, and how their students and escalations stand.

No table here holds a trace's text or ids.
"""

import sqlalchemy as sa

from tracejudge.store.schema.columns import Int, Text, metadata, numbered_table, owned_by, required


def _owner(**options: bool) -> sa.Column[int]:
    return required("evaluator_pk", Int, owned_by("evaluators.pk"), **options)


fits = numbered_table(
    "fits",
    required("id", Text, unique=True),
    _owner(),
    # The question that it corrects. Empty for a student, which covers them all.
    required("key", Text),
    required("findings", Text),
    # Why the fit failed. It then has no findings to speak of, and replaces no earlier fit.
    sa.Column("problem", Text),
    # A version has used it, so it stays for a rollback.
    required("is_kept", sa.Boolean),
    required("created_at", Int),
    required("duration", Int),
    sa.Column("held_out", Text),
    sa.Column("arrays", sa.LargeBinary),
    sa.Index("fits_by_evaluator", "evaluator_pk", "key"),
)

# A `Tally` of all that each student has done.
students = sa.Table(
    "students",
    metadata,
    _owner(primary_key=True),
    required("since", Int),
    # The next fit is due when `judge_calls` reaches this.
    required("refit_at", Int),
    required("judge_calls", Int),
    required("cost_usd", sa.Double),
    required("calls_saved", Int),
    required("answers", Int),
    required("student_answers", Int),
    required("audit_calls", Int),
    required("audit_cost_usd", sa.Double),
)

audits = sa.Table(
    "audits",
    metadata,
    _owner(primary_key=True),
    sa.Column("key", Text, primary_key=True),
    # The question as it was asked. The row starts again when that changes.
    required("basis", Text),
    required("test", Text),
    sa.Column("stepped_back_at", Int),
)

# The first judge's verdict, while some of its answers wait for the second.
escalations = sa.Table(
    "escalations",
    metadata,
    required("evaluation_pk", Int, owned_by("evaluations.pk"), primary_key=True),
    required("verdict", Text),
)
