"""A judge's headers. People put keys in them, so their values stay out of files and replies."""

import re
from collections.abc import Mapping

from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def filled(written: JudgeSpec, stored: JudgeSpec | None, variables: Mapping[str, str]) -> JudgeSpec:
    """`written` with real header values: the file's, a variable's, or else the stored ones."""
    # A stored value was meant for one address, and does not follow the evaluator to another.
    kept = stored.headers if stored and _address(stored) == _address(written) else {}
    if "headers" not in written.model_fields_set:
        return written.model_copy(update={"headers": kept})
    headers = {}
    for name, value in written.headers.items():
        if not (missing := [v for v in _VARIABLE.findall(value) if v not in variables]):
            headers[name] = _VARIABLE.sub(lambda found: variables[found[1]], value)
        elif name in kept:
            headers[name] = kept[name]
        else:
            raise Invalid(
                f"The server has no value of the header {name} for this evaluator and address. "
                f"Set {missing[0]} in the environment, and add `--env {missing[0]}`."
            )
    return written.model_copy(update={"headers": headers})


def _address(spec: JudgeSpec) -> tuple[str | None, ...]:
    return (spec.base_url,) if spec.base_url else (spec.provider or "typesafe", spec.model)


def variable_for(label: str, header: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", f"{label}_{header}").upper().lstrip("_0123456789")


def hidden(headers: Mapping[str, str], before: Mapping[str, str]) -> dict[str, str]:
    """What a difference shows in place of each value."""
    return {
        name: "(hidden)" if before.get(name, value) == value else "(hidden, changed)"
        for name, value in sorted(headers.items())
    }
