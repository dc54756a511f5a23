"""Making an evaluator's definition ready to be stored."""

from dataclasses import dataclass

from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.judges import JudgeSpec
from tracejudge.rules.workspace import Workspace


@dataclass(frozen=True)
class Draft:
    """A definition that its judge can take, ready to be stored."""

    definition: Definition
    sealed_headers: str | None


async def draft(workspace: Workspace, definition: Definition) -> Draft:
    for spec in definition.judges:
        judge = await workspace.judges.get(spec)
        judge.info.limits.check(definition.questions, judge.info.name)
    headers = definition.headers
    return Draft(definition, workspace.vault.seal(headers) if headers else None)


async def draft_if_changed(
    workspace: Workspace, evaluator: Evaluator, definition: Definition
) -> Draft | None:
    # Compared as JSON, because the order of questions and options is part of a definition.
    current = workspace.definition_of(evaluator)
    definition = definition.following(current)
    is_same = current.model_dump_json() == definition.model_dump_json()
    return None if is_same else await draft(workspace, definition)


def headers_kept(stored: JudgeSpec | None, wanted: JudgeSpec) -> dict[str, str]:
    """People put keys in headers. They were meant for one address, and do not follow to another."""

    def address(spec: JudgeSpec) -> tuple[str | None, ...]:
        return (spec.base_url,) if spec.base_url else (spec.provider or "typesafe", spec.model)

    return dict(stored.headers) if stored and address(stored) == address(wanted) else {}
