"""A judge's accuracy, calibration error and speed on the labelled tasks, with no learning.

    python -m benchmarks.judge_accuracy [--judge NAME] [--split train] [--rows N] [TASK...]

The answer is the likeliest outcome, and a row with no answer counts as wrong. `--reorder N` asks
the first N rows of each choice again with the options shuffled.
"""

import asyncio
import random
from collections import Counter
from statistics import fmean

import numpy as np

from benchmarks import judging
from benchmarks.judging import Row, Run
from tracejudge.domain.errors import Invalid
from tracejudge.domain.questions import Choice, Noul, Question

TASKS = [
    *("user_act", "pii", "grounded", "refusal"),
    *("sentiment", "reply_quality", "topic_zh", "banking_intent"),
]
PUBLISHED = "banking_intent_published"


def winner(question: Question, record: Row) -> str | None:
    chances = record["answers"]["answer"]
    return list(question.outcomes)[np.argmax(chances)] if chances else None


def outcome(question: Question, row: Row) -> str:
    return str(row["label"]).lower() if isinstance(question, Noul) else str(row["label"])


def ranking(question: Question, records: list[Row], rows: list[Row]) -> str:
    """How well the number that becomes feedback orders the rows."""
    chances = np.array([record["answers"]["answer"] for record in records])
    labels = [row["label"] for row in rows]
    if isinstance(question, Noul):
        return f"AUC {judging.auc(chances[:, 0], labels):.2f}"
    scores = chances @ np.arange(chances.shape[1])
    return f"r {np.corrcoef(scores, labels)[0, 1]:.2f}, MAE {np.abs(scores - labels).mean():.2f}"


async def reordering(run: Run, job: str, question: Choice, rows: list[Row]) -> str:
    options = list(question.criteria.items())
    random.Random(0).shuffle(options)
    shuffled = question.model_copy(update={"criteria": dict(options)})
    states = {row["id"]: row["state"] for row in rows}
    before = await run.ask(job, states, {"answer": question})
    after = await run.ask(f"{job}/shuffled", states, {"answer": shuffled})
    pairs = list(zip(before, after, strict=False))
    changed = sum(winner(question, old) != winner(shuffled, new) for old, new in pairs)
    return f"{changed} of {len(pairs)} change on reordering"


async def measure(
    run: Run, task: str, split: str, most: int | None, reorder: int
) -> tuple[float, float] | None:
    """Print the task's line, and return its accuracy and calibration error."""
    question, job = judging.read_question(task), f"{task}/{split}"
    try:
        run.judge.info.limits.check({task: question}, run.judge.info.name)
    except Invalid as error:
        print(f"{task:26}{error}")
        return None
    rows = {row["id"]: row for row in judging.read_rows(judging.DATA / f"judge/{job}.jsonl")[:most]}
    states = {id_: row["state"] for id_, row in rows.items()}
    records = await run.ask(job, states, {"answer": question})
    answered = [record for record in records if record["answers"]["answer"]]
    if not answered:
        print(f"{task:26}no answers")
        return None

    asked = [rows[record["id"]] for record in answered]
    correct = [
        winner(question, record) == outcome(question, row)
        for record, row in zip(answered, asked, strict=True)
    ]
    accuracy = sum(correct) / len(records)
    error = judging.calibration_error([max(r["answers"]["answer"]) for r in answered], correct)
    majority = max(Counter(rows[r["id"]]["label"] for r in records).values()) / len(records)
    rate = 1 / fmean(record["seconds"] for record in records)
    if not isinstance(question, Choice):
        remark = ranking(question, answered, asked)
    else:
        remark = await reordering(run, job, question, asked[:reorder]) if reorder else ""
    print(
        f"{task:26}{len(records):5}{len(records) - len(answered):7}{majority:10.3f}"
        f"{accuracy:10.3f}{error:7.3f}{rate:13.1f}  {remark}",
        flush=True,
    )
    return accuracy, error


async def main() -> None:
    parser = judging.parser(__doc__)
    parser.add_argument("tasks", nargs="*", default=[*TASKS, PUBLISHED])
    parser.add_argument("--split", choices=["test", "train"], default="test")
    parser.add_argument("--rows", type=int, help="only the first so many rows of each task")
    parser.add_argument("--reorder", type=int, default=0)
    arguments = parser.parse_args()
    tasks = [task for task in arguments.tasks if (task, arguments.split) != (PUBLISHED, "train")]

    async with judging.start(arguments) as run:
        print(f"{'task':26} rows failed  majority  accuracy    ECE  decisions/s")
        results = {
            task: await measure(run, task, arguments.split, arguments.rows, arguments.reorder)
            for task in tasks
        }
    if counted := [result for task, result in results.items() if result and task in TASKS]:
        accuracy, error = np.mean(counted, axis=0)
        print(f"{f'mean of {len(counted)}':48}{accuracy:10.3f}{error:7.3f}")
    if results.get(PUBLISHED):
        print(f"Published for {PUBLISHED}: Jev 1.13 0.764 (ECE 0.125), Laya 0.382 (ECE 0.511)")


if __name__ == "__main__":
    asyncio.run(main())
