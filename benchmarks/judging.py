"""What the judges' benchmarks share: the data, a run that can be resumed, and the measures."""

import argparse
import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from tracejudge.domain.answers import Answer
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Content, Question, Questions
from tracejudge.judges.protocol import Judge, Refused, Skipped
from tracejudge.judges.registry import Judges
from tracejudge.judges.retry import judge_with_retries

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_question(task: str) -> Question:
    return TypeAdapter(Question).validate_json(
        (DATA / "judge" / task / "question.json").read_text()
    )


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--judge", default="local", help="a judge's name")
    parser.add_argument("--keep", type=Path, help="a file of answers to add to and resume from")
    parser.add_argument("--seconds", type=float, help="start no more work after this long")
    return parser


class Run:
    """Asks a judge about states, and remembers each answer and the time that it took."""

    def __init__(self, judge: Judge, keep: Path | None, seconds: float | None) -> None:
        self.judge = judge
        self._keep = keep
        self._deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        kept = read_rows(keep) if keep and keep.exists() else []
        self._records = {record["key"]: record for record in kept}

    async def ask(self, job: str, states: Mapping[str, Content], questions: Questions) -> list[Row]:
        """Records of `id`, `seconds`, `tokens` and `answers`, for as many as time allowed."""
        keys = {id_: f"{self.judge.info.name}/{job}/{id_}" for id_ in states}
        todo = [id_ for id_, key in keys.items() if key not in self._records]
        size = self.judge.info.capacity
        for start in range(0, len(todo), size):
            if time.monotonic() > self._deadline:
                break
            ids, started = todo[start : start + size], time.perf_counter()
            replies = await asyncio.gather(*(self._one(states[id_], questions) for id_ in ids))
            seconds = (time.perf_counter() - started) / len(ids)
            for id_, reply in zip(ids, replies, strict=True):
                self._remember({"key": keys[id_], "id": id_, "seconds": seconds, **reply})
        return [self._records[key] for key in keys.values() if key in self._records]

    async def _one(self, state: Content, questions: Questions) -> Row:
        try:
            verdict = await judge_with_retries(self.judge, state, questions)
        except (Refused, Skipped):
            return {"tokens": 0, "answers": dict.fromkeys(questions)}
        answers = {
            name: result.probabilities if isinstance(result, Answer) else None
            for name, result in verdict.results.items()
        }
        return {"tokens": verdict.input_tokens, "answers": answers}

    def _remember(self, record: Row) -> None:
        self._records[record["key"]] = record
        if self._keep:
            with self._keep.open("a") as file:
                print(json.dumps(record), file=file)


@asynccontextmanager
async def start(arguments: argparse.Namespace) -> AsyncIterator[Run]:
    judges, spec = Judges(), JudgeSpec(model=arguments.judge)
    try:
        await judges.prepare(spec)
        yield Run(await judges.get(spec), arguments.keep, arguments.seconds)
    finally:
        await judges.close()


def calibration_error(confidences: ArrayLike, correct: ArrayLike) -> float:
    """Expected calibration error of the winner's probability, in ten bins of equal width."""
    chances = np.asarray(confidences)
    bins = np.minimum((chances * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, chances - np.asarray(correct))).sum() / len(chances))


def auc(scores: Sequence[float], truths: Sequence[bool]) -> float:
    values, is_true = np.asarray(scores), np.asarray(truths)
    gaps = values[is_true][:, None] - values[~is_true]
    return float((gaps > 0).mean() + (gaps == 0).mean() / 2)
