"""An endpoint as a judge."""

import asyncio

from tracejudge.domain import jsontext
from tracejudge.domain.answers import Verdict
from tracejudge.domain.questions import Content, Questions
from tracejudge.judges import windows
from tracejudge.judges.protocol import JudgeInfo, Refused, SecretLookup
from tracejudge.judges.remote import decisions, logprobs, systemone
from tracejudge.judges.remote.connection import Connection, TooLong
from tracejudge.judges.remote.endpoints import Endpoint
from tracejudge.outbound.client import Client

_ASK = {"systemone": systemone.ask, "decisions": decisions.ask, "logprobs": logprobs.ask}

_FRAMING_TOKENS = 100  # for whatever the endpoint puts around the state and a question
_LEAST_ROOM = 200
_READ_IN_A_THREAD = 50_000  # characters; below this, the hand-over costs more than the reading


class RemoteJudge:
    def __init__(self, endpoint: Endpoint, client: Client, secrets: SecretLookup) -> None:
        self._connection = Connection(endpoint, client, secrets)
        self._ask = _ASK[endpoint.service.wire]
        self._context = endpoint.service.context_tokens

    @property
    def info(self) -> JudgeInfo:
        return self._connection.endpoint.info

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        self.info.limits.check(questions, self.info.name)
        room = self._room_beside(questions)
        ceiling = windows.CEILING_IN_ROOMS * room
        text, tokens = jsontext.as_text(state), 0
        while True:
            if len(text) < _READ_IN_A_THREAD:
                reading = windows.read(state, room, ceiling=ceiling)
            else:
                reading = await asyncio.to_thread(windows.read, state, room, ceiling=ceiling)
            verdicts = []
            try:
                for window in reading.windows:
                    verdicts.append(await self._ask(self._connection, window, questions, fresh))
                    tokens += verdicts[-1].input_tokens
            except TooLong:
                # We only estimate tokens, and the endpoint has the last word.
                room = min(room, windows.estimate_tokens(text)) // 2
                if room < _LEAST_ROOM:
                    raise
            else:
                cost = tokens * self.info.usd_per_million_tokens / 1e6
                return Verdict(reading.merge(verdicts).results, tokens, cost)

    def _room_beside(self, questions: Questions) -> int:
        sizes = {
            name: windows.estimate_tokens(jsontext.dumps([asked.instructions, asked.criteria]))
            for name, asked in questions.items()
        }
        longest = max(sizes, key=sizes.__getitem__)
        room = self._context - _FRAMING_TOKENS - sizes[longest]
        if room < _LEAST_ROOM:
            raise Refused(
                f"Question '{longest}' leaves no room for a state in the {self._context:,} tokens "
                f"that {self.info.name} reads."
            )
        return room

    async def close(self) -> None:
        """The client is shared, and closed by its owner."""
