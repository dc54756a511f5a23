"""Copying a far project's decision-model rules. A copy is paused, and takes no key or header."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import ValidationError

from tracejudge.domain import jsontext
from tracejudge.domain.connections import THEIR_PREFIX, Link
from tracejudge.domain.errors import Invalid, UserError
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.rules import Policy
from tracejudge.domain.validation import describe
from tracejudge.domain.written_questions import WrittenQuestion
from tracejudge.rules import drafts, editing
from tracejudge.rules.places import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import rules

_DECISION_MODEL = re.compile(r"typesafe|jev-|semif|decision", re.IGNORECASE)
_FILTERS = ("filter", "trace_filter", "tree_filter", "thread_filter")
_STATE = ("prompt", "template_format", "variable_mapping")
_OTHER_ACTIONS = {
    "webhooks": "webhooks",
    "add_to_dataset_id": "dataset",
    "add_to_annotation_queue_id": "annotation queue",
}


@dataclass
class Copy:
    name: str
    outcome: Literal["copyable", "copied", "exists", "not_copied"]
    notes: list[str] = field(default_factory=list)
    """Why it was not copied, or how the copy differs."""
    rule_id: str | None = None


async def copy_all(
    workspace: Workspace, link: Link, found: list[JsonObject], model: str | None, *, dry_run: bool
) -> list[Copy]:
    """`model` names a judge for the copies, in place of each rule's own."""
    own = await workspace.database.read(rules.search, project_id=link.project_id)
    existing = {rule.name: rule.id for rule in own}
    copies: list[Copy] = []
    for rule in sorted(found, key=lambda rule: str(rule.get("created_at"))):
        name = str(rule.get("display_name"))
        if namesakes := sum(copy.name.partition(" #")[0] == name for copy in copies):
            name = f"{name} #{namesakes + 1}"
        copies.append(copy := Copy(name, "exists", rule_id=existing.get(name)))
        if copy.rule_id:
            continue
        try:
            await _copy(workspace, link, rule, model, copy, dry_run)
        except ValidationError as error:
            copy.outcome, copy.notes = "not_copied", [describe(error.errors())]
        except UserError as error:
            copy.outcome, copy.notes = "not_copied", [str(error)]
    return copies


async def _copy(
    workspace: Workspace, link: Link, rule: JsonObject, model: str | None, copy: Copy, dry_run: bool
) -> None:
    definition, policy = _definition(rule, model, copy.notes), _policy(rule)
    if others := [name for field, name in _OTHER_ACTIONS.items() if rule.get(field)]:
        copy.notes.append(f"Its other actions stay on LangSmith: {', '.join(others)}.")
    if any("feedback" in str(rule.get(name)) for name in _FILTERS):
        copy.notes.append(
            f"Check its filter: here, LangSmith's judges and reviewers use `{THEIR_PREFIX}KEY`."
        )
    if dry_run:
        await drafts.draft(workspace, definition)
        editing.check_fit(definition, policy, on_dataset=False)
        copy.outcome = "copyable"
    else:
        place = Place(link.project_id)
        new = await editing.create_rule(
            workspace, copy.name, place, definition, policy, enabled=False
        )
        copy.outcome, copy.rule_id = "copied", new.id


def keys_written_by(rule: JsonObject) -> list[str]:
    structured = _structured(rule)
    return list(_object(structured.get("questions")) or _properties(structured))


def _definition(rule: JsonObject, model: str | None, notes: list[str]) -> Definition:
    structured = _structured(rule)
    if not structured:
        kind = "a code evaluator" if rule.get("code_evaluators") else "no evaluator"
        raise Invalid(f"It has {kind}. Only decision-model rules are copied.")
    if structured.get("hub_ref"):
        raise Invalid("Its prompt is in the Hub, so it is not a decision-model rule.")
    judge = _object(structured.get("model"))
    if not (questions := _object(structured.get("questions"))):
        if not _DECISION_MODEL.search(jsontext.dumps(judge)):
            raise Invalid("It asks a language model. Only decision-model rules are copied.")
        questions = {key: _question(key, each) for key, each in _properties(structured).items()}
        notes.append("Its questions were read from its output schema. Check their wording.")
    judge = _object(judge.get("kwargs")) or judge
    named = {name: judge[name] for name in ("model", "provider", "base_url") if judge.get(name)}
    if not (model or named) and judge:
        notes.append("Its model could not be told, so the copy uses `local`.")
    return Definition.model_validate(
        {
            "judge": {"model": model} if model else named,
            "state": {name: structured[name] for name in _STATE if structured.get(name)},
            "questions": {
                key: WrittenQuestion.model_validate(asked).question()
                for key, asked in questions.items()
            },
        }
    )


def _question(key: str, schema: Json) -> JsonObject:
    asked = {"instructions": _object(schema).get("description")}
    match schema:
        case {"type": "string", "enum": options}:
            return asked | {"options": options}
        case {"type": "boolean"} | {"type": "number", "minimum": 0, "maximum": 1}:
            return asked
    raise Invalid(f"LangSmith does not give the options or levels of the question '{key}'.")


def _policy(rule: JsonObject) -> Policy:
    group = str(rule.get("group_by") or "").lower()
    if group not in ("", "thread_id"):
        raise Invalid(f"It groups runs by {group}. A rule here judges runs or threads.")
    said = {
        "threads": bool(group),
        "sampling_rate": rule.get("sampling_rate", 1),
        "weekly_limit_usd": _object(rule.get("spend_limit")).get("limit_usd"),
    }
    return Policy.model_validate({name: rule.get(name) for name in _FILTERS} | said)


def _structured(rule: JsonObject) -> JsonObject:
    match rule.get("evaluators"):
        case [{"structured": structured}, *_]:
            return _object(structured)
    return {}


def _properties(structured: JsonObject) -> JsonObject:
    return _object(_object(structured.get("schema")).get("properties"))


def _object(value: Json) -> JsonObject:
    return value if type(value) is dict else {}
