"""Retrying in memory, for callers that have no durable queue: the CLI and the Python API."""

import asyncio
import random
import time

from tracejudge.domain.answers import Verdict
from tracejudge.domain.questions import Content, Questions
from tracejudge.judges.protocol import Crashed, Judge, RateLimited, Unavailable

ATTEMPTS = 4
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
RATE_LIMIT_SECONDS = 600.0
"""How long one state waits out rate limits, which do not count as attempts."""


async def judge_with_retries(judge: Judge, state: Content, questions: Questions) -> Verdict:
    give_up_at = time.monotonic() + RATE_LIMIT_SECONDS
    attempts, pause = 0, FIRST_PAUSE
    while True:
        wait = pause * random.uniform(0.75, 1)
        try:
            return await judge.judge(state, questions)
        except RateLimited as error:
            wait = max(wait, error.retry_after or 0)
            if time.monotonic() + wait > give_up_at:
                raise
        except (Unavailable, Crashed):
            attempts += 1
            if attempts == ATTEMPTS:
                raise
        await asyncio.sleep(wait)
        pause = min(2 * pause, LONGEST_PAUSE)
