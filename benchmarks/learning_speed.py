"""A student taught by a judge, on eight questions together: what it takes, and the time it saves.

    python -m benchmarks.learning_speed [--learn 300] [--test 100] [--timed 32]

The states are the short user messages of `user_act`. The student is taught on training rows and
compared with the judge on test rows. Then other test rows are timed side by side: through the
judge alone, and through the student with the judge answering what it leaves.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

import numpy as np

from benchmarks import judging, learning
from tracejudge.domain.questions import Choice, Content, Noul, Questions, Score
from tracejudge.learning import audit
from tracejudge.learning.examples import Example
from tracejudge.learning.fits import Model
from tracejudge.learning.learner import CAPACITY, Learner

QUESTIONS: Questions = {
    "asks": Noul(instructions="Is the user asking a question?"),
    "thanks": Noul(instructions="Does the user thank the assistant?"),
    "task": Noul(instructions="Does the user want to find or book something?"),
    "ending": Noul(instructions="Is the user ending the conversation?"),
    "agrees": Noul(instructions="Does the user agree to something?"),
    "form": Choice(
        instructions="What is this message?", criteria=dict.fromkeys(["question", "statement"])
    ),
    "topic": Choice(
        instructions="What is this message about?",
        criteria=dict.fromkeys(["travel", "food", "entertainment", "something else"]),
    ),
    "mood": Score(instructions="How does the user feel?", criteria=["Bad", "Neutral", "Good"]),
}
TARGETS = (0.95, 0.9, 0.5)
"""The last is there so that all eight heads run when the student's own speed is timed."""


async def judged(run: judging.Run, split: str, rows: int) -> dict[str, list[Example]]:
    examples = learning.labelled("user_act", split)[:rows]
    records = await run.ask(f"eight/{split}", {e.id: e.state for e in examples}, QUESTIONS)
    if len(records) < len(examples):
        raise SystemExit(f"{len(records)} of {rows} {split} rows judged so far. Run it again.")
    return {
        name: [
            replace(example, label=None, judged=tuple(chances))
            for example, record in zip(examples, records, strict=True)
            if (chances := record["answers"][name])
        ]
        for name in QUESTIONS
    }


async def seconds_for(states: list[Content], work: Callable[[Content], Awaitable[object]]) -> float:
    slots, started = asyncio.Semaphore(CAPACITY), time.perf_counter()

    async def one(state: Content) -> None:
        async with slots:
            await work(state)

    await asyncio.gather(*map(one, states))
    return time.perf_counter() - started


async def compare(learner: Learner, model: Model, test: dict[str, list[Example]]) -> None:
    taken = []
    for name, examples in test.items():
        studied = [(await learner.study(model, e.state)).get(name, "") for e in examples]
        taken.append([not isinstance(said, str) for said in studied])
        agrees = [
            np.argmax(said) == example.answer
            for said, example in zip(studied, examples, strict=True)
            if not isinstance(said, str)
        ]
        print(f"  {name:8} takes {np.mean(taken[-1]):4.0%}, agrees on {sum(agrees)}/{len(agrees)}")
    print(f"  {np.mean(taken):.0%} of answers, {np.all(taken, axis=0).mean():.0%} of states whole")


async def main() -> None:
    parser = judging.parser(__doc__)
    parser.add_argument("--learn", type=int, default=300)
    parser.add_argument("--test", type=int, default=100)
    parser.add_argument("--timed", type=int, default=32)
    arguments = parser.parse_args()
    learner = Learner()
    async with judging.start(arguments) as run:
        train = await judged(run, "train", arguments.learn)
        test = await judged(run, "test", arguments.test)
        students = {}
        for target in TARGETS:
            started = time.perf_counter()
            fit = await learner.fit_student(QUESTIONS, train, target)
            print(f"Target {target:.0%}, fitted in {time.perf_counter() - started:.1f} s")
            if fit.model:
                students[target] = fit.model
                await compare(learner, fit.model, test)
        if arguments.timed:
            # States that the student has not met, as it remembers embeddings.
            unmet = [e.state for e in learning.labelled("user_act", "test")[arguments.test :]]
            await time_them(run, learner, students, unmet, arguments.timed)
    await learner.close()


async def time_them(
    run: judging.Run, learner: Learner, students: dict[float, Model], states: list[Content], n: int
) -> None:
    async def together(state: Content) -> None:
        said = await learner.study(students[TARGETS[0]], state)
        left = {name: q for name, q in QUESTIONS.items() if isinstance(said.get(name, ""), str)}
        if left:
            await run.judge.judge(state, left, fresh=True)

    await run.judge.judge("Hello.", QUESTIONS, fresh=True)
    few, many = states[:n], states[n:]
    alone = await seconds_for(few, lambda state: run.judge.judge(state, QUESTIONS, fresh=True))
    own = await seconds_for(many, lambda state: learner.study(students[TARGETS[-1]], state))
    rates = len(few) / alone, len(many) / own
    print(f"States a second: judge {rates[0]:.2f}, student {rates[1]:.0f}", end=", ")
    print(f"{rates[1] / rates[0]:.0f} times")
    if TARGETS[0] in students:
        both = await seconds_for(few, together)
        saved = (1 - both / alone) * (1 - audit.SHARE)
        print(f"{len(few)} states: judge {alone:.1f} s, with the student {both:.1f} s", end=". ")
        print(f"Less the audits, {saved:.0%} of the time is saved.")


if __name__ == "__main__":
    asyncio.run(main())
