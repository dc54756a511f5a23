"""How a rule is getting on: what the list shows at a glance, and its page in full."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import model_change
from tracejudge.domain.rules import BaseRule, Rule
from tracejudge.judges.protocol import JudgeInfo
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import backfills, evaluators, logs
from tracejudge.store.judging.backfills import Backfill

LONG_LOG = 100_000
CAUSES = {
    "missing_value": "A path in the state has no value",
    "unfit_state": "The state is empty or too long",
    "spend_limit": "The weekly limit was spent",
    "unanswered": "The judge left questions unanswered",
    "refused": "The judge rejected the request",
    "unavailable": "The judge is unreachable or faulty",
    "crash": "The judge's process died",
    "internal": "A fault in tracejudge",
    "rate_limited": "The judge asks us to slow down",
    "not_ready": "The judge lacks its key or model",
    "denied": "The judge refuses the key",
    "idle": "Waiting for the thread to go quiet",
    "settling": "Waiting for child runs",
    "escalated": "Waiting for the second judge",
    "second_judge": "The second judge has not answered",
}


class Badge(NamedTuple):
    text: str
    tone: str


@dataclass(frozen=True)
class Progress:
    """What evaluators' rules and automations have in common."""

    activity: logs.Activity
    backfills: list[Backfill]
    """Oldest first."""

    @property
    def queued(self) -> int:
        return self.activity.counts.get("queued", 0)

    @property
    def unanswered(self) -> int:
        ended = (causes for status, causes in self.activity.causes.items() if status != "queued")
        return sum(sum(causes.values()) for causes in ended)

    @property
    def running_backfill(self) -> Backfill | None:
        return next((each for each in self.backfills if each.status == "running"), None)

    @property
    def seconds_between_polls(self) -> int:
        """Counting a long log is real work for the database."""
        if sum(self.activity.counts.values()) > LONG_LOG:
            return 10
        return 1 if self.queued or self.running_backfill else 3

    @property
    def working_badge(self) -> Badge:
        return Badge("Backfilling", "accent") if self.running_backfill else Badge("Active", "good")


@dataclass(frozen=True)
class Standing(Progress):
    rule: Rule
    judge: JudgeInfo | None
    judge_problem: str | None
    """What stops the judge, even before it has been asked anything."""
    model_change: str | None

    @property
    def stopped_because(self) -> str | None:
        return self.rule.stopped_because or self.judge_problem

    @property
    def may_need_a_key(self) -> bool:
        """No key helps a judge that cannot be reached."""
        is_unreachable = self.rule.hold and self.rule.hold.cause == "unavailable"
        return bool(self.judge and self.judge.host and not is_unreachable)

    @property
    def badge(self) -> Badge:
        if not self.rule.enabled:
            return Badge("Paused", "")
        if self.rule.is_over_limit:
            return Badge("Limit reached", "warning")
        if self.stopped_because:
            return Badge("Stopped", "bad")
        if self.activity.causes.get("queued", {}).keys() & {"unavailable", "rate_limited"}:
            return Badge("Retrying", "warning")
        return self.working_badge


def progress_of(
    connection: Connection, every: Sequence[BaseRule], count_done: bool
) -> list[tuple[logs.Activity, list[Backfill]]]:
    """The fields of each rule's `Progress`."""
    past = defaultdict(list)
    for backfill in backfills.of_rules(connection, [rule.pk for rule in every]):
        past[backfill.rule_pk].append(backfill)
    return [
        (logs.activity(connection, rule.pk, count_done=count_done), past[rule.pk]) for rule in every
    ]


async def standings_of(
    workspace: Workspace, every: Sequence[Rule], *, count_done: bool = False
) -> list[Standing]:
    read = workspace.database.read
    models = await read(evaluators.models, [rule.evaluator.version_pk for rule in every])
    return [
        Standing(
            *progress,
            rule,
            *await _judge_of(workspace, rule),
            model_change(models.get(rule.evaluator.version_pk, {})),
        )
        for rule, progress in zip(every, await read(progress_of, every, count_done), strict=True)
    ]


async def _judge_of(workspace: Workspace, rule: Rule) -> tuple[JudgeInfo | None, str | None]:
    spec = rule.evaluator.definition.judge
    try:
        info = (await workspace.judge_of(rule.evaluator)).info
        is_ready = await workspace.judges.is_ready(spec)
    except UserError as error:
        return None, str(error)
    if is_ready or not info.host:  # one on this machine fetches its model when it is first asked
        return info, None
    return info, f"There is no {spec.secret_name or 'key'} for {info.host}."
