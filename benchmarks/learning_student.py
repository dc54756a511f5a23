"""What a student takes and how often it is right, with the labels standing in for a judge.

    python -m benchmarks.learning_student [--target 0.95] [tasks] [strangers] [rare] [audit]

`tasks`: taught on each `train.jsonl`, and tried on `test.jsonl`. `strangers`: the same students on
the other tasks' test rows. `rare`: nouls with 2% positives, on small samples and on large ones.
`audit`: how soon the sequential test fails a student, by simulation.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks import judging, learning
from benchmarks.judge_accuracy import TASKS
from tracejudge.domain.questions import Choice, Noul, Question, Score
from tracejudge.learning import bounds, models
from tracejudge.learning.audit import Audit
from tracejudge.learning.examples import Example
from tracejudge.learning.features import Reader
from tracejudge.learning.fits import StudentFit
from tracejudge.learning.teaching import fit_student

RARE = 0.02
DECLINED = -1
POOLED: dict[str, tuple[str, Callable[[str], bool]]] = {
    "about a top-up": ("banking_intent", lambda outcome: "top" in outcome),
    "a refusal": ("refusal", lambda outcome: outcome == "true"),
    "a very bad review": ("sentiment", lambda outcome: outcome == "0"),
}
"""Nouls over every English task's rows together, as the task and the outcomes that are a yes."""


def answers(reader: Reader, fit: StudentFit, examples: list[Example]) -> np.ndarray:
    if not fit.model:
        return np.full(len(examples), DECLINED)
    student = models.unpacked(fit.model.data)
    studied = student.study(reader.read([e.state for e in examples], student.encoders))
    said = [each["answer"] for each in studied]
    return np.array([DECLINED if isinstance(s, str) else np.argmax(s) for s in said])


def shown(hits: np.ndarray) -> str:
    rate = bounds.rate(hits.tolist(), range(len(hits)))
    return f"{rate.value:.3f} ({rate.low:.3f}-{rate.high:.3f})" if rate else ""


def trial(
    reader: Reader, name: str, question: Question, train: list, test: list, target: float
) -> tuple[StudentFit, float]:
    fit = fit_student(reader, {"answer": question}, {"answer": train}, target)
    said, labels = answers(reader, fit, test), np.array([example.label for example in test])
    taken, standing = said != DECLINED, fit.questions["answer"]
    kept = (said == labels) | ~taken
    recalls = [shown(kept[labels == outcome]) for outcome in (0, 1) if isinstance(question, Noul)]
    figures = f"{shown((said == labels)[taken]):21}{'  '.join(recalls)}"
    print(
        f"{name:20}{len(train):6}{standing.share:9.0%}{taken.mean():7.0%}  "
        f"{figures if standing.qualified else standing.reason}",
        flush=True,
    )
    return fit, taken.mean()


def thinned(examples: list[Example]) -> list[Example]:
    """With only so many of the yeses that they are `RARE` of the rows."""
    yeses, noes = ([e for e in examples if e.label == outcome] for outcome in (0, 1))
    kept = random.Random(0).sample(yeses, round(len(noes) * RARE / (1 - RARE))) + noes
    return random.Random(0).sample(kept, len(kept))


def pooled(split: str, task: str, is_yes: Callable[[str], bool]) -> list[Example]:
    outcomes = list(judging.read_question(task).outcomes)
    return [
        replace(example, label=0 if other == task and is_yes(outcomes[example.label]) else 1)
        for other in TASKS
        if other != "topic_zh"
        for example in learning.labelled(other, split)
    ]


def rare_cases() -> Iterator[tuple[str, list[Example], list[Example]]]:
    """Test rows keep all their yeses: recall does not depend on how many there are."""
    for task in ("pii", "grounded", "refusal"):
        yield task, thinned(learning.labelled(task, "train")), learning.labelled(task, "test")
    for name, rule in POOLED.items():
        yield name, thinned(pooled("train", *rule)), pooled("test", *rule)


def audits_until_failure(agreement: float, target: float, seed: int) -> int:
    rng, audit, question = random.Random(seed), Audit(), Choice(criteria={"a": None, "b": None})
    while not audit.failed:
        audit = audit.after(question, target, 0, int(rng.random() > agreement))
    return audit.answered


def main() -> None:
    parser = learning.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["tasks", "strangers", "rare", "audit"])
    parser.add_argument("--target", type=float, default=0.95)
    arguments = parser.parse_args()
    tests = {task: learning.labelled(task, "test") for task in TASKS}
    header = f"{'':20}  rows expected  takes  agreement            recall of yes, no"

    with learning.reader(arguments.vectors) as reader:
        fits, shares = {}, []
        if {"tasks", "strangers"} & {*arguments.parts}:
            print(header)
            for task, test in tests.items():
                question, train = judging.read_question(task), learning.labelled(task, "train")
                fits[task], share = trial(reader, task, question, train, test, arguments.target)
                shares += [] if isinstance(question, Score) else [share]
            print(f"Mean share of the {len(shares)} noul and choice tasks: {np.mean(shares):.1%}")
        if "strangers" in arguments.parts:
            print(f"\n{'student of':16}{''.join(f'{task[:9]:>10}' for task in TASKS)}")
            for home in (task for task, fit in fits.items() if fit.model):
                cells = (
                    "" if task == home else f"{np.mean(answers(reader, fits[home], test) >= 0):.1%}"
                    for task, test in tests.items()
                )
                print(f"{home:16}{''.join(f'{cell:>10}' for cell in cells)}", flush=True)
        if "rare" in arguments.parts:
            print(f"\n{header}")
            for name, train, test in rare_cases():
                trial(reader, name, Noul(instructions=name), train, test, arguments.target)
    if "audit" in arguments.parts:
        print("\nagreement  mean audits until it steps back")
        for agreement in (arguments.target - fall for fall in (0, 0.05, 0.1, 0.2, 0.45)):
            counts = [audits_until_failure(agreement, arguments.target, n) for n in range(100)]
            print(f"{agreement:9.0%}{np.mean(counts):8.0f}")


if __name__ == "__main__":
    main()
