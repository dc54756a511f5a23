"""The job that asks the plain judge about labelled examples that have no answer yet.

Those are states from files, runs that were not sampled, runs that the student answered, and
everything after a rewording. It shares the judge's lane and spend limit with the live rules.
"""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.answers import Failure, Verdict
from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.judges import protocol
from tracejudge.rules.lane import Lane
from tracejudge.rules.reports.states import Wanted, prepare, wanted_of
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.judging import evaluators, results
from tracejudge.store.learning import fits, labelled, labelled_jobs
from tracejudge.store.learning import labelled_states as states
from tracejudge.store.learning.labelled_jobs import Job, Status

log = logging.getLogger(__name__)

STEP_SECONDS = 4.0
"""A job looks for news, such as an edit, after a step of about this length."""
WORK_PER_SURVEY = 10
"""Each step reads all the labels first, so with very many it must be longer to be worth that."""
AT_ONCE = 200
LONGEST_WAIT = clock.MINUTE
PATIENCE = clock.DAY


async def advance(workspace: Workspace, ids: list[str]) -> dict[str, clock.Micros]:
    """The timer's job."""
    due = await asyncio.gather(*(_step(workspace, id) for id in ids))
    return {id: at for id, at in zip(ids, due, strict=True) if at is not None}


async def _step(workspace: Workspace, id: str) -> clock.Micros | None:
    database = workspace.database
    job = await database.read(labelled_jobs.find, id)
    if not job or job.status == "cancelled":
        return None
    evaluator = await database.read(evaluators.get, job.evaluator_id)
    began = time.monotonic()
    wanted = await database.read(_unanswered, evaluator, job)
    surveyed_in = time.monotonic() - began
    seconds = max(STEP_SECONDS, WORK_PER_SURVEY * surveyed_in)
    step = _Step(workspace, job, evaluator, len(wanted), time.monotonic() + seconds)
    try:
        if wanted:
            await step.work_on(wanted)
    except UserError as error:
        step.status, step.reason = "stopped", str(error)
    due_at = await database.write(step.end)
    if not wanted:
        # Each new label sets the job off. Those that come meanwhile then share one survey.
        await asyncio.sleep(min(WORK_PER_SURVEY * surveyed_in, STEP_SECONDS))
    return due_at


def _unanswered(connection: Connection, evaluator: Evaluator, job: Job) -> list[Wanted]:
    wanted = wanted_of(labelled.examples(connection, evaluator, None, job.definition))
    # What has been answered so far is then a fair sample, and no one state can block the rest.
    random.shuffle(wanted)
    return wanted


@dataclass
class _Step:
    workspace: Workspace
    job: Job
    evaluator: Evaluator
    remaining: int
    ends_at: float
    asked: int = 0
    status: Status = "running"
    reason: str | None = None

    @property
    def definition(self) -> Definition:
        return self.job.definition or self.evaluator.definition

    async def work_on(self, wanted: list[Wanted]) -> None:
        database, job = self.workspace.database, self.job
        sealed = job.sealed_headers if job.definition else self.evaluator.sealed_headers
        headers = self.workspace.vault.unseal(sealed) if sealed else {}
        judge = await self.workspace.judges.get(self.definition.with_headers(headers).judge)
        lane, limit = self.workspace.lanes.of(judge), None
        await database.write(self._record, [], job.reason)
        for chunk in bulk.chunks(wanted, AT_ONCE):
            ready = await database.read(prepare, self.evaluator, self.definition, chunk)
            within = [each for each in ready if not each.rule.is_over_limit]
            limit = next((w.rule.limit_reason for w in ready if w.rule.is_over_limit), limit)
            # Half of the judge's slots stay free for live work.
            pending, width = iter(within), max(1, judge.info.capacity // 2)
            await asyncio.gather(*(self._ask_each(lane, pending) for _ in range(width)))
            answered = [each for each in within if each.verdict]
            self.remaining -= len(answered) + len(chunk) - len(ready)
            self.asked += len(answered)
            is_wanted = await database.write(self._record, answered, self.reason)
            if not is_wanted or self._is_over(lane):
                self.reason = self.reason or (lane.hold.reason if lane.hold else None)
                return
        if limit and not self.reason:
            self.status, self.reason = "stopped", limit

    def _is_over(self, lane: Lane) -> bool:
        return lane.is_paused or time.monotonic() > self.ends_at

    async def _ask_each(self, lane: Lane, pending: Iterator[Wanted]) -> None:
        for wanted in pending:
            if wanted.verdict is None:
                async with lane.slots:
                    if lane.is_paused:
                        return
                    wanted.verdict = await self._ask(lane, wanted)
                if self._is_over(lane):
                    return

    async def _ask(self, lane: Lane, wanted: Wanted) -> Verdict | None:
        questions = {key: self.definition.questions[key] for key in wanted.keys}
        try:
            return await lane.ask(wanted.state or "", questions)
        except (protocol.Skipped, protocol.Refused, protocol.Crashed) as error:
            return Verdict(dict.fromkeys(questions, Failure(str(error))))
        except protocol.JudgeError as error:
            self.reason = str(error)
            return None
        except Exception as error:
            log.exception("Judging a labelled example of evaluator %s failed", self.evaluator.id)
            failure = Failure(f"Judging failed: {type(error).__name__}.")
            return Verdict(dict.fromkeys(questions, failure))

    def _record(
        self, connection: Connection, answered: Sequence[Wanted], reason: str | None
    ) -> bool:
        replies = []
        spend: defaultdict[int, tuple[int, int, float]] = defaultdict(lambda: (0, 0, 0.0))
        for each in answered:
            verdict, rule_pk = each.verdict or Verdict({}), each.rule.pk
            replies.append(
                states.Reply(each.about, rule_pk, each.state, each.run_pks, verdict.results)
            )
            _, tokens, usd = spend[rule_pk]
            spend[rule_pk] = 0, tokens + verdict.input_tokens, usd + verdict.cost_usd
        if replies:
            states.record(connection, self.evaluator.pk, self.definition, replies)
            results.add_spend(connection, spend)
        cost = sum(usd for _, _, usd in spend.values())
        return labelled_jobs.note_progress(
            connection,
            self.job.id,
            "running",
            self.remaining,
            asked=len(answered),
            cost_usd=cost,
            reason=reason,
        )

    def end(self, connection: Connection) -> clock.Micros | None:
        """Returns when to take the next step, if there is one."""
        now, job, status = clock.now(), self.job, self.status
        stalled_for = 0 if self.asked else now - job.progressed_at
        if not self.remaining:
            status = "done"
        elif stalled_for > PATIENCE:
            status = "stopped"
        reason = (self.reason or (job.reason if stalled_for else None)) if self.remaining else None
        is_wanted = labelled_jobs.note_progress(
            connection, job.id, status, self.remaining, reason=reason
        )
        if is_wanted and status == "running":
            return now + min(stalled_for, LONGEST_WAIT)
        if job.asked + self.asked and not job.definition:
            fits.request(connection, self.evaluator.pk)
        return None
