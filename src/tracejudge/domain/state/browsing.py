"""The paths that a subject offers, for a person to pick from."""

from collections.abc import Iterator, Sequence
from itertools import islice

from tracejudge.domain.jsontext import Json
from tracejudge.domain.runs import Run
from tracejudge.domain.state.paths import DeadEnd, Path, spell, unpacked
from tracejudge.domain.state.printing import readable
from tracejudge.domain.state.subject import CONVERSATION_ROOTS, RUN_PARTS, Subject, Values, named

PREVIEW_LENGTH = 80
MAX_PATHS_PER_ROOT = 60
MAX_CHILD_NAMES = 30
MAX_DEPTH = 6


def paths_in(subject: Subject) -> list[tuple[str, str]]:
    """(path, preview) pairs, each path followed by those that continue it."""
    values = Values(subject)
    names = _names(subject.descendants)
    roots: list[Path] = [
        *((root,) for root in (*RUN_PARTS, "referenceOutput", *CONVERSATION_ROOTS)),
        *(("children", name, "last", part) for name in names for part in ("input", "output")),
    ]
    found = []
    for root in roots:
        try:
            value = values.at(root)
        except DeadEnd:
            continue
        found += [(spell(path), _preview(value)) for path, value in _nearest(root, value)]
    return found


def children_offered(descendants: Sequence[Run]) -> list[Run]:
    """Those whose payloads `paths_in` reads."""
    return [named(descendants, name)[-1] for name in _names(descendants)]


def _names(descendants: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.name for run in descendants))[:MAX_CHILD_NAMES]


def _nearest(root: Path, value: Json) -> list[tuple[Path, Json]]:
    """Breadth first, so that one large field does not crowd out the others."""
    nodes: list[tuple[tuple[int, ...], Path, Json]] = [((), root, value)]
    for place, path, node in nodes:
        if len(place) < MAX_DEPTH:
            inside = islice(_inside(node), MAX_PATHS_PER_ROOT - len(nodes))
            nodes += [((*place, i), (*path, step), v) for i, (step, v) in enumerate(inside)]
    return [(path, node) for _, path, node in sorted(nodes, key=lambda node: node[0])]


def _inside(value: Json) -> Iterator[tuple[str, Json]]:
    match unpacked(value):
        case dict(fields):
            steps = fields.items()
        case [only]:
            steps = {"last": only}.items()
        case [first, *_, last]:
            steps = {"first": first, "last": last}.items()
        case _:
            return
    yield from ((step, inner) for step, inner in steps if inner is not None)


def _preview(value: Json) -> str:
    text = " ".join(readable(value)[: 10 * PREVIEW_LENGTH].split())
    return text if len(text) <= PREVIEW_LENGTH else text[: PREVIEW_LENGTH - 1] + "…"
