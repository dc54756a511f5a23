"""OpenAI's Decisions API, direct or on Azure: the same three types, spelt with arrays."""

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.questions import Choice, Content, Noul, Question, Questions
from tracejudge.judges.remote import replies
from tracejudge.judges.remote.connection import Connection
from tracejudge.judges.remote.plain import plain


async def ask(connection: Connection, state: Content, questions: Questions, fresh: bool) -> Verdict:
    endpoint = connection.endpoint
    # Positions stand in for our names, which may hold anything and are not for the model to see.
    asked = [
        {"name": f"q{position}", **_to_wire(plain(question))}
        for position, question in enumerate(questions.values())
    ]
    reply = await connection.post(
        {"model": endpoint.model, "input": as_text(state), "questions": asked}, fresh=fresh
    )
    if not isinstance(answers := reply.get("answers"), list):
        raise connection.garbled("holds no answers")
    by_name = {str(raw.get("name")): raw for raw in answers if isinstance(raw, dict)}
    model = replies.model_named(reply, endpoint)
    results = {
        name: _from_wire(question, by_name.get(f"q{position}"), model)
        for position, (name, question) in enumerate(questions.items())
    }
    return Verdict(results, replies.tokens_used(reply))


def _to_wire(question: Question) -> JsonObject:
    instructions = question.instructions
    if isinstance(question, Noul):
        meanings = [
            f"The answer is {side} if: {meaning}"
            for side, meaning in question.outcomes.items()
            if meaning
        ]
        return {"type": "predicate", "instructions": "\n".join([str(instructions), *meanings])}
    if isinstance(question, Choice):
        choices = [
            {"value": name, "description": meaning} if meaning else {"value": name}
            for name, meaning in question.criteria.items()
        ]
        return {"type": "choice", "instructions": instructions, "choices": choices}
    levels = [{"label": level} for level in question.criteria]
    return {"type": "score", "instructions": instructions, "levels": levels}


def _from_wire(question: Question, raw: Json, model: str) -> Answer | Failure:
    match raw:
        case {"type": "refusal"}:
            return Failure(f"{model} refused to answer this question.")
        case {"type": "predicate"}:
            raw = {"type": "noul", "noul": raw.get("probability")}
        case {"probabilities": [*entries]} if all(isinstance(entry, dict) for entry in entries):
            chances = {str(entry.get("value")): entry.get("probability") for entry in entries}
            raw = {**raw, "probabilities": chances}
    return replies.checked_answer(question, raw, model)
