"""What a plan does about one evaluator, or one rule."""

from dataclasses import dataclass

from tracejudge.domain import clock
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import Rule
from tracejudge.manifests.entries import RuleEntry


@dataclass(frozen=True)
class EvaluatorStep:
    name: str
    definition: Definition
    stored: Evaluator | None
    needs_saving: bool
    """It is new, or its definition differs from the stored one."""

    @property
    def is_renamed(self) -> bool:
        return self.stored is not None and self.stored.name != self.name

    @property
    def is_change(self) -> bool:
        return self.needs_saving or self.is_renamed


@dataclass(frozen=True)
class RuleStep:
    entry: RuleEntry
    stored: Rule | None
    backfill_from: clock.Micros | None
    """Set if a backfill is to start."""

    @property
    def is_edited(self) -> bool:
        entry, rule = self.entry, self.stored
        wanted = entry.display_name, entry.policy, not entry.paused
        return rule is not None and (rule.name, rule.policy, rule.enabled) != wanted

    @property
    def is_change(self) -> bool:
        return not self.stored or self.is_edited or self.backfill_from is not None
