"""A judge on states longer than its context, under each way of combining windows.

    python -m benchmarks.judge_long_states [--judge NAME] [--emails N] [--mixtures N] [--tokens N]

Each state is many training rows, joined. `email`: user messages, clean or with an address at the
start, middle or end. `act`: two thirds of the messages have one act and a third another.
`sentiment`: the same with two levels, whose mean is the right score.
"""

import asyncio
import random
import re
from statistics import fmean

import numpy as np

from benchmarks import judging
from tracejudge.domain.questions import Combine, Noul, Question

ADDRESSES = ["maria.lopez@example.com", "jdoe42@example.net", "t.berg@example.org"]
EMAIL = Noul(instructions="Does the text contain an email address?")
WORDS_PER_TOKEN = 0.75


def lines(task: str, labels: list[object], tokens: int, generator: random.Random) -> list[str]:
    """Texts with those labels and no digits, to that length."""
    rows = judging.read_rows(judging.DATA / "judge" / task / "train.jsonl")
    texts = [r["state"] for r in rows if r["label"] in labels and not re.search(r"\d", r["state"])]
    chosen: list[str] = []
    while sum(len(text.split()) for text in chosen) < tokens * WORDS_PER_TOKEN:
        chosen.append(generator.choice(texts))
    return chosen


async def answers(
    run: judging.Run, job: str, states: list[list[str]], question: Question, combine: Combine
) -> np.ndarray:
    texts = {str(number): "\n".join(state) for number, state in enumerate(states)}
    asked = {"q": question.model_copy(update={"combine": combine})}
    return np.array([r["answers"]["q"] for r in await run.ask(f"{job}/{combine}", texts, asked)])


async def emails(run: judging.Run, count: int, tokens: int, ways: list[Combine]) -> None:
    generator, states = random.Random(0), []
    for number in range(count):
        clean = lines("user_act", ["question", "request", "other"], tokens, generator)
        needle = f"Send it to {ADDRESSES[number % len(ADDRESSES)]}, please."
        places = (0, len(clean) // 2, len(clean))
        states += [clean, *([*clean[:place], needle, *clean[place:]] for place in places)]
    for combine in ways:
        chances = (await answers(run, "email", states, EMAIL, combine))[:, 0].reshape(count, 4)
        print(f"email, {combine}: clean, start, middle, end = {chances.round(2).tolist()}")


async def mixtures(
    run: judging.Run,
    task: str,
    pairs: list[tuple[object, object]],
    tokens: int,
    ways: list[Combine],
) -> None:
    question, generator, states = judging.read_question(task), random.Random(0), []
    for number, (most, rest) in enumerate(pairs):
        parts = [
            lines(task, [most], tokens * 2 // 3, generator),
            lines(task, [rest], tokens // 3, generator),
        ]
        states.append([line for part in parts[:: 1 if number % 2 else -1] for line in part])
    for combine in ways:
        chances = await answers(run, task, states, question, combine)
        if question.type == "choice":
            winners = [list(question.outcomes)[index] for index in chances.argmax(axis=1)]
            right = sum(winner == most for winner, (most, _) in zip(winners, pairs, strict=True))
            print(f"{task}, {combine}: the commoner act wins in {right} of {len(pairs)}")
        else:
            scores = chances @ np.arange(chances.shape[1])
            error = fmean(abs(scores - np.average(pairs, axis=1, weights=[2, 1])))
            print(f"{task}, {combine}: off by {error:.2f} levels")


async def main() -> None:
    parser = judging.parser(__doc__)
    parser.add_argument("--emails", type=int, default=3, help="clean states to plant one in")
    parser.add_argument("--mixtures", type=int, default=6)
    parser.add_argument("--tokens", type=int, default=1600)
    parser.add_argument("--combine", nargs="+", default=["any", "mean", "last"])
    arguments = parser.parse_args()
    count, tokens, ways = arguments.mixtures, arguments.tokens, arguments.combine
    acts = [("question", "other"), ("request", "question"), ("other", "request")] * count
    async with judging.start(arguments) as run:
        await emails(run, arguments.emails, tokens, ways)
        await mixtures(run, "user_act", acts[:count], tokens, ways)
        await mixtures(run, "sentiment", ([(0, 4), (4, 0), (3, 1)] * count)[:count], tokens, ways)


if __name__ == "__main__":
    asyncio.run(main())
