"""Questions in and answers out, as plain JSON: for the CLI, Python and the System One server."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from tracejudge.domain.answers import Failure, Verdict
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Questions
from tracejudge.domain.validation import describe
from tracejudge.judges.protocol import Refused

BARE_NAME = "answer"

_QUESTIONS: TypeAdapter[Questions] = TypeAdapter(Questions)


def read_questions(value: Json) -> Questions:
    """A System One `questions` object, or one bare question, which is then named `answer`."""
    if not isinstance(value, Mapping):
        raise Invalid('Questions are an object, such as {"type": "noul", "instructions": "..."}.')
    if _is_question(value):
        value = {BARE_NAME: value}
    elif isinstance(inner := value.get("questions"), Mapping) and not _is_question(inner):
        value = inner  # a whole request
    try:
        return _QUESTIONS.validate_python({name: _tidied(q) for name, q in value.items()})
    except ValidationError as error:
        fault = error.errors()[0]
        name, *place = fault["loc"]
        if fault["type"].startswith("union_tag"):
            raise Invalid(f"Question '{name}': its type must be noul, choice or score.") from None
        raise Invalid(f"Question '{name}': {describe([{**fault, 'loc': place[1:2]}])}") from None


def _tidied(question: Json) -> Json:
    match question:
        case {"type": str(kind)}:
            return {**question, "type": kind.strip().lower()}
    return question


def _is_question(value: Mapping[str, Json]) -> bool:
    return any(isinstance(value.get(field), str) for field in ("type", "instructions"))


def write_answers(verdict: Verdict) -> JsonObject:
    """System One's `answers`, and our `failures` if there are any. Raises Refused if all failed."""
    answers, failures = {}, {}
    for name, result in verdict.results.items():
        if isinstance(result, Failure):
            failures[name] = result.reason
        else:
            notes = {"notes": dict(result.notes)} if result.notes else {}
            answers[name] = result.to_wire() | notes
    if not answers:
        raise Refused(" ".join(dict.fromkeys(failures.values())))
    return {"answers": answers, "failures": failures} if failures else {"answers": answers}
