"""Fitting one question's correction, and measuring it on labels that it has not seen."""

import asyncio
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import islice
from operator import attrgetter

from tracejudge.domain import clock, jsontext
from tracejudge.domain.questions import Question
from tracejudge.learning.examples import Example, fingerprint, no_opinion
from tracejudge.learning.fits import LABELS_FOR_A_HEAD, MOST_LABELS, CorrectionFit, Model
from tracejudge.learning.learner import Learner
from tracejudge.rules.learning.findings import CorrectionFindings
from tracejudge.rules.workspace import Workspace
from tracejudge.store.learning import fits
from tracejudge.store.learning.labelled import Labelled

Chances = tuple[float, ...]

MOST_UNSEEN = 300
"""Of the examples that a fit did not learn from, so many are run through it for a report card."""

_ONE_SITTING = clock.HOUR
_AT_ONCE = 8  # which leaves most of the child's room to live answers


def newest(oldest_first: Iterable[Labelled]) -> list[Labelled]:
    """As many as a fit takes, of those with a state.

    The order within one sitting means nothing, or worse: a file may be sorted by label. So the
    sitting that does not fit whole is sampled, by id, which is a digest.
    """
    labelled = [each for each in oldest_first if each.state is not None]
    if len(labelled) <= MOST_LABELS:
        return labelled
    edge = labelled[-MOST_LABELS].labelled_at
    later = [each for each in labelled if each.labelled_at > edge + _ONE_SITTING]
    sitting = [each for each in labelled if abs(each.labelled_at - edge) <= _ONE_SITTING]
    return sorted(sitting, key=attrgetter("id"))[: MOST_LABELS - len(later)] + later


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
    workspace: Workspace, question: Question, fit_id: str, examples: Sequence[Example]
) -> dict[str, Chances]:
    """By example id, the corrected probabilities from a fit that did not see the example.

    Any other is left out if its thread or its state was seen. Raises JudgeError.
    """
    stored = await workspace.database.read(fits.held_out, fit_id)
    found, later = await asyncio.to_thread(_tried_and_unseen, stored, examples)
    if later:
        model = await workspace.fitted_models.correction(fit_id, question)
        corrected = await corrected_all(workspace.fitted_models.learner, model, later)
        found |= {each.id: answer for each, answer in zip(later, corrected, strict=True)}
    return found


def _tried_and_unseen(
    held_out: str, examples: Sequence[Example]
) -> tuple[dict[str, Chances], list[Example]]:
    stored = jsontext.loads(held_out)
    chances, seen = stored["chances"], set(stored["seen"])
    tried = {each.id: tuple(chances[each.id]) for each in examples if each.id in chances}
    # Ids are digests, so the lowest are a fair sample, and the same one each time.
    others = sorted((each for each in examples if each.id not in tried), key=attrgetter("id"))
    unseen = (each for each in others if seen.isdisjoint(_ties(each)))
    return tried, list(islice(unseen, MOST_UNSEEN))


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
