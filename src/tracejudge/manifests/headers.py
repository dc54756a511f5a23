"""Headers and other secrets, whose values stay out of files and replies."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count

from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec
from tracejudge.manifests.problems import Problem
from tracejudge.manifests.reading import Node
from tracejudge.rules.drafts import headers_kept

SECRETS = ("url", "routing_key", "signing_secret")
"""A destination's, besides its headers."""

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LIKE_A_VARIABLE = re.compile(r"\$(?:[{(]{1,2} ?(?:env\.|secrets\.)?)?(\w+)")


def filled(written: JudgeSpec, stored: JudgeSpec | None, variables: Mapping[str, str]) -> JudgeSpec:
    """`written` with real header values: the file's, a variable's, or else the stored ones."""
    headers = headers_kept(stored, written)
    if "headers" in written.model_fields_set:
        headers = substituted(written.headers, headers, variables)
    return written.model_copy(update={"headers": headers})


def substituted(
    written: Mapping[str, str],
    kept: Mapping[str, str],
    variables: Mapping[str, str],
    noun: str = "the header",
) -> dict[str, str]:
    values = {}
    for name, text in written.items():
        if is_given(text, variables):
            values[name] = _VARIABLE.sub(lambda found: variables[found[1]], text)
        elif name in kept:
            values[name] = kept[name]
        else:
            missing = next(each for each in _VARIABLE.findall(text) if each not in variables)
            raise Invalid(
                f"The server has no value of {noun} {name} for this address. "
                f"Set {missing} in the environment, and add `--env {missing}`."
            )
    return values


def is_given(text: str, variables: Mapping[str, str]) -> bool:
    return all(name in variables for name in _VARIABLE.findall(text))


def unfilled(document: Node, variables: Collection[str]) -> Iterator[Problem]:
    """Variables that were sent, where the file has them in a way that would be taken for text."""
    for path, text in document.texts() if variables else ():
        is_secret = "headers" in path[-2:-1] or (path[0] == "destinations" and path[-1] in SECRETS)
        for name in _LIKE_A_VARIABLE.findall(_VARIABLE.sub("", text) if is_secret else text):
            if name in variables:
                elsewhere = "Variables are filled only in headers, and in a destination's secrets."
                advice = f"Write it as ${{{name}}}." if is_secret else elsewhere
                yield document.problem(path, f"{name} would not be filled in here. {advice}")


class Placeholders:
    """What an export has in place of each value: a variable of its own."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, owner: str, key: str) -> str:
        words = re.sub(r"[^A-Za-z0-9]+", "_", f"{owner}_{key}").upper()
        stem = words.lstrip("_0123456789") or "HEADER"
        candidates = (f"{stem}_{n}" if n > 1 else stem for n in count(1))
        self._taken.add(variable := next(each for each in candidates if each not in self._taken))
        return f"${{{variable}}}"


def hidden(headers: Mapping[str, str], before: Mapping[str, str]) -> dict[str, str]:
    """What a difference shows in place of each value."""
    return {
        name: "(hidden)" if before.get(name, value) == value else "(hidden, changed)"
        for name, value in sorted(headers.items())
    }
