"""Trying an evaluator on recent runs, through the code that will run it. Nothing is stored."""

import asyncio
import math
import statistics
import time
from dataclasses import dataclass

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.answers import Verdict
from tracejudge.domain.errors import TooLarge
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import Policy, Rule
from tracejudge.domain.runs import Run
from tracejudge.domain.state import MissingValue, StateTemplate, Subject
from tracejudge.judges.protocol import Judge, JudgeError
from tracejudge.judges.windows import estimate_tokens
from tracejudge.rules import advice, drafts, editing
from tracejudge.rules.learning import escalation
from tracejudge.rules.learning.switches import notices_for
from tracejudge.rules.panel import Panel
from tracejudge.rules.places import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import rules, selection, subjects

SAMPLE_SIZE = 5
PATIENCE_SECONDS = 90
_TOKENS_PER_CALL = 260  # what Jev bills on top of the text
HEADROOM = 0.8
"""The share of a judge's measured speed that a suggested sampling rate uses."""


@dataclass(frozen=True)
class Trial:
    place: Place
    definition: Definition
    policy: Policy
    rule: Rule | None = None
    """The saved rule that this would replace."""
    size: int = SAMPLE_SIZE
    backfill_from: clock.Micros | None = None
    samples_from: clock.Micros = 0
    """How far back to look for samples. A filter that matches nothing reads all that way."""
    shared: Evaluator | None = None
    """The saved evaluator that a new rule would use."""


@dataclass
class Sample:
    subject: str
    run: Run
    """The run, or the thread's last turn."""
    state: str | None = None
    verdict: Verdict | None = None
    seconds: float | None = None
    problem: str | None = None
    """Why it would be skipped, or why the judge gave no answer."""


@dataclass
class Preview:
    samples: list[Sample]
    matches_last_day: int
    matches_per_second: float
    """Before sampling."""
    backfill_count: int | None
    warnings: list[str]
    notices: tuple[str, ...] = ()
    judged_per_second: float | None = None
    cost_each_usd: float | None = None

    @property
    def suggested_sampling_rate(self) -> float | None:
        """The highest that the judge keeps up with, rounded down to two figures."""
        if not self.judged_per_second:
            return None
        if HEADROOM * self.judged_per_second >= self.matches_per_second:
            return 1.0
        rate = HEADROOM * self.judged_per_second / self.matches_per_second
        scale: int = 10 ** (1 - math.floor(math.log10(rate)))
        return math.floor(rate * scale) / scale

    @property
    def backfill_cost_usd(self) -> float | None:
        if self.backfill_count is None or self.cost_each_usd is None:
            return None
        return self.backfill_count * self.cost_each_usd

    @property
    def backfill_seconds(self) -> float | None:
        if self.backfill_count is None or not self.judged_per_second:
            return None
        return self.backfill_count / self.judged_per_second


async def preview(workspace: Workspace, trial: Trial, *, ask_judge: bool = True) -> Preview:
    """Without `ask_judge`, the states are made but go nowhere."""
    saved = trial.rule.evaluator if trial.rule else trial.shared
    definition = trial.definition.following(workspace.definition_of(saved) if saved else None)
    editing.check_fit(definition, trial.policy, on_dataset=bool(trial.place.dataset_id))
    if trial.rule:
        edit = await drafts.draft_if_changed(workspace, trial.rule.evaluator, definition)
    else:
        edit = await drafts.draft(workspace, definition)
    judge = await workspace.judges.get(definition.judge)
    result = await workspace.database.read(_survey, trial, edit is not None)
    result.notices = await notices_for(workspace, definition)
    if ready := [sample for sample in result.samples if sample.state]:
        if ask_judge:
            result.judged_per_second = await _judge_all(workspace, judge, definition, saved, ready)
        result.cost_each_usd = _cost_each(judge, definition, ready)
    result.warnings += advice.on_spend_limit(trial.policy, judge.info)
    result.warnings += advice.on_answers(definition, [s.verdict for s in ready if s.verdict])
    rate = result.suggested_sampling_rate
    if rate is not None and rate < trial.policy.sampling_rate:
        result.warnings.append(
            f"About {result.matches_per_second:.2g} match each second, and the judge managed "
            f"{result.judged_per_second:.2g}. It would keep up at a sampling rate of {rate:g}."
        )
    return result


def _survey(connection: Connection, trial: Trial, is_edited: bool) -> Preview:
    place, now = trial.place, clock.now()
    known, on_dataset = place.projects(connection), bool(place.dataset_id)
    project_pks = [project.pk for project in known]
    unsampled = trial.policy.model_copy(update={"sampling_rate": 1.0})
    age = now - min((project.created_at for project in known), default=now)
    counts = {
        span: selection.count(connection, unsampled, on_dataset, project_pks, now - span)
        for span in (clock.HOUR, clock.DAY)
    }
    busiest = max(count / max(clock.MINUTE, min(span, age)) for span, count in counts.items())

    backfill_count = None
    if trial.backfill_from is not None:
        unedited = None if is_edited else trial.rule
        backfill_count = editing.count_since(
            connection, place, trial.policy, trial.backfill_from, unedited
        )

    own_evaluator = trial.rule.evaluator.id if trial.rule else None
    here = rules.search(connection, project_id=place.project_id, dataset_id=place.dataset_id)
    neighbours = [rule for rule in here if rule.evaluator.id != own_evaluator]
    warnings = [*advice.on_wording(trial.definition), *advice.on_keys(trial.definition, neighbours)]
    found = selection.latest(
        connection, unsampled, on_dataset, project_pks, trial.size, trial.samples_from
    )
    if not found:
        warnings.append("Nothing that has finished so far matches the filters.")
    samples = [sample for item in found if (sample := _sample(connection, trial, item))]
    return Preview(samples, counts[clock.DAY], busiest * clock.SECOND, backfill_count, warnings)


def _sample(connection: Connection, trial: Trial, found: selection.Candidate) -> Sample | None:
    template, id = trial.definition.state, found.subject
    loaded = subjects.load(
        connection, template, found.project_pk, [id], of_threads=trial.policy.threads
    )
    if id not in loaded:
        return None
    return rendered(template, id, loaded[id].subject)


def rendered(template: StateTemplate, id: str, subject: Subject) -> Sample:
    try:
        return Sample(id, subject.run, state=template.render(subject))
    except (MissingValue, TooLarge) as error:
        return Sample(id, subject.run, problem=str(error))


async def _judge_all(
    workspace: Workspace,
    judge: Judge,
    definition: Definition,
    saved: Evaluator | None,
    samples: list[Sample],
) -> float | None:
    """Returns how many states a second the judge could take."""
    slots = asyncio.Semaphore(judge.info.capacity)

    async def ask(panel: Panel, sample: Sample) -> None:
        state = sample.state or ""
        async with slots:
            asked_at, said = time.perf_counter(), Verdict({})
            try:
                study = await panel.study(sample.subject, state)
                if study.left:
                    said = await judge.judge(state, study.left, fresh=True)
                first = await panel.conclude(state, study, said)
            except JudgeError as error:
                sample.problem = str(error)
                return
            sample.seconds = time.perf_counter() - asked_at
        sample.verdict = escalation.marked(definition, first, "waiting")
        sample.verdict = await escalation.tried(workspace.judges, definition, state, first)

    problem = f"The judge gave no answer within {PATIENCE_SECONDS} seconds."
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            # Loading a model is not part of its speed, and goes on if we stop waiting.
            await asyncio.shield(workspace.judges.prepare(definition.judge))
            panel = await workspace.fitted_models.panel(
                saved.pk if saved else None, definition, judge.info
            )
            await asyncio.gather(*(ask(panel, sample) for sample in samples))
    except TimeoutError:
        pass
    except JudgeError as error:
        problem = str(error)
    for sample in samples:
        sample.problem = sample.problem or (None if sample.verdict else problem)

    if not (seconds := [sample.seconds for sample in samples if sample.seconds]):
        return None
    if judge.info.host:
        return judge.info.capacity / statistics.mean(seconds)
    return len(seconds) / max(seconds)  # they shared this machine's cores


def _cost_each(judge: Judge, definition: Definition, samples: list[Sample]) -> float:
    if costs := [sample.verdict.cost_usd for sample in samples if sample.verdict]:
        return statistics.mean(costs)
    asked = _TOKENS_PER_CALL + estimate_tokens(definition.model_dump_json(include={"questions"}))
    tokens = asked + statistics.mean(estimate_tokens(sample.state or "") for sample in samples)
    return tokens * judge.info.usd_per_million_tokens / 1e6
