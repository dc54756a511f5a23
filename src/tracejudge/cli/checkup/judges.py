"""Models on this machine, and every judge that is set up, each asked one question."""

import importlib.util
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable

from rich.filesize import decimal

from tracejudge.cli.checkup.findings import Finding
from tracejudge.cli.checkup.storage import nearest_existing
from tracejudge.domain.answers import Failure
from tracejudge.domain.errors import UserError
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Noul, Questions
from tracejudge.judges.local import LocalSettings, weights
from tracejudge.judges.protocol import Judge, RateLimited, Refused, Unavailable
from tracejudge.judges.registry import Judges
from tracejudge.judges.remote import endpoints
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import rules

DEFAULT_MODEL_BYTES = 4 * 10**9
"""The download and its converted copy."""

_STATE = "Thanks, that solved it."
_QUESTIONS: Questions = {"thanks": Noul(instructions="Does the writer say thank you?")}
# OPENAI_API_KEY is often set for other reasons, so that judge is called only if a rule uses it.
_SET_UP_BY_KEY = (endpoints.JEV, endpoints.HOSTED_SEMIF)
_HOW_TO_FETCH = "To fetch it now, run `tracejudge judge` on one row with --model {}."


async def check(
    registry: Judges, workspace: Workspace | None, may_call: bool, announce: Callable[[str], None]
) -> AsyncIterator[Finding]:
    local = LocalSettings()
    yield (models := _check_models(local))
    specs, faults = await _in_use(workspace) if workspace else ([], [])
    for fault in faults:
        yield fault
    seen: set[Judge] = set()
    optional = [JudgeSpec(model=name) for name in ("local", *_SET_UP_BY_KEY)]
    for spec in (*optional, *specs):
        subject = f"judge {spec.model or 'local'}"
        try:
            judge = await registry.get(spec)
            if judge in seen or (spec not in specs and not await registry.is_ready(spec)):
                continue
            seen.add(judge)
            subject = f"judge {judge.info.name}"
            if not judge.info.host and judge.info.name == "semif":
                yield _check_semif(subject, await registry.is_ready(spec))
            elif not judge.info.host:
                if models.level == "ok":
                    yield await _ask(subject, judge)
            elif not await registry.is_ready(spec):
                yield await _ask(subject, judge)  # which sends nothing, and says what it lacks
            elif may_call:
                announce(
                    f"Asking {judge.info.name} at {judge.info.host} one short question, "
                    "which a paid judge charges for. --offline skips this."
                )
                yield await _ask(subject, judge)
            else:
                yield Finding(subject, "ok", f"It is set up for {judge.info.host}. Not called.")
        except UserError as error:
            yield _failed(subject, error)


async def _in_use(workspace: Workspace) -> tuple[list[JudgeSpec], list[Finding]]:
    """The judges of saved endpoints and of rules, and what is wrong with those."""
    specs, faults = [], []
    try:
        specs += [JudgeSpec(model=name) for name in await workspace.endpoints.get()]
    except UserError as error:
        faults.append(Finding("endpoints", "problem", str(error)))
    for rule in await workspace.database.read(rules.search):
        subject = f"rule {rule.name}"
        if not rule.enabled:
            continue
        if rule.stopped_because:
            faults.append(Finding(subject, "warning", rule.stopped_because))
        try:
            specs += workspace.definition_of(rule.evaluator).judges
        except UserError as error:
            faults.append(Finding(subject, "problem", str(error)))
    return specs, faults


async def _ask(subject: str, judge: Judge) -> Finding:
    started = time.monotonic()
    verdict = await judge.judge(_STATE, _QUESTIONS, fresh=True)
    if isinstance(result := verdict.results["thanks"], Failure):
        raise Refused(result.reason)
    how = f"from {judge.info.host}" if judge.info.host else "after loading"
    return Finding(subject, "ok", f"It answered {how} in {time.monotonic() - started:.1f} s.")


def _failed(subject: str, error: UserError) -> Finding:
    """A judge's other errors say for themselves what to do."""
    if isinstance(error, RateLimited):
        return Finding(subject, "warning", str(error), "Try again later.")
    fix = "Check its address, and that it is running." if isinstance(error, Unavailable) else None
    return Finding(subject, "problem", str(error), fix)


def _check_models(local: LocalSettings) -> Finding:
    if weights.is_converted(local.model, local.cache_dir):
        return Finding("models", "ok", f"{local.model} is in {local.cache_dir}.")
    folder, elsewhere = nearest_existing(local.cache_dir), "Set TRACEJUDGE_LOCAL_CACHE_DIR."
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return Finding("models", "problem", f"Models cannot be written to {folder}.", elsewhere)
    free = shutil.disk_usage(folder).free
    if "model" not in local.model_fields_set and free < DEFAULT_MODEL_BYTES:
        message = f"{local.model} needs {decimal(DEFAULT_MODEL_BYTES)}. {decimal(free)} is free."
        return Finding("models", "problem", message, f"Free some space in {folder}.")
    message = f"{local.model} is not here yet. The first use of `local` fetches it."
    return Finding("models", "warning", message, _HOW_TO_FETCH.format("local"))


def _check_semif(subject: str, is_downloaded: bool) -> Finding:
    """It is not asked: a second copy of a large model may not fit beside the server's."""
    if not importlib.util.find_spec("transformers"):
        return Finding(subject, "problem", "Its extra is not installed.", "pip install '.[semif]'")
    if not is_downloaded:
        return Finding(subject, "warning", "Its model is not here.", _HOW_TO_FETCH.format("semif"))
    return Finding(subject, "ok", "Its extra and its model are here. Not loaded.")
