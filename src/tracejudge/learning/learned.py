"""Fitting corrections to a file's rows, for callers that have no database."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tracejudge.domain.answers import Verdict
from tracejudge.domain.questions import Questions
from tracejudge.ingest.rows import Row
from tracejudge.judges.protocol import Judge
from tracejudge.learning.examples import Example, no_opinion
from tracejudge.learning.fits import LABELS_FOR_A_HEAD, CorrectionFit
from tracejudge.learning.judges import CorrectedJudge
from tracejudge.learning.learner import Learner
from tracejudge.learning.rows import outcomes_in, thread_in


@dataclass(frozen=True, slots=True)
class Learned:
    """Corrections for one judge's answers to these questions."""

    judge_name: str
    questions: Questions = field(repr=False)
    fits: Mapping[str, CorrectionFit]
    """For each question. Only those that are `offered` are used."""
    stand_ins: frozenset[str]
    examples: Mapping[str, list[Example]] = field(repr=False)

    def correcting(self, judge: Judge, learner: Learner) -> Judge:
        models = {name: fit.model for name, fit in self.fits.items() if fit.offered and fit.model}
        return CorrectedJudge(judge, learner, models, self.stand_ins)


async def fit_corrections(
    learner: Learner, judge_name: str, questions: Questions, judged: list[tuple[Row, Verdict | str]]
) -> Learned:
    """From labelled rows, each with the judge's verdict or the reason that there is none."""
    answered: dict[str, list[Example]] = {name: [] for name in questions}
    failed: dict[str, list[Example]] = {name: [] for name in questions}
    for number, (row, verdict) in enumerate(judged):
        if isinstance(verdict, str):
            continue
        for name, label in outcomes_in(row, questions).items():
            answer = verdict.answers.get(name)
            chances = answer.probabilities if answer else no_opinion(questions[name])
            example = Example(str(number), row.state, label, chances, thread_in(row))
            (answered if answer else failed)[name].append(example)
    stand_ins = frozenset(name for name in questions if len(failed[name]) >= LABELS_FOR_A_HEAD)
    examples = {name: answered[name] + failed[name] * (name in stand_ins) for name in questions}
    fits = {name: await learner.fit_correction(q, examples[name]) for name, q in questions.items()}
    heads = frozenset(name for name in stand_ins if fits[name].kind == "head")
    return Learned(judge_name, questions, fits, heads, examples)
