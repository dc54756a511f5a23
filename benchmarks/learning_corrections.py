"""A judge's accuracy and calibration on `test.jsonl` once corrected by labels from `train.jsonl`.

    python -m benchmarks.learning_corrections [--curves] [--cross-validate] [TASK...]

A correction that is not offered is not used: the plain judge's answers are then counted. Each point
of a curve is the mean of `--draws` random subsets of the labels. `--cross-validate` gives the fit's
own figures from `train.jsonl` and never opens `test.jsonl`: use it to work on the recipe.
"""

import asyncio
import random
import time
from dataclasses import replace

import numpy as np

from benchmarks import judging, learning
from benchmarks.judge_accuracy import PUBLISHED, TASKS
from tracejudge.learning import models
from tracejudge.learning.correcting import fit_correction
from tracejudge.learning.examples import Example, no_opinion
from tracejudge.learning.features import Reader
from tracejudge.learning.fits import CorrectionFit

SIZES = (20, 50, 200, 600)


async def judged(run: judging.Run, task: str, split: str, most: int | None) -> list[Example]:
    question, examples = judging.read_question(task), learning.labelled(task, split)
    asked = examples[: most if split == "train" else None]
    states = {example.id: example.state for example in asked}
    records = await run.ask(f"{task}/{split}", states, {"answer": question})
    if len(records) < len(asked):
        raise SystemExit(f"{task}/{split}: {len(records)} rows judged so far. Run it again.")
    return [
        replace(example, judged=tuple(record["answers"]["answer"] or no_opinion(question)))
        for example, record in zip(asked, records, strict=True)
    ] + examples[len(asked) :]


def answers(reader: Reader, fit: CorrectionFit, examples: list[Example]) -> np.ndarray:
    plain = np.array([example.judged for example in examples])
    if not (fit.offered and fit.model):
        return plain
    correction = models.unpacked(fit.model.data)
    states, encoders = [example.state for example in examples], correction.encoders
    return correction.apply(reader.read(states, encoders).views if encoders else None, plain)


def figures(chances: np.ndarray, examples: list[Example]) -> tuple[float, float]:
    correct = chances.argmax(axis=1) == [example.label for example in examples]
    return correct.mean(), judging.calibration_error(chances.max(axis=1), correct)


def line(name: str, values: np.ndarray, remark: str = "") -> None:
    print(f"{name:26}{''.join(f'{value:9.3f}' for value in values)}  {remark}", flush=True)


def curve(reader: Reader, task: str, train: list[Example], test: list[Example], draws: int):
    """Accuracy at each size, and the share of the draws in which a correction was offered."""
    question, points = judging.read_question(task), []
    for size in SIZES:
        seeds = range(draws) if size < len(train) else ()
        subsets = [random.Random(seed).sample(train, size) for seed in seeds] or [train]
        fits = [fit_correction(reader, question, subset) for subset in subsets]
        results = [(figures(answers(reader, fit, test), test)[0], fit.offered) for fit in fits]
        points.append(np.mean(results, axis=0))
    return np.transpose(points)


async def main() -> None:
    parser = learning.parser(__doc__)
    parser.add_argument("tasks", nargs="*", default=[*TASKS, PUBLISHED])
    parser.add_argument("--curves", action="store_true")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--answers", type=int, help="ask the judge about only so many labels")
    parser.add_argument("--cross-validate", action="store_true")
    arguments = parser.parse_args()
    split = "train" if arguments.cross_validate else "test"
    async with judging.start(arguments) as run:
        data = {
            task: [await judged(run, task, part, arguments.answers) for part in ("train", split)]
            for task in arguments.tasks
        }

    columns = (0, *SIZES) if arguments.curves else ("plain", "ECE", "fitted", "ECE")
    print(f"{'task':26}{''.join(f'{column:>9}' for column in columns)}")
    results = {}
    with learning.reader(arguments.vectors) as reader:
        for task, (train, test) in data.items():
            test = [example for example in test if example.judged]
            plain = figures(np.array([example.judged for example in test]), test)
            if arguments.curves:
                accuracies, offered = curve(reader, task, train, test, arguments.draws)
                results[task] = [plain[0], *accuracies]
                line(task, results[task], "offered: " + " ".join(f"{x:.0%}" for x in offered))
                continue
            started = time.perf_counter()
            fit = fit_correction(reader, judging.read_question(task), train)
            seconds = time.perf_counter() - started
            if arguments.cross_validate:
                chances = np.array([fit.held_out[example.id] for example in test])
            else:
                chances = answers(reader, fit, test)
            results[task] = [*plain, *figures(chances, test)]
            kind = fit.kind if fit.offered else f"{fit.kind}, not offered"
            size = len(fit.model.data) / 1e6
            line(
                task, results[task], f"{kind}; {len(train)} labels, {seconds:.1f} s, {size:.1f} MB"
            )
    if counted := [values for task, values in results.items() if task in TASKS]:
        line(f"mean of {len(counted)}", np.mean(counted, axis=0))


if __name__ == "__main__":
    asyncio.run(main())
