"""The bundled evaluators, each with its measured accuracy if it has one."""

from dataclasses import asdict, dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from tracejudge.domain import jsontext
from tracejudge.domain.errors import NotFound
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests.entries import EvaluatorEntry
from tracejudge.manifests.reading import read

_DATA = Path(__file__).with_name("data")
MEASUREMENTS = _DATA / "measurements.json"


class UnknownTemplate(NotFound):
    """No bundled template has that name."""


@dataclass(frozen=True)
class Measurement:
    accuracy: float
    majority: float
    """The accuracy of always giving the commonest answer."""
    data_set: str
    rows: int
    model: str
    """The model behind `local`."""
    fingerprint: str
    """Of the definition that was measured."""


@dataclass(frozen=True)
class Template:
    name: str
    summary: str
    threads: bool
    """Whether it is meant for a rule that judges threads."""
    definition: Definition
    measurement: Measurement | None

    @property
    def accuracy(self) -> str:
        if not (found := self.measurement):
            return "unmeasured"
        return (
            f"{found.accuracy:.0%} on {found.rows} rows of {found.data_set} with {found.model} "
            f"(the commonest answer gets {found.majority:.0%})"
        )

    def to_json(self) -> JsonObject:
        return {
            "name": self.name,
            "summary": self.summary,
            "threads": self.threads,
            "accuracy": self.accuracy,
            "measurement": self.measurement and asdict(self.measurement),
            "evaluator": _written()[self.name]["evaluator"],
        }


@cache
def catalogue() -> tuple[Template, ...]:
    """A figure is shown only for the wording that it was measured on."""
    measured = [Measurement(**each) for each in jsontext.loads(MEASUREMENTS.read_bytes()).values()]
    by_fingerprint = {each.fingerprint: each for each in measured}
    found = []
    for name, written in _written().items():
        definition = EvaluatorEntry.model_validate(written["evaluator"]).definition
        measurement = by_fingerprint.get(fingerprint(definition))
        threads = written["judges"] == "threads"
        found.append(Template(name, written["summary"], threads, definition, measurement))
    return tuple(found)


def get(name: str) -> Template:
    for template in catalogue():
        if template.name == name:
            return template
    hint = did_you_mean(name, _written()) or f"There are {', '.join(_written())}."
    raise UnknownTemplate(f"There is no template named '{name[:100]}'. {hint}")


def fingerprint(definition: Definition) -> str:
    return sha256(definition.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


def overridden(entry: JsonObject) -> JsonObject:
    """An evaluator as a file has it, laid over the template that it names."""
    base: JsonObject = _written()[get(entry["template"]).name]["evaluator"]
    merged = base | entry
    if isinstance(entry.get("variables"), dict):
        merged["variables"] = base.get("variables", {}) | entry["variables"]
    if isinstance(entry.get("questions"), dict):
        merged["questions"] = questions = dict(base["questions"])
        for name, own in entry["questions"].items():
            if name not in questions:
                questions[name] = own
            elif own is None:
                del questions[name]
            else:
                questions[name] = questions[name] | own if isinstance(own, dict) else own
    return merged


@cache
def _written() -> JsonObject:
    document, _ = read((_DATA / "templates.yaml").read_bytes())
    return dict(document.value)
