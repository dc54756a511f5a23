"""Refusing to write under a feedback key that something else writes on the far side."""

from collections.abc import Collection

from sqlalchemy import Connection

from tracejudge.connectors import copying
from tracejudge.connectors.far import Far, FarError, Unavailable
from tracejudge.domain.connections import Link
from tracejudge.domain.feedback import MAX_KEY_LENGTH
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.questions import Question
from tracejudge.store.judging import rules

WRITERS = {"api": "an application", "model": "a judge", "auto_eval": "an evaluator"}
"""By feedback source. Reviewers, who write from the `app`, are meant to use our keys."""


def questions_of(connection: Connection, link: Link) -> dict[str, Question]:
    own = rules.search(connection, project_id=link.project_id)
    return {
        key: asked for rule in own for key, asked in rule.evaluator.definition.questions.items()
    }


async def taken(far: Far, link: Link, questions: Collection[str]) -> dict[str, str]:
    """Those of the questions whose far key cannot be used, each with the reason."""
    reasons = {}
    ruled = await _keys_of_rules(far, link) if questions else {}
    for question in questions:
        key = link.far_key(question)
        if len(key) > MAX_KEY_LENGTH:
            reasons[question] = f"With its prefix, '{key[:60]}…' is longer than LangSmith allows."
        elif writer := ruled.get(key) or await _other_writer(far, link, key):
            reasons[question] = reason(key, writer)
    return reasons


def reason(key: str, writer: str) -> str:
    return f"On LangSmith, {writer} already writes '{key}'. Choose another prefix."


async def _keys_of_rules(far: Far, link: Link) -> dict[str, str]:
    try:
        found = await far.rules(link.far_project_id)
    except FarError as error:
        if isinstance(error, Unavailable) or error.status not in (403, 404):
            raise
        return {}  # a key need not be allowed to read rules
    return {
        key: f"the rule '{rule.get('display_name')}'"
        for rule in found
        if rule.get("is_enabled") is not False
        for key in copying.keys_written_by(rule)
    }


async def _other_writer(far: Far, link: Link, key: str) -> str | None:
    """One page of each source is looked at. The reader of feedback notices any others."""
    for source, writer in WRITERS.items():
        page = await far.feedback(link.far_project_id, key=key, source=source)
        if any(_is_foreign(link, entry, key) for entry in page.items):
            return writer
    return None


def _is_foreign(link: Link, entry: JsonObject, key: str) -> bool:
    return entry.get("key") == key and not link.is_ours(str(entry.get("id")))
