"""The judge: one chosen by name, or one with its settings spelt out."""

from collections.abc import Collection

from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.manifests import headers
from tracejudge.web.controls import as_input
from tracejudge.web.evaluators.fields import Fields

SPELT_OUT = "*"
"""The choice that stands for a judge with settings. No judge can have it as a name."""

_SETTINGS = [name for name in JudgeSpec.model_fields if name != "headers"]


def show(spec: JudgeSpec, names: Collection[str]) -> JsonObject:
    """Headers may hold keys, so their values never reach a page."""
    name = spec.model or "local"
    is_named = name in names and spec in (
        JudgeSpec(model=spec.model, provider=provider) for provider in (None, "typesafe")
    )
    if is_named:
        return {"name": name} | dict.fromkeys(_SETTINGS, "")
    return {"name": SPELT_OUT} | {each: as_input(getattr(spec, each)) for each in _SETTINGS}


def read(form: Fields, stored: JudgeSpec, names: Collection[str]) -> JudgeSpec:
    fields = form.part("judge")
    if fields.is_untouched(show(stored, names)):
        return stored
    if fields["name"] != SPELT_OUT:
        # Settings that were typed before another judge was chosen are hidden, and do not count.
        is_same = fields["name"] == show(stored, names)["name"]
        return stored if is_same else JudgeSpec(model=fields["name"])
    given = {}
    for name in _SETTINGS:
        if text := fields.line(name):
            with fields.checking(name):
                given[name] = getattr(JudgeSpec.model_validate({name: text}), name)
    if not given.keys() & {"model", "base_url", "provider"}:
        fields.refuse("model", "Give a model, a base URL, or both.")
    return headers.filled(JudgeSpec(**given), stored, {})
