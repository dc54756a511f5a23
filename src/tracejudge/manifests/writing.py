"""Evaluators and rules as a file spells them. Exports and differences are both made from this."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import yaml

from tracejudge.domain import clock
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Question
from tracejudge.domain.rules import Policy
from tracejudge.domain.written_questions import write_out
from tracejudge.manifests.values import PLAIN_ROLE

# Unusual spaces and line breaks, and empty lines at the end, survive only between double quotes.
_FRAGILE = re.compile(r"[\0-\t\v-\x1f\x7f-\xa0\u2028\u2029\u202f\u3000\ufeff]|(^|\n)\n\Z")


def evaluator_fields(
    definition: Definition, headers: Mapping[str, str], queue_names: Mapping[str, str] = {}
) -> JsonObject:
    """`headers` stands in for `definition.headers`, whose values are never written."""
    definition = definition.with_headers(headers)
    state = definition.state
    messages = [{role: text} for role, text in state.prompt]
    is_plain = len(messages) == 1 and PLAIN_ROLE in messages[0]
    fields: JsonObject = {
        "judge": None if definition.judge == JudgeSpec() else _judge(definition.judge),
        "state_format": None if state.template_format == "mustache" else state.template_format,
        "variables": state.variable_mapping or None,
        "state": messages[0][PLAIN_ROLE] if is_plain else messages or None,
        "mask": state.mask or None,
        "questions": {name: _question(asked) for name, asked in definition.questions.items()},
    }
    if student := definition.student:
        fields["student"] = student.model_dump(exclude_defaults=True) or True
    if escalation := definition.escalation:
        second, queue_id = escalation.judge, escalation.queue_id or ""
        target = (
            {"judge": _judge(second)} if second else {"queue": queue_names.get(queue_id, queue_id)}
        )
        fields["escalation"] = {"below": escalation.below} | target
    return without_nulls(fields)


def _judge(spec: JudgeSpec) -> JsonObject | str:
    fields = spec.model_dump(exclude={"headers"}, exclude_none=True)
    if spec.headers:
        fields["headers"] = spec.headers
    return fields["model"] if list(fields) == ["model"] else fields


def _question(question: Question) -> JsonObject:
    fields = write_out(question)
    if "options" in fields and set(fields["options"].values()) == {None}:
        fields["options"] = list(fields["options"])
    return fields


def policy_fields(policy: Policy, *, paused: bool) -> JsonObject:
    fields = policy.model_dump(exclude_defaults=True)
    if policy.filter is None:
        fields["filter"] = ""
    return fields | ({"paused": True} if paused else {})


def moment_text(moment: clock.Micros) -> str:
    text = clock.to_datetime(moment).isoformat().replace("+00:00", "Z")
    return text.removesuffix("T00:00:00Z")


def without_nulls(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def to_yaml(value: Any) -> str:
    """Any YAML parser reads this as we do: a word such as `no` is quoted."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def to_file(sections: JsonObject) -> str:
    """With an empty line between sections, and between their entries."""
    texts = (to_yaml({name: entries}).split("\n", 1) for name, entries in sections.items())
    return "\n".join(
        f"{heading}\n" + re.sub(r"\n(?=  [^ :])", "\n\n", entries) for heading, entries in texts
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = '"' if not text or _FRAGILE.search(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_number(self, number: float) -> yaml.ScalarNode:
        if number.is_integer():
            return self.represent_int(int(number))
        return self.represent_float(number)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(float, _Dumper.represent_number)
