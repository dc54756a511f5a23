"""Fitting one question's correction, and measuring it on labels that it has not seen."""

import asyncio
from collections.abc import Sequence
from hashlib import blake2b

from tracejudge.domain import jsontext
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.questions import Question
from tracejudge.learning.examples import Example, fingerprint, no_opinion
from tracejudge.learning.fits import LABELS_FOR_A_HEAD, CorrectionFit, Model
from tracejudge.learning.learner import Learner
from tracejudge.rules.learning.findings import CorrectionFindings
from tracejudge.rules.workspace import Workspace
from tracejudge.store import fits
from tracejudge.store.labelled import Labelled

Chances = tuple[float, ...]

_AT_ONCE = 8  # which leaves most of the child's room to live answers


def usable(labelled: Sequence[Labelled]) -> list[Example]:
    """Those that the judge has answered, as the question now stands."""
    return [_example(each, each.probabilities) for each in labelled if _is_answered(each)]


def stands_in(labelled: Sequence[Labelled]) -> bool:
    """Whether the judge has failed at enough of them, such as a language, for a head to learn."""
    return sum(map(_is_failed, labelled)) >= LABELS_FOR_A_HEAD


def to_learn_from(question: Question, labelled: Sequence[Labelled]) -> list[Example]:
    if not stands_in(labelled):
        return usable(labelled)
    return [
        _example(each, each.probabilities or no_opinion(question))
        for each in labelled
        if _is_answered(each) or _is_failed(each)
    ]


def _is_answered(each: Labelled) -> bool:
    return each.state is not None and each.probabilities is not None


def _is_failed(each: Labelled) -> bool:
    return each.state is not None and each.probabilities is None and each.problem is not None


def _example(each: Labelled, judged: Chances | None) -> Example:
    chosen = not each.is_representative
    return Example(each.id, each.state or "", each.label, judged, each.thread, chosen)


def digest_of(examples: Sequence[Example]) -> str:
    return digest(sorted((each.id, each.label, each.chosen, each.answer) for each in examples))


def findings_of(
    fit: CorrectionFit, basis: str, inputs: str, labelled: Sequence[Labelled]
) -> CorrectionFindings:
    names = CorrectionFindings.__struct_fields__
    return CorrectionFindings(
        basis,
        inputs,
        models=tuple(sorted({each.model for each in labelled if each.model})),
        stands_in=fit.kind == "head" and stands_in(labelled),
        **{name: getattr(fit, name) for name in names if hasattr(fit, name)},
    )


def held_out_text(fit: CorrectionFit, examples: Sequence[Example]) -> str:
    chances = {id: [round(p, 5) for p in each] for id, each in fit.held_out.items()}
    seen = sorted({tie for example in examples for tie in _ties(example)})
    return jsontext.dumps({"chances": chances, "seen": seen})


async def out_of_sample(
    workspace: Workspace, evaluator: Evaluator, key: str, fit_id: str, examples: Sequence[Example]
) -> dict[str, Chances]:
    """By example id, the corrected probabilities from a fit that did not see the example.

    One labelled since is left out if its thread or its state was seen. Raises JudgeError.
    """
    stored = jsontext.loads(await workspace.database.read(fits.held_out, fit_id))
    chances, seen = stored["chances"], set(stored["seen"])
    found = {each.id: tuple(chances[each.id]) for each in examples if each.id in chances}
    later = [each for each in examples if each.id not in found and seen.isdisjoint(_ties(each))]
    if later:
        model = await workspace.heads.correction(fit_id, evaluator.definition.questions[key])
        corrected = await corrected_all(workspace.heads.learner, model, later)
        found |= {each.id: answer for each, answer in zip(later, corrected, strict=True)}
    return found


async def corrected_all(learner: Learner, model: Model, judged: Sequence[Example]) -> list[Chances]:
    corrected: list[Chances] = []
    for start in range(0, len(judged), _AT_ONCE):
        calls = (
            learner.correct(each.state, [(model, each.judged or ())])
            for each in judged[start : start + _AT_ONCE]
        )
        corrected += [chances for (chances,) in await asyncio.gather(*calls)]
    return corrected


def _ties(example: Example) -> list[str]:
    """Digests, because a fit outlives the traces that it was made from."""
    ties = [fingerprint(example.state).hex(), example.thread]
    return [digest(tie) for tie in ties if tie]


def digest(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=8).hexdigest()
