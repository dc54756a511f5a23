"""Jev, hosted SemIf and every other server of TypeSafe's System One API."""

from dataclasses import replace

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Content, Noul, Question, Questions
from tracejudge.judges.remote import replies
from tracejudge.judges.remote.connection import Connection

SERVER = "tracejudge"
"""What our own replies give as their `server`."""

_LONGEST_REASON = 1_000


async def ask(connection: Connection, state: Content, questions: Questions, fresh: bool) -> Verdict:
    endpoint, with_combine = connection.endpoint, connection.is_tracejudge
    asked = {name: _to_wire(question, with_combine) for name, question in questions.items()}
    reply = await connection.post(
        {"model": endpoint.model, "state": state, "questions": asked}, fresh=fresh
    )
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
