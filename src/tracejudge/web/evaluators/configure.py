"""Configure Evaluator: the page, its test, and saving it."""

from urllib.parse import urlencode

from fastapi import Request, Response

from tracejudge.domain import clock
from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.errors import Conflict
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.projects import DEFAULT_IDLE_SECONDS, check_name
from tracejudge.judges.windows import DEFAULT_COMBINE
from tracejudge.rules import editing, preview
from tracejudge.store.judging import backfills, rules
from tracejudge.web.browsing import readings
from tracejudge.web.controls import as_input
from tracejudge.web.evaluators import judge_fields, question_fields
from tracejudge.web.evaluators.editor import TheEditor, TheFields
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import EDITORS, TheDatabase, new_router
from tracejudge.web.settings.endpoints import PROTOCOLS

router = new_router()

USUAL_BACKFILL = 7 * clock.DAY


@router.get("/projects/{project_id}/evaluators/new", dependencies=EDITORS)
@router.get("/datasets/{dataset_id}/evaluators/new", dependencies=EDITORS)
@router.get("/rules/{rule_id}/edit", dependencies=EDITORS)
async def configure(request: Request, database: TheDatabase, editor: TheEditor) -> Response:
    sharers, is_backfilling = [], False
    if rule := editor.rule:
        uses = await database.read(rules.search, evaluator_id=rule.evaluator.id)
        sharers = [other for other in uses if other.id != rule.id]
        past = await database.read(backfills.of_rules, [rule.pk])
        is_backfilling = any(each.status == "running" for each in past)
    project = editor.home.project
    return render(
        request,
        "evaluators/configure.html",
        editor=editor,
        home=editor.home,
        editor_query=urlencode(editor.origin),
        name=as_input(editor.name),
        shown=await editor.show(),
        catalogue=await editor.workspace.judges.catalogue(),
        spelt_out=judge_fields.SPELT_OUT,
        providers=list(PROTOCOLS.items()),
        usual_combine=DEFAULT_COMBINE,
        usual_idle_seconds=as_input((project and project.idle_seconds) or DEFAULT_IDLE_SECONDS),
        backfill_from=clock.now() - USUAL_BACKFILL,
        sharers=sharers,
        is_backfilling=is_backfilling,
    )


@router.post("/configure/save", dependencies=EDITORS)
async def save(request: Request, editor: TheEditor, form: TheFields) -> Response:
    name = editor.name if form["name"] == as_input(editor.name) else form.line("name")
    if not name:
        form.refuse("name", "Give it a name.")
    with form.checking("name"):
        check_name(name)
    trial = await editor.read(form)

    if not (rule := editor.rule):
        rule = await editing.create_rule(
            editor.workspace,
            name,
            trial.place,
            editor.attached.id if editor.attached else trial.definition,
            trial.policy,
            backfill_from=trial.backfill_from,
        )
        return redirect(request, f"/ui/rules/{rule.id}", "Created")

    if form["revision"] != editor.revision:
        raise Conflict(
            "This evaluator was changed after you opened the page, and saving would undo that. "
            "Open it in another tab, and make your changes there."
        )
    saved = await editing.update_rule(
        editor.workspace,
        rule,
        name=name,
        definition=trial.definition,
        policy=trial.policy,
        backfill_from=trial.backfill_from,
    )
    latest = saved.evaluator.version
    notice = "Saved" if latest == rule.evaluator.version else f"Saved as version {latest}"
    return redirect(request, f"/ui/rules/{rule.id}", notice)


@router.post("/configure/test", dependencies=EDITORS)
async def try_on_recent(request: Request, editor: TheEditor, form: TheFields) -> Response:
    trial = await editor.read(form)
    result = await preview.preview(editor.workspace, trial)
    return render(
        request,
        "evaluators/test.html",
        home=editor.home,
        trial=trial,
        judge=(await editor.workspace.judges.get(trial.definition.judge)).info,
        result=result,
        samples=[(each, _answers(each.verdict or Verdict({}))) for each in result.samples],
    )


@router.post("/configure/questions", dependencies=EDITORS)
async def respell_questions(request: Request, editor: TheEditor, form: TheFields) -> Response:
    """The questions as rows or as JSON, whichever `questions_as` has just been set to."""
    shown: JsonObject = {"rows": []}
    if form["questions_as"] == "json":
        shown["json"] = question_fields.rows_as_json(form, editor.definition.questions)
    else:
        with form.checking(question_fields.JSON_FIELD):
            questions = question_fields.from_json(form[question_fields.JSON_FIELD])
            shown = question_fields.show_as_rows(questions)
    form.raise_mistakes()
    return render(
        request, "evaluators/questions.html", questions=shown, usual_combine=DEFAULT_COMBINE
    )


def _answers(verdict: Verdict) -> dict[str, readings.Reading | str]:
    return {
        key: readings.of_answer(result.to_wire()) if isinstance(result, Answer) else result.reason
        for key, result in verdict.results.items()
    }
