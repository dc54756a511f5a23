"""The state's template: its messages, variables and masking."""

from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.state import StateTemplate, masking
from tracejudge.manifests.values import PLAIN_ROLE
from tracejudge.web.controls import as_input, as_textarea
from tracejudge.web.evaluators.fields import Fields


def show(state: StateTemplate) -> JsonObject:
    masked = masking.KINDS if state.mask is True else state.mask or ()
    return {
        "messages": [
            {"role": as_input(role), "text": as_textarea(text)}
            for role, text in state.prompt or [(PLAIN_ROLE, "")]
        ],
        "format": state.template_format,
        "variables": [
            {"name": as_input(name), "path": as_input(path)}
            for name, path in state.variable_mapping.items()
        ],
        "mask": {kind: "on" if kind in masked else "" for kind in masking.KINDS},
    }


def read(form: Fields, stored: StateTemplate) -> StateTemplate:
    """After a mistake it gives the default, so that the rest of the form can be checked."""
    fields = form.part("state")
    if fields.is_untouched(show(stored)):
        return stored
    masked = [kind for kind in masking.KINDS if fields[f"mask.{kind}"]]
    written = {
        "prompt": [(m["role"], m["text"]) for m in fields.rows("messages") if m.line("text")],
        "template_format": fields["format"],
        "variable_mapping": _variables(fields),
        "mask": True if len(masked) == len(masking.KINDS) else masked or False,
    }
    with form.checking("state"):
        return StateTemplate.model_validate(written)
    return StateTemplate()


def _variables(fields: Fields) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name, row in fields.rows_by_name("variables", "variable").items():
        variables[name] = "input"  # so that a bad path is not reported at the template too
        with row.checking("path"):
            variables |= StateTemplate(variable_mapping={name: row.line("path")}).variable_mapping
    return variables
