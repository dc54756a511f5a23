"""What a reviewer is shown of a run or a thread, and what they are asked about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.errors import NotFound
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.projects import Project
from tracejudge.domain.review import Item, Queue
from tracejudge.domain.runs import Run
from tracejudge.review import prompts
from tracejudge.review.prompts import Prompt
from tracejudge.store.judging import covering, evaluators, origins
from tracejudge.store.review import feedback_configs
from tracejudge.store.tracing import feedback, projects, runs, threads


class Part(NamedTuple):
    """One evaluator's questions, or else the rubric's."""

    evaluator: Evaluator | None
    state: str | None
    """What the judge saw. None if it has not judged."""
    revision: int
    prompts: list[Prompt]


@dataclass(frozen=True, slots=True)
class Sheet:
    project: Project
    runs: list[Run]
    """The run, or the thread's turns, without their payloads."""
    parts: list[Part]

    @property
    def prompts(self) -> dict[str, Prompt]:
        return {prompt.key: prompt for part in self.parts for prompt in part.prompts}


def of_item(connection: Connection, queue: Queue, item: Item) -> Sheet:
    project = projects.by_pk(connection, {item.project_pk}).get(item.project_pk)
    members = runs_of(connection, item)
    if not project or not members:
        raise NotFound("That item's traces have been deleted.")
    present = max(turn.finished_at or 0 for turn in members) if item.is_thread else 0
    judged = judged_parts(connection, project, item.subject, is_thread=item.is_thread)
    asking = evaluators_on(connection, project, of_threads=item.is_thread)
    rubric = queue.definition.rubric

    if item.evaluator_pk:
        own = [p for p in judged if p.evaluator and p.evaluator.pk == item.evaluator_pk]
        unjudged = [e for e in evaluators.all_current(connection) if e.pk == item.evaluator_pk]
        parts = own or [_part(evaluator, present) for evaluator in unjudged]
    else:
        parts = judged or [_part(evaluator, present) for evaluator in asking if not rubric]

    questions = {key: q for each in asking for key, q in each.definition.questions.items()}
    configs = feedback_configs.by_key(connection, [each.feedback_key for each in rubric])
    asked = [
        prompts.of_question(key, questions[key])
        if (key := each.feedback_key) in questions
        else prompts.of_rubric(each, configs[key].scale if key in configs else None)
        for each in rubric
    ]
    required = {each.feedback_key for each in rubric if each.is_required}
    parts = [*parts, Part(None, None, present, asked)]
    return Sheet(project, members, list(_each_key_once(parts, required)))


def judged_parts(
    connection: Connection, project: Project, subject: str, *, is_thread: bool
) -> list[Part]:
    """For each evaluator that has answered, with the questions as it was asked them."""
    if is_thread:
        found = feedback.search(connection, thread_ids=[subject], project_ids=[project.id])
    else:
        found = [e for e in feedback.search(connection, run_ids=[subject]) if not e.thread_id]
    by_id = {entry.id: entry for entry in found if entry.kind == "judge"}
    parts = []
    for origin in origins.of_feedback(connection, list(by_id)):
        if not origin.evaluator:
            continue
        entries = {by_id[id].key: by_id[id] for id in origin.feedback_ids}
        asked = [
            prompts.of_question(key, question, entries.get(key))
            for key, question in origin.evaluator.definition.questions.items()
        ]
        revision = by_id[origin.feedback_ids[0]].revision or 0
        parts.append(Part(origin.evaluator, origin.state, revision, asked))
    return parts


def evaluators_on(connection: Connection, project: Project, *, of_threads: bool) -> list[Evaluator]:
    judging = covering.rules(connection, project)
    return [rule.evaluator for rule in judging if rule.policy.threads == of_threads]


def runs_of(connection: Connection, item: Item) -> list[Run]:
    if item.is_thread:
        turns = threads.turns_of(connection, item.project_pk, [item.subject], with_payload=False)
        return turns.get(item.subject, [])
    return runs.search(connection, runs.RunQuery(ids=[item.subject]), 1, with_payload=False)


def _part(evaluator: Evaluator, revision: int) -> Part:
    questions = evaluator.definition.questions.items()
    return Part(evaluator, None, revision, [prompts.of_question(*each) for each in questions])


def _each_key_once(parts: Sequence[Part], required: set[str]) -> Iterator[Part]:
    seen: set[str] = set()
    for part in parts:
        new = {p.key: p for p in part.prompts if p.key not in seen}
        seen.update(new)
        if new:
            asked = [replace(p, is_required=p.key in required) for p in new.values()]
            yield part._replace(prompts=asked)
