"""From labelled examples that lack an answer to the states that the judge will read."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from tracejudge.domain.answers import Failure, Verdict
from tracejudge.domain.errors import TooLarge
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import Rule
from tracejudge.domain.state import MissingValue, StateTemplate
from tracejudge.domain.state import Subject as Judged
from tracejudge.store.judging import rules, selection, subjects
from tracejudge.store.learning.labelled import Labelled
from tracejudge.store.learning.labelled_states import Subject

LEFT_OUT = "The rule's filters leave it out, so it is not sent to the judge."


@dataclass
class Wanted:
    """One state, and the questions that have a label for it but no answer."""

    example: Labelled
    keys: list[str]
    rule: Rule = field(init=False)
    """The rule whose spend it adds to."""
    state: str | None = None
    run_pks: Collection[int] = ()
    verdict: Verdict | None = None

    @property
    def about(self) -> Subject:
        return self.example.about

    def fail(self, reason: str) -> None:
        self.verdict = Verdict(dict.fromkeys(self.keys, Failure(reason)))


def wanted_of(examples: Mapping[str, Sequence[Labelled]]) -> list[Wanted]:
    found: dict[Subject, Wanted] = {}
    for key, labelled in examples.items():
        for example in labelled:
            if example.is_unasked:
                found.setdefault(example.about, Wanted(example, [])).keys.append(key)
    return list(found.values())


def prepare(
    connection: Connection, evaluator: Evaluator, definition: Definition, wanted: Sequence[Wanted]
) -> list[Wanted]:
    """Each with its state, or a verdict that says why it has none. What is gone is left out."""
    uses = {rule.pk: rule for rule in rules.search(connection, evaluator_id=evaluator.id)}
    # States from files are paid for by a rule that is running, if there is one.
    payer = min(uses.values(), key=lambda rule: not rule.enabled, default=None)
    ready, by_place = [], defaultdict(list)
    for each in wanted:
        if (covering := each.example.rule) is None and payer:
            each.rule, each.state = payer, each.example.state
            ready.append(each)
        elif covering and covering.pk in uses:
            each.rule = uses[covering.pk]
            by_place[covering.pk, each.about.project_pk].append(each)
    for (rule_pk, project_pk), here in by_place.items():
        ready += _render(connection, uses[rule_pk], definition.state, project_pk, here)
    return ready


def _render(
    connection: Connection,
    rule: Rule,
    template: StateTemplate,
    project_pk: int,
    wanted: Sequence[Wanted],
) -> list[Wanted]:
    ids, of_threads = {each.about.id for each in wanted}, rule.policy.threads
    loaded = subjects.load(connection, template, project_pk, ids, of_threads=of_threads)
    unsampled = rule.policy.model_copy(update={"sampling_rate": 1.0}), bool(rule.dataset_id)
    traces = {each.example.trace_id or "" for each in wanted if not each.example.was_judged}
    (matches,) = selection.in_traces(connection, project_pk, traces, [unsampled])
    selected = {candidate.subject for candidate, _ in matches}
    ready = []
    for each in wanted:
        whole = loaded.get(each.about.id)
        subject = whole and _as_labelled(whole.subject, each.about.revision)
        if not subject:
            continue
        ready.append(each)
        each.run_pks = [run.pk for run in subject.turns or [subject.run]]
        if not each.example.was_judged and each.about.id not in selected:
            each.fail(LEFT_OUT)
            continue
        try:
            each.state = template.render(subject)
        except (MissingValue, TooLarge) as error:
            each.fail(str(error))
    return ready


def _as_labelled(subject: Judged, revision: int) -> Judged | None:
    """A thread may have gone on, and the label is about the turns that it had then."""
    if not revision:
        return subject if subject.run.finished_at else None
    turns = [turn for turn in subject.turns if (turn.finished_at or 0) <= revision]
    traces = {turn.trace_id for turn in turns}
    below = [run for run in subject.descendants if run.trace_id in traces]
    return Judged(turns[-1], below, turns) if turns else None
