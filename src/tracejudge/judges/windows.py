"""Reads a state of any length with a judge whose context is limited.

    reading = read(state, room=30_000)
    verdicts = [await ask(window, questions) for window in reading.windows]
    verdict = reading.merge(verdicts)

A state that fits is its own single window. A longer one becomes overlapping windows of text, each
of which holds every short field and one part of the long ones.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import Json, as_text
from tracejudge.domain.questions import Choice, Combine, Content, Noul, Question
from tracejudge.judges.fields import Field, fields_of, is_empty, without_media
from tracejudge.judges.protocol import Skipped

Count: TypeAlias = Callable[[str], int]
"""The number of tokens in a text."""

DEFAULT_COMBINE: Mapping[str, Combine] = {"noul": "any", "choice": "mean", "score": "mean"}
CEILING_IN_ROOMS = 16

_KEPT_SHARE = 0.6  # of a window, for the fields that are in every one
_OVERLAP_SHARE = 0.12  # of the rest
_MOST_CHARACTERS_PER_TOKEN = 16  # lets a huge state be refused without counting its tokens
_BREAKS = (re.compile(r"(?<=\n)|(?<=[.!?] )|(?<=[。！？])"), re.compile(r"(?<=[ ,])"))


def estimate_tokens(text: str) -> int:
    """For a judge whose tokenizer we do not have. It errs on the high side for prose."""
    return -(-len(text.encode()) // 3)


@dataclass(frozen=True, slots=True)
class Reading:
    windows: Sequence[Content]
    notes: Mapping[str, Json]

    def merge(self, verdicts: Sequence[Verdict]) -> Verdict:
        """One verdict from those of the windows, in their order."""
        if len(self.windows) == 1 and not self.notes:
            return verdicts[0]
        return Verdict(
            {
                name: self.combine([verdict.results[name] for verdict in verdicts])
                for name in verdicts[0].results
            },
            input_tokens=sum(verdict.input_tokens for verdict in verdicts),
            cost_usd=sum(verdict.cost_usd for verdict in verdicts),
        )

    def combine(self, results: Sequence[Answer | Failure]) -> Answer | Failure:
        """One question's result from those of the windows. A failure in any of them stands."""
        answers = []
        for result in results:
            if isinstance(result, Failure):
                return result
            answers.append(result)
        notes = {key: note for answer in answers for key, note in answer.notes.items()}
        last = answers[-1]
        if len(self.windows) == 1:
            return replace(last, notes={**notes, **self.notes})
        how = combine_of(last.question)
        chances = _combine(last.question, how, [answer.probabilities for answer in answers])
        return Answer(last.question, chances, last.model, {**notes, **self.notes, "combine": how})


def combine_of(question: Question) -> Combine:
    return question.combine or DEFAULT_COMBINE[question.type]


def read(
    state: Content,
    room: int,
    count: Count = estimate_tokens,
    ceiling: int | None = None,
    part: int | None = None,
) -> Reading:
    """Lay a state out in windows of at most `room` tokens.

    `part` narrows how much of the long fields a window holds, for a judge that overlooks details.
    Raises Skipped if it is empty, or longer than `ceiling` tokens (by default, 16 rooms).
    """
    ceiling = ceiling or CEILING_IN_ROOMS * room
    state, media = without_media(state)
    notes: dict[str, Json] = {"media_replaced": media} if media else {}
    text = as_text(state)
    if len(text) > ceiling * _MOST_CHARACTERS_PER_TOKEN or (size := count(text)) > ceiling:
        raise Skipped(
            f"The state is longer than the {ceiling:,} tokens that this judge reads "
            f"({len(text):,} characters). Narrow the state template, or choose another judge."
        )
    if is_empty(state):
        raise Skipped(
            "The state holds only media, and no text." if media else "The state is empty."
        )
    part = min(part or room, room)
    if size <= part:
        return Reading([state], notes)
    windows = _lay_out(fields_of(state), room, part, count)
    return Reading(windows, {**notes, "windows": len(windows)} if len(windows) > 1 else notes)


@dataclass(frozen=True, slots=True)
class _Piece:
    field: int
    text: str
    size: int


def _lay_out(fields: list[Field], room: int, part: int, count: Count) -> list[str]:
    sizes = [count(field.label) + count(field.text) + 1 for field in fields]
    kept = _fields_to_keep(sizes, int(room * _KEPT_SHARE))
    repeated = sum(sizes[index] for index in kept)
    room = min(room - repeated, max(part, repeated))  # or most of the work would be repetition
    overlap = max(1, int(room * _OVERLAP_SHARE))
    fields = [
        # A label that is too long to repeat is read once, as text.
        Field("", field.label + field.text) if count(field.label) > overlap else field
        for field in fields
    ]
    labels = [count(field.label) + 1 for field in fields]
    pieces = [
        _Piece(index, text, size)
        for index, field in enumerate(fields)
        if index not in kept
        for text, size in _cut(field.text, overlap, count)
    ]
    windows = []
    for span in _spans(pieces, labels, room, overlap):
        texts = {index: fields[index].text for index in kept}
        for piece in span:
            texts[piece.field] = texts.get(piece.field, "") + piece.text
        windows.append("\n".join(fields[i].label + texts[i].strip() for i in sorted(texts)))
    return windows


def _fields_to_keep(sizes: list[int], budget: int) -> set[int]:
    """The short fields. Those nearest an end go first: the reply and the request stand there."""
    kept, longest = set(), sizes.index(max(sizes))
    for index in sorted(range(len(sizes)), key=lambda i: min(i + 0.5, len(sizes) - 1 - i)):
        if index != longest and sizes[index] <= budget:
            kept.add(index)
            budget -= sizes[index]
    return kept


def _cut(text: str, most: int, count: Count, level: int = 0) -> Iterator[tuple[str, int]]:
    """Pieces of at most `most` tokens: sentences, or failing that words, or parts of words."""
    if (size := count(text)) <= most or len(text) == 1:
        yield text, size
        return
    middle = len(text) // 2
    parts = _BREAKS[level].split(text) if level < len(_BREAKS) else [text[:middle], text[middle:]]
    for part in parts:
        yield from _cut(part, most, count, level + 1)


def _spans(
    pieces: list[_Piece], labels: list[int], room: int, overlap: int
) -> Iterator[list[_Piece]]:
    """Runs of pieces that fit the room, packed from the end so that the last window is full."""
    spans, end = [], len(pieces)
    while True:
        start, used = end, 0
        while start > 0:
            piece = pieces[start - 1]
            opens_field = start == end or piece.field != pieces[start].field
            used += piece.size + opens_field * labels[piece.field]
            if used > room and start < end:
                break
            start -= 1
        spans.append(pieces[start:end])
        if start == 0:
            return reversed(spans)
        shared, previous_end, end = 0, end, start
        while end < previous_end - 1 and (shared := shared + pieces[end].size) <= overlap:
            end += 1


def _combine(question: Question, how: Combine, rows: list[tuple[float, ...]]) -> tuple[float, ...]:
    if how == "last":
        return rows[-1]
    if how == "mean":
        return tuple(sum(column) / len(rows) for column in zip(*rows, strict=True))
    # The extreme window, not a product over all: many faint doubts must not add up to a yes.
    extreme = max if how == "any" else min
    if isinstance(question, Noul):
        return extreme(rows, key=lambda row: row[0])
    if isinstance(question, Choice):
        peaks = [extreme(column) for column in zip(*rows, strict=True)]
        total = sum(peaks)
        return tuple(peak / total for peak in peaks) if total else _combine(question, "mean", rows)
    return extreme(rows, key=lambda row: sum(level * p for level, p in enumerate(row)))
