"""One conversation from a thread's turns, however much history each turn sent again.

Applications resend all of the history, a window of it or none, with or without tool calls. The
user's messages survive all of that, so they are what a turn is aligned by.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tracejudge.domain.messages import Message


@dataclass
class Exchange:
    """A user's message and everything up to the next one."""

    user: Message | None = None
    replies: list[Message] = field(default_factory=list)
    instructions: list[Message] = field(default_factory=list)
    """System messages first seen just before the user's."""
    errors: list[str] = field(default_factory=list)

    def messages(self) -> list[Message]:
        return [*self.instructions, *([self.user] if self.user else []), *self.replies]

    def answer(self) -> str:
        """What the assistant said, less its tool calls."""
        said = (m["content"] for m in self.replies if m["role"] == "assistant")
        return "\n\n".join(text for text in said if text.strip())


class Conversation:
    """Each turn takes time in proportion to its own size, however long the thread is."""

    def __init__(self) -> None:
        self.exchanges = [Exchange()]
        self._asked: list[str] = []
        self._known: set[str] = set()
        self._instructions: list[Message] = []

    def add_turn(self, sent: list[Message], returned: list[Message], error: str | None) -> None:
        # Graphs return their whole state: history, this turn's input, and then the replies.
        history_ends = _after_last_user(returned)
        if history_ends and (echo_ends := _after_last(returned, sent[-1:])):
            if echo_ends > len(sent):
                sent = [*(m for m in sent if m["role"] == "system"), *returned[:echo_ends]]
            history_ends, returned = 0, returned[echo_ends:]
        self._receive(sent)
        self._receive(returned[:history_ends])
        self._append(returned[history_ends:])
        last = self.exchanges[-1]
        (last.replies if last.replies or last.user else last.instructions).extend(
            self._instructions
        )
        self._instructions = []
        if error:
            last.errors.append(error)

    def _receive(self, sent: list[Message]) -> None:
        """Add what is new in messages that may begin with history."""
        spoken = [i for i, message in enumerate(sent) if message["role"] != "system"]
        users = [i for i in spoken if sent[i]["role"] == "user"]
        # The closing message is new even if it repeats the last, unless the turn is a retry.
        is_retry = len(spoken) > 1 and not self.exchanges[-1].replies
        old = users[:-1] if users and users[-1] == spoken[-1] and not is_retry else users

        new_from = 0
        overlap = _overlap(self._asked, [_key(sent[i]) for i in old])
        if not overlap:
            # The history is edited, summarised or short. It ends with a reply that we have seen.
            known = (i for i in spoken if sent[i]["role"] == "assistant")
            new_from = max((i + 1 for i in known if _key(sent[i]) in self._known), default=0)
            old = [i for i in old if i >= new_from]
            overlap = _overlap(self._asked, [_key(sent[i]) for i in old])
        if overlap:
            replies_from = old[overlap - 1] + 1
            new_from = next((i for i in users if i >= replies_from), len(sent))
            self._update_replies([m for m in sent[replies_from:new_from] if m["role"] != "system"])
        self._append([m for m in sent[:new_from] if m["role"] == "system"] + sent[new_from:])

    def _update_replies(self, resent: list[Message]) -> None:
        """History can hold more of the last exchange than its outputs did, such as tool calls."""
        exchange = self.exchanges[-1]
        keys = set(map(_key, resent))
        if len(resent) > len(exchange.replies) and keys.issuperset(map(_key, exchange.replies)):
            exchange.replies = []
            self._append(resent)
        elif known_until := _after_last(resent, exchange.replies[-1:]):
            self._append(resent[known_until:])
        elif exchange.replies and not _is_answer(exchange.replies[-1]):
            self._append([message for message in resent if _key(message) not in self._known])
        # Otherwise it is the same answer, reworded for storage.
        self._known |= keys

    def _append(self, messages: list[Message]) -> None:
        for message in messages:
            key = _key(message)
            if message["role"] == "user":
                self.exchanges.append(Exchange(message, instructions=self._instructions))
                self._instructions = []
                self._asked.append(key)
            elif message["role"] != "system":
                self.exchanges[-1].replies += [*self._instructions, message]
                self._instructions = []
            elif key not in self._known:
                self._instructions.append(message)
            self._known.add(key)


def _key(message: Message) -> str:
    """What stays the same when a message is stored and sent again."""
    text = message["content"].strip()
    if not text or message["role"] == "tool":
        calls = (call["id"] or str(call["function"]) for call in message.get("tool_calls", ()))
        text += "\0".join([message.get("tool_call_id", ""), *calls])
    return f"{message['role']}:{text}"


def _is_answer(message: Message) -> bool:
    return message["role"] != "tool" and not message.get("tool_calls")


def _after_last_user(messages: list[Message]) -> int:
    return max((i + 1 for i, m in enumerate(messages) if m["role"] == "user"), default=0)


def _after_last(messages: list[Message], wanted: list[Message]) -> int:
    keys = set(map(_key, wanted))
    return next((i for i in range(len(messages), 0, -1) if _key(messages[i - 1]) in keys), 0)


def _overlap(earlier: Sequence[str], later: Sequence[str]) -> int:
    """How many items that end `earlier` also begin `later`, by Knuth-Morris-Pratt."""
    if not later:
        return 0
    items = [*later, None, *earlier[-len(later) :]]
    border = [0] * len(items)
    for i in range(1, len(items)):
        length = border[i - 1]
        while length and items[i] != items[length]:
            length = border[length - 1]
        border[i] = length + (items[i] == items[length])
    return border[-1]
