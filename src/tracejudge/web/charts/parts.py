"""How a split divides what is counted, and the filter that finds each part again."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import NamedTuple, Protocol

from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.filters import Compare, Filter, Not
from tracejudge.domain.filters.tree import And
from tracejudge.store.charts.cells import OTHER, Label
from tracejudge.store.charts.reading import Tally

COLOURS = 8


class Part(NamedTuple):
    label: str
    tone: str
    terms: tuple[Filter, ...] = ()


class Division(NamedTuple):
    parts: list[Part]
    places: list[int | None]
    """The part of each of a tally's labels. None leaves it out."""


class Splitter(Protocol):
    def divide(self, tally: Tally) -> Division: ...


class Whole:
    def divide(self, tally: Tally) -> Division:
        return Division([Part("", "")], [None if label.superseded else 0 for label in tally.labels])


class ByMetadata:
    """A value has the same colour on every chart."""

    def __init__(self, key: str, tallies: Iterable[Tally]) -> None:
        counts: Counter[str | None] = Counter()
        for tally in tallies:
            for label, count in zip(tally.labels, tally.label_counts, strict=True):
                counts[label.part] += 0 if label.superseded else count
        named = sorted(commonest(counts))
        self._places = {value: place for place, value in enumerate([*named, OTHER, None])}

        # Unlike `eq`, `in` does not take a key for the start of nested ones.
        key_is = Compare("in", "metadata_key", (key,))
        is_set = And((key_is, Compare("exists", "metadata_value")))
        self._parts = [
            Part(value or '""', series(n), (key_is, Compare("eq", "metadata_value", value)))
            for n, value in enumerate(named)
        ]
        unnamed = And((*is_set.terms, *none_of("metadata_value", named)))
        self._parts += [Part("Other", "other", (unnamed,)), Part("Not set", "none", (Not(is_set),))]

    def divide(self, tally: Tally) -> Division:
        other = self._places[OTHER]
        places = [
            None if label.superseded else self._places.get(label.part, other)
            for label in tally.labels
        ]
        return Division(self._parts, places)


class ByVersion:
    """Each version counts its own last answer about a subject, even if a later one replaced it.

    Otherwise a backfill would leave the old version only what the new one had failed to judge.
    """

    def __init__(self, versions: Mapping[int, Evaluator]) -> None:
        self._versions = versions

    def divide(self, tally: Tally) -> Division:
        present = {label.version_pk for label in compress(tally.labels, tally.label_counts)}
        shown = [version for pk, version in sorted(self._versions.items()) if pk in present]
        shown = shown[-COLOURS:]
        if not shown:
            return Whole().divide(tally)
        has_several = len({version.pk for version in shown}) > 1
        parts = [
            Part(
                f"{version.name} v{version.version}" if has_several else f"v{version.version}",
                series(len(shown) - 1 - n),
                (
                    Compare("eq", "feedback_evaluator", version.id),
                    Compare("eq", "feedback_version", version.version),
                ),
            )
            for n, version in enumerate(shown)
        ]
        parts.append(Part("No version", "none", (Not(Compare("exists", "feedback_evaluator")),)))
        places = {version.version_pk: n for n, version in enumerate(shown)}

        def place_of(label: Label) -> int | None:
            if label.version_pk and label.version_pk in self._versions:
                return places.get(label.version_pk)
            return None if label.superseded else len(shown)

        return Division(parts, [place_of(label) for label in tally.labels])


def commonest(counts: Counter[str | None]) -> list[str]:
    """As many as there are colours for."""
    texts = [text for text in counts if text not in (None, OTHER) and counts[text]]
    return sorted(map(str, texts), key=lambda text: (-counts[text], text))[:COLOURS]


def none_of(field: str, values: list[str]) -> tuple[Filter, ...]:
    return (Not(Compare("in", field, tuple(values))),) if values else ()


def series(place: int) -> str:
    return f"series-{place + 1}"
