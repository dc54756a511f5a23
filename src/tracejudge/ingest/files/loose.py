"""Rows that are each one message, gathered into conversations. A log mixes many of those."""

from collections import OrderedDict
from dataclasses import dataclass, field
from operator import itemgetter

from tracejudge.domain.clock import Micros
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.ingest.files.records import Holder, Record, field_name, first_of
from tracejudge.ingest.files.transcripts import THREADS

MOST_HELD = 2**23
"""In characters. Past it, the conversation that has been silent longest is taken to be over."""
_COST_OF_A_ROW = 200


@dataclass(slots=True)
class Conversation:
    line: int
    holder: Holder | None
    thread: Json
    messages: list[tuple[Micros | None, JsonObject]] = field(default_factory=list)
    size: int = 0

    def as_row(self) -> JsonObject:
        """As a transcript, in the order of time: exports often have the newest first."""
        messages, times = self.messages, [time for time, _ in self.messages if time]
        if len(times) == len(messages):
            messages = sorted(messages[:: -1 if times[0] > times[-1] else 1], key=itemgetter(0))
        beside = self.holder.beside if self.holder else {}
        row = {field_name(name): value for name, value in beside.items()}
        row["messages"] = [message for _, message in messages]
        return row if self.thread is None else row | {"thread_id": self.thread}


class LooseMessages:
    def __init__(self) -> None:
        self._open: OrderedDict[str, Conversation] = OrderedDict()
        self._holder: Holder | None = None
        self._size = 0

    def add(self, record: Record, message: JsonObject, time: Micros | None) -> list[Conversation]:
        """Returns the conversations that are now over."""
        holder = record.within[-1] if record.within else None
        over = [] if holder is self._holder else self.take_all()
        self._holder = holder
        thread = message[name] if (name := first_of(message, THREADS)) else None
        key, size = as_text(thread), record.size + _COST_OF_A_ROW
        conversation = self._open.setdefault(key, Conversation(record.line, holder, thread))
        self._open.move_to_end(key)
        conversation.messages.append((time, message))
        conversation.size += size
        self._size += size
        while self._size > MOST_HELD:
            over.append(self._open.popitem(last=False)[1])
            self._size -= over[-1].size
        return over

    def take_all(self) -> list[Conversation]:
        over = sorted(self._open.values(), key=lambda each: each.line)
        self._open.clear()
        self._size = 0
        return over
