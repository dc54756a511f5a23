"""What is being judged, and the values that paths start from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.runs import Run
from tracejudge.domain.state import transcripts
from tracejudge.domain.state.conversation import Exchange
from tracejudge.domain.state.paths import DeadEnd, Gathered, Path, follow
from tracejudge.domain.state.printing import Messages, Pair


@dataclass(frozen=True)
class Subject:
    run: Run
    """For a thread, its last root run."""
    descendants: Sequence[Run] = ()
    """In start order, if the state needs them. Those that it does not read may lack payloads."""
    turns: Sequence[Run] = ()
    """A thread's root runs. Empty for a run."""
    reference: JsonObject | None = None
    """The outputs of the dataset example that the run answers."""


def is_hollow(run: Run) -> bool:
    """An HTTP or agent span often has no content, which is all in the model calls under it."""
    return run.is_root and not run.payload.inputs and not run.payload.outputs


def named(runs: Sequence[Run], name: str) -> list[Run]:
    return [run for run in runs if name in ("*", run.name, run.run_type)]


RUN_PARTS: dict[str, Callable[[Run], Json]] = {
    "input": lambda run: run.payload.inputs,
    # A tool may well take no arguments, but the SDKs send {} for "no outputs yet".
    "output": lambda run: run.payload.outputs or None,
    "metadata": lambda run: run.payload.metadata or None,
    "error": lambda run: run.payload.error,
    "name": lambda run: run.name,
    "run_type": lambda run: run.run_type,
    "status": lambda run: run.status,
    "tags": lambda run: run.payload.tags,
}
CONVERSATION_ROOTS = ("transcript", "all_messages", "human_ai_pairs", "first_human_last_ai")
ROOTS = (*RUN_PARTS, "referenceOutput", "children", "turns", *CONVERSATION_ROOTS)
ALIASES = {
    "inputs": "input",
    "outputs": "output",
    **dict.fromkeys(
        ("referenceOutputs", "reference_output", "reference_outputs"), "referenceOutput"
    ),
}


def root_of(path: Path) -> str:
    return ALIASES.get(path[0], path[0]) if path else ""


class RunView(JsonObject):
    """A child run or a turn. It takes the same paths as the subject, plural roots included."""

    def __init__(self, run: Run) -> None:
        super().__init__({name: part(run) for name, part in RUN_PARTS.items()})

    def __contains__(self, key: object) -> bool:
        return super().__contains__(ALIASES.get(str(key), key))

    def __missing__(self, key: str) -> Json:
        return self[ALIASES[key]]


class Values:
    """A subject's values, each worked out when first asked for."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def at(self, path: Path) -> Json:
        root, rest = root_of(path), path[1:]
        if root in RUN_PARTS:
            return follow(RUN_PARTS[root](self.filled(self._subject.run)), rest)
        if root == "referenceOutput":
            return follow(self._subject.reference or None, rest)
        if root == "children":
            return follow(self._children(rest), rest[1:])
        return follow(getattr(self, root) or None, rest)

    def _children(self, path: Path) -> Gathered:
        runs = self._subject.descendants
        if chosen := named(runs, path[0]):
            return Gathered(map(RunView, chosen))
        names = [*(run.run_type for run in runs), *(run.name for run in runs)]
        raise DeadEnd(dict.fromkeys(names), len(path))

    def filled(self, run: Run) -> Run:
        """A hollow run takes the inputs of its first model call and the outputs of its last."""
        if not is_hollow(run) or not (calls := self._model_calls.get(run.trace_id)):
            return run
        inputs, outputs = calls[0].payload.inputs, calls[-1].payload.outputs
        return replace(run, payload=replace(run.payload, inputs=inputs, outputs=outputs))

    @cached_property
    def _model_calls(self) -> dict[str, list[Run]]:
        by_trace = defaultdict(list)
        for run in self._subject.descendants:
            if run.run_type == "llm" and (run.payload.inputs or run.payload.outputs):
                by_trace[run.trace_id].append(run)
        return by_trace

    @cached_property
    def _runs(self) -> list[Run]:
        runs = sorted(self._subject.turns, key=lambda run: (run.start_time, run.id))
        return [self.filled(run) for run in runs or [self._subject.run]]

    @cached_property
    def _exchanges(self) -> list[Exchange]:
        return transcripts.exchanges_in(self._runs)

    @cached_property
    def turns(self) -> Gathered:
        return Gathered(map(RunView, self._runs if self._subject.turns else ()))

    @cached_property
    def transcript(self) -> str:
        if self._subject.turns:
            return transcripts.transcript(self._exchanges)
        return transcripts.run_transcript(self._runs[0], self._exchanges)

    @cached_property
    def all_messages(self) -> Messages:
        return Messages(message for each in self._exchanges for message in each.messages())

    @cached_property
    def human_ai_pairs(self) -> Gathered:
        pairs = (
            Pair(human=each.user["content"] if each.user else "", ai=each.answer())
            for each in self._exchanges
        )
        return Gathered(pair for pair in pairs if any(pair.values()))

    @cached_property
    def first_human_last_ai(self) -> Pair | None:
        said = [m for m in self.all_messages if m["content"].strip()]
        first = next((m["content"] for m in said if m["role"] == "user"), None)
        last = next((m["content"] for m in reversed(said) if m["role"] == "assistant"), None)
        return Pair(first_human=first, last_ai=last) if first or last else None
