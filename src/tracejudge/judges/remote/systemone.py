"""Jev, hosted SemIf and every other server of TypeSafe's System One API."""

import re
from dataclasses import replace

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Content, Noul, Question, Questions
from tracejudge.judges.protocol import Refused
from tracejudge.judges.remote import replies
from tracejudge.judges.remote.connection import Connection
from tracejudge.judges.remote.plain import plain

SERVER = "tracejudge"
"""What our own replies give as their `server`."""

_LONGEST_REASON = 1_000
_ABOUT_A_QUESTION = re.compile("instructions|criteria|descriptions")


async def ask(connection: Connection, state: Content, questions: Questions, fresh: bool) -> Verdict:
    endpoint, with_combine = connection.endpoint, connection.is_tracejudge
    request = {"model": endpoint.model, "state": state}
    asked = {name: _to_wire(question, with_combine) for name, question in questions.items()}
    try:
        reply = await connection.post(request | {"questions": asked}, fresh=fresh)
    except Refused as error:
        # Ollama and llama.cpp need instructions, and Ollama needs each description as text.
        simpler = {name: _to_wire(plain(each), with_combine) for name, each in questions.items()}
        if simpler == asked or not _ABOUT_A_QUESTION.search(str(error)):
            raise
        reply = await connection.post(request | {"questions": simpler}, fresh=fresh)
    if not isinstance(reply.get("answers"), dict):
        raise connection.garbled("holds no answers")
    connection.is_tracejudge = reply.get("server") == SERVER
    held_back = not with_combine and any(question.combine for question in questions.values())
    if held_back and connection.is_tracejudge:
        return await ask(connection, state, questions, fresh)
    model = replies.model_named(reply, endpoint)
    results = {name: _result(reply, name, question, model) for name, question in questions.items()}
    return Verdict(results, replies.tokens_used(reply))


def _result(reply: JsonObject, name: str, question: Question, model: str) -> Answer | Failure:
    """Another tracejudge adds `failures` and each answer's `notes`, which are passed on."""
    if isinstance(reasons := reply.get("failures"), dict) and name in reasons:
        return Failure(str(reasons[name])[:_LONGEST_REASON])
    result = replies.checked_answer(question, raw := reply["answers"].get(name), model)
    if isinstance(result, Answer) and isinstance(notes := raw.get("notes"), dict):
        return replace(result, notes=notes)
    return result


def _to_wire(question: Question, with_combine: bool) -> JsonObject:
    """Only what is set: Ollama refuses a null, and vLLM a field that it does not know."""
    criteria: Json = question.criteria
    if isinstance(question, Noul):
        criteria = {side: meaning for side, meaning in question.outcomes.items() if meaning}
    fields = {"type": question.type, "instructions": question.instructions, "criteria": criteria}
    if with_combine:
        fields["combine"] = question.combine
    return {name: value for name, value in fields.items() if value}
