"""Judges: the built-in ones, and endpoints saved under a name."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from fastapi import Request, Response

from tracejudge.domain import clock
from tracejudge.domain.answers import Answer
from tracejudge.domain.errors import NotFound
from tracejudge.domain.judges import JudgeSpec, Provider
from tracejudge.domain.questions import Noul
from tracejudge.judges.protocol import JudgeError, JudgeInfo, NotReady
from tracejudge.judges.remote.presets import PRESETS
from tracejudge.manifests.headers import filled
from tracejudge.outbound.guard import check_url
from tracejudge.outbound.headers import headers_in, overlaid
from tracejudge.rules.workspace import Workspace
from tracejudge.web.errors import FieldErrors, at_field
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import (
    ADMINS,
    EDITORS,
    Form,
    TheForm,
    TheWorkspace,
    filled_in,
    new_router,
)
from tracejudge.web.settings.secrets import PROVIDERS_SECRETS

PATH = "/ui/settings/endpoints"
PROTOCOLS: dict[Provider, str] = {
    "typesafe_compatible": "Jev-compatible (System One)",
    "openai_logprobs": "Chat completions with log-probabilities (SemIf's method)",
    "typesafe": "Jev, at TypeSafe",
    "openai_decisions": "OpenAI Decisions",
    "azure_openai_decisions": "OpenAI Decisions on Azure",
}

_TEST_STATE = "Thank you, the parcel arrived this morning."
_TEST_QUESTION = Noul(instructions="Does the writer say thanks?")

router = new_router()


class Row(NamedTuple):
    info: JudgeInfo
    saved: JudgeSpec | None
    is_ready: bool


@router.get("/settings/endpoints")
async def list_judges(request: Request, workspace: TheWorkspace) -> Response:
    saved = await workspace.endpoints.get()
    rows = [
        Row(info, saved.get(info.name), await _is_ready(workspace, info.name))
        for info in await workspace.judges.catalogue()
    ]
    return render(request, "settings/endpoints.html", rows=rows)


@router.get("/settings/endpoint", dependencies=ADMINS)
async def show_form(request: Request, workspace: TheWorkspace, name: str = "") -> Response:
    saved = await workspace.endpoints.get()
    if name and name not in saved:
        raise NotFound(f"There is no saved endpoint named '{name}'.")
    return render(
        request,
        "settings/endpoint.html",
        name=name,
        spec=saved.get(name, JudgeSpec()),
        protocols=PROTOCOLS,
        presets={key: spec.model_dump_json(exclude={"headers"}) for key, spec in PRESETS.items()},
        secret_names=dict.fromkeys([*await workspace.secrets.all(), *PROVIDERS_SECRETS]),
    )


@router.post("/settings/endpoint", dependencies=ADMINS)
async def save_endpoint(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    name = form.get("name", "").strip()
    if "is_new" in form and name in await workspace.endpoints.get():
        raise FieldErrors({"name": f"An endpoint named '{name}' exists already."})
    spec, _ = await _draft_in(form, workspace)
    if key := form.get("key"):
        spec = await _with_own_secret(workspace, name, spec, key)
    with at_field("name"):
        await workspace.save_endpoint(name, spec)
    return redirect(request, PATH, "Endpoint saved")


@router.post("/settings/endpoint/notices", dependencies=ADMINS)
async def show_notices(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    """Asked while the form is being filled in, when a mistake is not yet worth a message."""
    try:
        _, info = await _draft_in(form, workspace)
    except ValueError:
        info = None
    return render(request, "settings/endpoint_notices.html", info=info)


@router.post("/settings/endpoint/test", dependencies=ADMINS)
async def test_draft(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    if form.get("key"):
        raise FieldErrors({"key": "A key is sent only once it is stored. Save, and then test."})
    spec, _ = await _draft_in(form, workspace)
    return await _test(request, workspace, spec)


@router.post("/settings/endpoints/{name}/test", dependencies=EDITORS)
async def test_saved(request: Request, workspace: TheWorkspace, name: str) -> Response:
    return await _test(request, workspace, JudgeSpec(model=name))


@router.post("/settings/endpoints/{name}/delete", dependencies=ADMINS)
async def delete_endpoint(request: Request, workspace: TheWorkspace, name: str) -> Response:
    await workspace.delete_endpoint(name)
    return redirect(request, PATH, "Endpoint deleted")


async def _is_ready(workspace: Workspace, name: str) -> bool:
    try:
        return await workspace.judges.is_ready(JudgeSpec(model=name))
    except NotReady:  # its stored key cannot be decrypted, which Test explains
        return False


async def _draft_in(form: Form, workspace: Workspace) -> tuple[JudgeSpec, JudgeInfo]:
    """Checked in all but its name."""
    spec = filled_in(JudgeSpec, Form({**form, "headers": ""}))
    if spec.base_url:
        with at_field("base_url"):
            check_url(spec.base_url)
    with at_field("headers"):
        headers = headers_in(form.get("headers", ""))
    saved = (await workspace.endpoints.get()).get(form.get("name", "").strip())
    if saved and saved.headers and "keep_headers" in form:
        # Like a secret, a header never follows an endpoint to an address it was not given for.
        if not (kept := filled(spec, saved, {}).headers):
            message = "The address has changed. Untick this, and give the headers again."
            raise FieldErrors({"keep_headers": message})
        headers = overlaid(kept, headers)
    spec = spec.model_copy(update={"headers": headers})
    return spec, workspace.judges.check_endpoint("draft", spec)


async def _with_own_secret(workspace: Workspace, name: str, spec: JudgeSpec, key: str) -> JudgeSpec:
    """The key gets a secret named after the endpoint, so that it replaces no other's."""
    with at_field("name"):
        workspace.judges.check_endpoint(name, spec)
    secret_name = f"ENDPOINT_{re.sub('[^A-Z0-9]', '_', name.upper())}_KEY"
    others = (each for other, each in (await workspace.endpoints.get()).items() if other != name)
    if any(each.secret_name == secret_name for each in others):
        raise FieldErrors({"key": f"Another endpoint uses {secret_name}. Change it in Secrets."})
    if not spec.base_url:
        raise FieldErrors({"key": "Give the base URL too. A provider's own key goes in Secrets."})
    with at_field("key"):
        await workspace.save_secret(secret_name, key, [urlsplit(spec.base_url).netloc])
    return spec.model_copy(update={"secret_name": secret_name})


async def _test(request: Request, workspace: Workspace, spec: JudgeSpec) -> Response:
    judge, started = await workspace.judges.get(spec), clock.now()
    answer, problem = None, None
    try:
        verdict = await judge.judge(_TEST_STATE, {"thanks": _TEST_QUESTION}, fresh=True)
    except JudgeError as error:
        problem = str(error)
    else:
        result = verdict.results["thanks"]
        answer, problem = (result, None) if isinstance(result, Answer) else (None, result.reason)
    return render(
        request,
        "settings/endpoint_test.html",
        state=_TEST_STATE,
        answer=answer,
        problem=problem,
        took=clock.now() - started,
    )
