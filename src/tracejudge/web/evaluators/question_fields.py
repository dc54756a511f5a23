"""Questions as rows of the form, or as JSON."""

import json

from pydantic import TypeAdapter, ValidationError

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import check_key
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import Limits
from tracejudge.domain.questions import Question, Questions
from tracejudge.domain.validation import describe, refuse_repeated_names
from tracejudge.domain.written_questions import WrittenQuestion, write_out
from tracejudge.judges.protocol import JudgeInfo
from tracejudge.web.controls import as_input, as_textarea
from tracejudge.web.evaluators.fields import Fields

JSON_FIELD = "questions_json"
MOST_OUTCOMES_IN_ROWS = 600

_IN_SYSTEM_ONE_FORMAT: TypeAdapter[Question] = TypeAdapter(Question)
_TYPED = ("key", "instructions", "yes", "no", "name", "text")


def show(questions: Questions) -> JsonObject:
    try:
        return show_as_rows(questions)
    except Invalid:
        return {"rows": [], "json": _as_json({k: write_out(q) for k, q in questions.items()})}


def show_as_rows(questions: Questions) -> JsonObject:
    if sum(len(asked.outcomes) for asked in questions.values()) > MOST_OUTCOMES_IN_ROWS:
        raise Invalid(f"The form holds {MOST_OUTCOMES_IN_ROWS} answers in all. Keep these as JSON.")
    return {"rows": [_row(key, asked) for key, asked in questions.items()], "json": None}


def read(form: Fields, stored: Questions, judge: JudgeInfo | None) -> Questions:
    limits, name = (judge.limits, judge.name) if judge else (Limits(), "a judge")
    questions: Questions = {}
    if form["questions_as"] == "json":
        with form.checking(JSON_FIELD):
            limits.check(questions := from_json(form[JSON_FIELD]), name)
        return questions

    if not (rows := _filled_rows(form)):
        form.refuse("questions", "Ask at least one question.")
    for row, key, written in _written(rows, stored):
        with row.checking("key"):
            check_key(key)
        if not written["instructions"]:
            row.refuse("instructions", "Write what the judge is asked.")
            continue
        with row.checking({"choice": "options", "score": "levels"}.get(row["type"], "type")):
            questions[key] = WrittenQuestion.model_validate(written).question()
            limits.check({key: questions[key]}, name)
    if not form.mistakes:
        with form.checking("questions"):
            limits.check(questions, name)
    return questions


def rows_as_json(form: Fields, stored: Questions) -> str:
    """Questions that are half written stay so."""
    return _as_json({key: written for _, key, written in _written(_filled_rows(form), stored)})


def from_json(text: str) -> Questions:
    """Each question may be written as in the SDK, or in System One's own format."""
    document = jsontext.loads(text := text.strip() or "{}")
    # Read again, as JSON parsers keep the last of two equal names and lose the first in silence.
    refuse_repeated_names(text)
    if not isinstance(document, dict) or not all(isinstance(v, dict) for v in document.values()):
        raise Invalid('Write an object of questions by key: {"polite": {"instructions": "..."}}.')
    return {check_key(key): _question(key, written) for key, written in document.items()}


def _question(key: str, written: JsonObject) -> Question:
    try:
        if "criteria" in written:
            written = write_out(_IN_SYSTEM_ONE_FORMAT.validate_python(written))
        return WrittenQuestion.model_validate(written).question()
    except ValidationError as error:
        raise Invalid(f"In '{key[:100]}': {describe(error.errors())}") from None


def _as_json(written: JsonObject) -> str:
    return json.dumps(written, indent=2, ensure_ascii=False)


def _row(key: str, question: Question) -> JsonObject:
    written = write_out(question)
    return {
        "key": key,
        "type": question.type,
        **{name: as_textarea(written.get(name, "")) for name in ("instructions", "yes", "no")},
        "options": [
            {"name": as_input(name), "text": as_textarea(meaning or "")}
            for name, meaning in written.get("options", {}).items()
        ],
        "levels": [{"text": as_textarea(level)} for level in written.get("levels", ())],
        "combine": question.combine or "",
    }


def _filled_rows(form: Fields) -> list[Fields]:
    return [
        row
        for row in form.rows("questions")
        if any(text.strip() for name, text in row.values.items() if name.endswith(_TYPED))
    ]


def _written(rows: list[Fields], stored: Questions) -> list[tuple[Fields, str, JsonObject]]:
    found, keys = [], set()
    for row in rows:
        if (key := row.line("key")) in keys:
            row.refuse("key", "A question above has this key." if key else "Give it a key.")
        keys.add(key)
        is_untouched = key in stored and row.is_untouched(_row(key, stored[key]))
        found.append((row, key, write_out(stored[key]) if is_untouched else _typed(row)))
    return found


def _typed(row: Fields) -> JsonObject:
    """The row has the fields of every type, so that changing its type loses no text."""
    written: JsonObject = {"type": row["type"], "instructions": row.line("instructions")}
    if row["type"] == "choice":
        options = row.rows_by_name("options", "option")
        written["options"] = {name: each.line("text") or None for name, each in options.items()}
    elif row["type"] == "score":
        written["levels"] = _levels(row)
    else:
        written |= {name: row.line(name) for name in ("yes", "no") if row.line(name)}
    return written | ({"combine": row["combine"]} if row["combine"] else {})


def _levels(row: Fields) -> list[str]:
    levels = row.rows("levels")
    while levels and not levels[-1].line("text"):
        levels.pop()
    for level in levels:
        if not level.line("text"):
            level.refuse("text", "Describe this level, or remove it.")
    return [level.line("text") for level in levels]
