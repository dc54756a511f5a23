"""What is learnt from: states with a label, a judge's answer, or both."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from tracejudge.domain.questions import Content, Question

_MOST_THREADS_JOINED = 3


@dataclass(frozen=True, slots=True)
class Example:
    """One state, as one question sees it. Outcomes are indices into `question.outcomes`."""

    id: str
    state: Content
    label: int | None = None
    judged: tuple[float, ...] | None = None
    """The judge's probabilities."""
    thread: str | None = None
    chosen: bool = False
    """Picked for being hard or informative. It is learnt from, but counts in no rate."""

    @property
    def answer(self) -> int | None:
        """The judge's likeliest outcome; the first on a tie."""
        return None if self.judged is None else self.judged.index(max(self.judged))


def no_opinion(question: Question) -> tuple[float, ...]:
    return (1 / len(question.outcomes),) * len(question.outcomes)


def fingerprint(state: Content) -> bytes:
    """The same for states that differ only in letter case, spacing or the order of keys."""
    text = json.dumps(state, sort_keys=True, ensure_ascii=False).casefold()
    words = text.replace("\\n", " ").replace("\\t", " ").replace("\\r", " ").split()
    return hashlib.sha256("".join(words).encode(errors="replace")).digest()


def groups_of(examples: Sequence[Example]) -> list[int]:
    """A number for each example, shared by all that a thread or a duplicate state connects.

    A stock phrase such as "Thanks", found in many threads, is a group apart from them. It says
    nothing of any one thread, and would join them all into one.
    """
    prints = [fingerprint(example.state) for example in examples]
    threads = defaultdict(set)
    for example, state in zip(examples, prints, strict=True):
        threads[state].add(example.thread)
    parents = list(range(len(examples)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first: dict[Hashable, int] = {}
    for index, (example, state) in enumerate(zip(examples, prints, strict=True)):
        is_stock = len(threads[state]) > _MOST_THREADS_JOINED
        for tie in filter(None, (state, None if is_stock else example.thread)):
            parents[root(index)] = root(first.setdefault(tie, index))
    return [root(index) for index in range(len(examples))]
