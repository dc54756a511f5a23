"""Pairing a file's entries with what the server has, where names need not be unique."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import TypeVar

Entry = TypeVar("Entry")


def match(
    entries: Mapping[Entry, tuple[str | None, Hashable]], stored: Mapping[str, Hashable]
) -> tuple[dict[Entry, str], dict[Entry, list[str]]]:
    """The id that each entry stands for, and the candidates of each entry that is ambiguous.

    `entries` gives each one's id, if it has one, and its name. `stored` gives names by id, oldest
    first. An id that the server knows decides. Otherwise the name does: namesakes pair up in
    order, which lets one server's export be applied again and again to another.
    """
    matched = {entry: id for entry, (id, _) in entries.items() if id is not None and id in stored}
    claimed = set(matched.values())
    free, wanting = defaultdict(list), defaultdict(list)
    for id, name in stored.items():
        if id not in claimed:
            free[name].append(id)
    for entry, (_, name) in entries.items():
        if entry not in matched:
            wanting[name].append(entry)
    ambiguous: dict[Entry, list[str]] = {}
    for name, namesakes in wanting.items():
        if len(namesakes) == len(free[name]):
            matched |= zip(namesakes, free[name], strict=True)
        elif free[name]:
            ambiguous |= dict.fromkeys(namesakes, free[name])
    return matched, ambiguous


def which_one(kind: str, ids: list[str]) -> str:
    return (
        f"It is not clear which of the server's {kind}s with this name is meant. Give the `id` of "
        f"one: {', '.join(ids[:10])}. `tracejudge export` shows them."
    )
