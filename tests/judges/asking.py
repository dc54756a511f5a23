"""What the tests of judges ask, and of whom."""

from contextlib import asynccontextmanager

from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.judges.registry import Judges
from tracejudge.judges.settings import JudgeSettings

KEY = "ts-0123456789"
STATE = {"user": "My parcel is a week late.", "bot": "Sorry, I have reshipped it."}
QUESTIONS = {
    "apologised": Noul(instructions="Does `bot` apologise?", criteria={"true": "Says sorry"}),
    "topic": Choice(
        instructions="What is it about?", criteria={"delivery": "Shipping", "billing": None}
    ),
    "mood": Score(instructions="How upset is the user?", criteria=["calm", "irritated", "furious"]),
}
WIRE_QUESTIONS = {name: q.model_dump(exclude_none=True) for name, q in QUESTIONS.items()}


def compatible(server, **fields):
    return JudgeSpec(**{"provider": "typesafe_compatible", "base_url": server.url, **fields})


@asynccontextmanager
async def judges_at(server, *, key=KEY, saved=None, local=None, semif=None, **settings):
    """A registry whose hosted judges are all at this loopback server, with one key for any name."""

    async def secrets(name, url):
        return key if url.startswith(server.url) else None

    async def endpoints():
        return saved or {}

    settings = JudgeSettings(jev_base_url=server.url, gateway_base_url=server.url, **settings)
    judges = Judges(secrets, endpoints, settings, local=local, semif=semif)
    try:
        yield judges
    finally:
        await judges.close()
