"""Learning presents itself as a judge: this one wraps any other."""

from collections.abc import Collection, Mapping

from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.questions import Content, Questions
from tracejudge.judges.protocol import Judge, JudgeInfo
from tracejudge.learning.examples import no_opinion
from tracejudge.learning.fits import Model
from tracejudge.learning.learner import Learner


class CorrectedJudge:
    """The judge's answers, each passed through its question's correction if it has one.

    The corrections named in `stand_ins` also learnt from rows that the judge failed at, such as
    text in a language that it cannot read. They answer such rows from the state alone.
    """

    def __init__(
        self,
        judge: Judge,
        learner: Learner,
        corrections: Mapping[str, Model],
        stand_ins: Collection[str] = (),
    ) -> None:
        self._judge = judge
        self._learner = learner
        self._corrections = corrections
        self._stand_ins = stand_ins

    @property
    def info(self) -> JudgeInfo:
        return self._judge.info

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        verdict = await self._judge.judge(state, questions, fresh=fresh)
        return await corrected(
            self._learner, state, questions, verdict, self._corrections, self._stand_ins
        )

    async def close(self) -> None:
        """The judge and the learner are shared, and are their owners' to close."""


async def corrected(
    learner: Learner,
    state: Content,
    questions: Questions,
    verdict: Verdict,
    corrections: Mapping[str, Model],
    stand_ins: Collection[str] = (),
) -> Verdict:
    answers = verdict.answers
    judged = {
        name: answers[name].probabilities if name in answers else no_opinion(question)
        for name, question in questions.items()
        if name in corrections and (name in answers or name in stand_ins)
    }
    if not judged:
        return verdict
    asked = [(corrections[name], chances) for name, chances in judged.items()]
    return verdict.with_results(
        {
            name: answers[name].corrected(chances)
            if name in answers
            else Answer(questions[name], chances, "correction", by="correction")
            for name, chances in zip(judged, await learner.correct(state, asked), strict=True)
        }
    )
