"""The parts of Configure Evaluator that follow the typing. None of them asks the judge.

A half-typed field is no error yet, so each shows its mistake as part of the fragment.
"""

import math
from contextlib import suppress
from dataclasses import replace

from fastapi import Request, Response

from tracejudge.domain.rules import Policy
from tracejudge.rules import editing, glances, preview
from tracejudge.store.database import Database
from tracejudge.store.learning import labelled
from tracejudge.web.errors import FieldErrors
from tracejudge.web.evaluators import policy_fields
from tracejudge.web.evaluators.editor import Home, TheEditor, TheFields
from tracejudge.web.evaluators.fields import Fields
from tracejudge.web.pages import render
from tracejudge.web.routing import EDITORS, TheDatabase, new_router

router = new_router()


@router.post("/configure/judge", dependencies=EDITORS)
async def describe_judge(request: Request, editor: TheEditor, form: TheFields) -> Response:
    spec, info = await editor.read_judge(form)
    mistake = _first_mistake(form)
    is_ready = not mistake and await editor.workspace.judges.is_ready(spec)
    return render(
        request,
        "evaluators/live_judge.html",
        mistake=mistake,
        info=info,
        is_ready=is_ready,
        header_names=list(spec.headers),
        dropped_headers=[name for name in editor.definition.judge.headers if not spec.headers],
    )


@router.post("/configure/state", dependencies=EDITORS)
async def render_state(
    request: Request, database: TheDatabase, editor: TheEditor, form: TheFields
) -> Response:
    policy = policy_fields.read(replace(form, mistakes={}), editor.policy)
    state = editor.read_state(form, policy)
    index = int(_number(form["example"]) or 0)
    return render(
        request,
        "evaluators/live_state.html",
        home=editor.home,
        threads=policy.threads,
        mistake=_first_mistake(form),
        example=await database.read(glances.example, editor.home.place, policy, state, index),
        can_pick=not editor.attached,
    )


@router.post("/configure/matches", dependencies=EDITORS)
async def count_matches(
    request: Request, database: TheDatabase, editor: TheEditor, form: TheFields
) -> Response:
    return await matches_of(request, database, editor.home, editor.policy, form, "judged")


async def matches_of(
    request: Request, database: Database, home: Home, stored: Policy, form: Fields, verb: str
) -> Response:
    policy = policy_fields.read(form, stored)
    mistake = _first_mistake(form)
    matches = None if mistake else await database.read(glances.matches, home.place, policy)
    return render(
        request,
        "evaluators/live_matches.html",
        home=home,
        verb=verb,
        policy=policy,
        mistake=mistake,
        matches=matches,
    )


@router.post("/configure/backfill", dependencies=EDITORS)
async def estimate_backfill(
    request: Request, database: TheDatabase, editor: TheEditor, form: TheFields
) -> Response:
    """A test measures the judge: its results carry `speed`, until stale, and `cost_each`."""
    policy, since = policy_fields.read(form, editor.policy), policy_fields.backfill_from(form)
    count = judge = cost = seconds = None
    mistake = form.mistakes.get("backfill_from")
    if since is not None and not form.mistakes:
        try:
            trial = replace(await editor.read(form), samples_from=since)
        except FieldErrors:
            count = await database.read(editing.count_since, editor.home.place, policy, since)
        else:
            result = await preview.preview(editor.workspace, trial, ask_judge=False)
            if speed := _number(form["speed"]):
                result.judged_per_second = speed
                result.cost_each_usd = _number(form["cost_each"]) or result.cost_each_usd
            judge = (await editor.workspace.judges.get(trial.definition.judge)).info
            count, cost = result.backfill_count, result.backfill_cost_usd
            seconds = result.backfill_seconds
    return render(
        request,
        "evaluators/live_backfill.html",
        threads=policy.threads,
        mistake=mistake,
        count=count,
        judge=judge,
        cost=cost,
        seconds=seconds,
    )


@router.post("/configure/effects", dependencies=EDITORS)
async def foresee_saving(
    request: Request, database: TheDatabase, editor: TheEditor, form: TheFields
) -> Response:
    """What an edit does to the labels and the corrections, said before it is saved."""
    old = editor.definition
    try:
        new = (await editor.read(form)).definition
    except FieldErrors:
        return Response()
    changed = [k for k in new.questions if k not in old.questions or old.basis(k) != new.basis(k)]
    if not (editor.rule and changed):
        return Response()
    found = await database.read(labelled.examples, editor.rule.evaluator, changed, new)
    return render(
        request,
        "evaluators/live_effects.html",
        dropped=[key for key in old.corrections if key in changed],
        unasked=len({each.about for key in changed for each in found[key] if each.is_unasked}),
        judge=(await editor.workspace.judges.get(new.judge)).info,
    )


def _first_mistake(form: Fields) -> str | None:
    return next(iter(form.mistakes.values()), None)


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return None
