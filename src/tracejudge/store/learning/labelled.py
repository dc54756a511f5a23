"""An evaluator's labelled examples, each with what the plain judge says of it.

The answer is read from feedback where a version with the same wording gave one. Any other is asked
for by a job, and kept in `labelled_answers`.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.answers import Answer
from tracejudge.domain.clock import Micros
from tracejudge.domain.evaluations import original_of
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.jsontext import loads
from tracejudge.domain.labels import Origin, levels_of
from tracejudge.domain.rules import Rule
from tracejudge.store import bulk
from tracejudge.store.judging import evaluators, rules
from tracejudge.store.learning import labelled_states
from tracejudge.store.learning.labelled_states import Subject
from tracejudge.store.leases import Priority
from tracejudge.store.review import labels
from tracejudge.store.schema import evaluations, feedback, runs
from tracejudge.store.tracing import projects
from tracejudge.store.tracing.ingest import NO_PROJECT

Source: TypeAlias = Origin | Literal["file"]
"""`file` is a state that came with its label."""

PICKED: tuple[Source, ...] = ("informative", "escalation", "automation")
"""Such runs were picked by what was said of them, so a rate that counted them would be skewed."""


@dataclass(slots=True)
class Labelled:
    about: Subject
    label: int
    """An index into `question.outcomes`."""
    origin: Source
    labelled_at: Micros
    rule: Rule | None = None
    """The rule that covers its run or thread. None for a state from a file."""
    trace_id: str | None = None
    row_id: str | None = None
    thread: str | None = None
    """Shared by examples that must stay on one side of a split."""
    state: str | None = None
    probabilities: tuple[float, ...] | None = None
    """The plain judge's, under the wording that was asked for."""
    model: str | None = None
    problem: str | None = None
    """Why the judge could not answer."""
    was_judged: bool = False
    """Whether any version of the evaluator has answered about it in a rule."""

    @property
    def id(self) -> str:
        """The same under every question and wording. It does not give the run's id away."""
        return blake2b("{}/{}/{}".format(*self.about).encode(), digest_size=10).hexdigest()

    @property
    def is_representative(self) -> bool:
        return self.origin not in PICKED

    @property
    def is_unasked(self) -> bool:
        return self.probabilities is None and self.problem is None


class Survey(NamedTuple):
    examples: dict[str, list[Labelled]]
    """By key, oldest first."""
    outdated: Counter[str]
    """How many labels name no outcome of the question as it now stands."""


_ByKey: TypeAlias = dict[tuple[Subject, str], Labelled]


def examples(
    connection: Connection,
    evaluator: Evaluator,
    keys: Collection[str] | None = None,
    definition: Definition | None = None,
) -> dict[str, list[Labelled]]:
    """`definition` is another wording than the evaluator's own, such as an unsaved edit."""
    return survey(connection, evaluator, keys, definition).examples


def survey(
    connection: Connection,
    evaluator: Evaluator,
    keys: Collection[str] | None = None,
    definition: Definition | None = None,
) -> Survey:
    definition = definition or evaluator.definition
    result = Survey({k: [] for k in definition.questions if keys is None or k in keys}, Counter())
    on_runs = _on_runs(connection, evaluator, definition, result)
    found = on_runs | _from_files(connection, evaluator, definition, result)
    kept = labelled_states.answers(connection, evaluator.pk, definition, result.examples)
    for about, key, state, chances, model, problem in kept:
        if (example := found.get((about, key))) and example.probabilities is None:
            example.state = example.state or state
            example.probabilities, example.model, example.problem = chances, model, problem
    for (_, key), example in sorted(found.items(), key=lambda pair: pair[1].labelled_at):
        result.examples[key].append(example)
    return result


def coverage(connection: Connection, evaluator_id: str) -> dict[tuple[int, bool], Rule]:
    """By project, and by whether it is of threads, a rule that applies the evaluator there."""
    covered: dict[tuple[int, bool], Rule] = {}
    for rule in rules.search(connection, evaluator_id=evaluator_id):
        pks = [rule.project_pk or 0]
        if rule.dataset_id:
            pks = [each.pk for each in projects.search(connection, dataset_id=rule.dataset_id)]
        covered |= {(pk, rule.policy.threads): rule for pk in pks}
    return covered


def _on_runs(
    connection: Connection, evaluator: Evaluator, definition: Definition, result: Survey
) -> _ByKey:
    covered = coverage(connection, evaluator.id)
    found: _ByKey = {}
    by_run: dict[str, list[Labelled]] = {}
    for label in labels.standing(connection, {pk for pk, _ in covered}, result.examples):
        if not (rule := covered.get((label.project_pk, bool(label.thread_id)))):
            continue
        if (outcome := label.outcome(definition.questions[label.key])) is None:
            result.outdated[label.key] += 1
            continue
        about = Subject(label.project_pk, label.subject, label.revision)
        found[about, label.key] = Labelled(about, outcome, label.origin, label.given_at, rule)
        by_run.setdefault(label.run_id, []).append(found[about, label.key])

    alike = versions_alike(connection, evaluator, definition, result.examples)
    for run_ids in bulk.chunks(by_run):
        placed = sa.select(*runs.c["id", "trace_id", "thread_id"]).where(runs.c.id.in_(run_ids))
        for id, trace_id, thread_id in connection.execute(placed).all():
            for example in by_run[id]:
                example.trace_id, example.thread = trace_id, thread_id or trace_id
        given = answers_where(connection, evaluator, alike, feedback.c.run_id.in_(run_ids))
        for about, key, state, answer in given:
            if each := found.get((about, key)):
                each.was_judged = True
                if answer and state is not None:
                    each.state, each.model = state, answer.model
                    each.probabilities = answer.probabilities
    return found


def _from_files(
    connection: Connection, evaluator: Evaluator, definition: Definition, result: Survey
) -> _ByKey:
    found: _ByKey = {}
    indices = {
        key: {name: index for index, name in enumerate(definition.questions[key].outcomes)}
        for key in result.examples
    }
    masked = cache(definition.state.masked)  # a state comes once with each of its labels
    for row in labelled_states.uploaded(connection, evaluator.pk, result.examples):
        outcome = indices[row.key].get(row.outcome)
        if outcome is None or row.levels != levels_of(definition.questions[row.key]):
            result.outdated[row.key] += 1
            continue
        about = Subject(NO_PROJECT, row.subject, 0)
        found[about, row.key] = Labelled(
            about,
            outcome,
            "file",
            row.labelled_at,
            row_id=row.row_id,
            thread=row.thread_id,
            state=masked(row.state),
        )
    return found


def versions_alike(
    connection: Connection, evaluator: Evaluator, definition: Definition, keys: Collection[str]
) -> dict[str, dict[int, Definition]]:
    """For each key, by version pk, the versions whose judge would answer as this one's does."""
    history = evaluators.history(connection, evaluator.id)
    return {
        key: {
            version.version_pk: version.definition
            for version in history
            if key in version.definition.questions and version.definition.basis(key) == basis
        }
        for key, basis in ((key, definition.basis(key)) for key in keys)
    }


def answers_where(
    connection: Connection,
    evaluator: Evaluator,
    alike: Mapping[str, Mapping[int, Definition]],
    which: sa.ColumnElement[bool],
) -> Iterator[tuple[Subject, str, str | None, Answer | None]]:
    """The evaluator's feedback: key, state, and the judge's own answer if it is alike."""
    columns = feedback.c["project_pk", "run_id", "thread_id", "revision", "key", "version_pk"]
    query = (
        sa.select(*columns, feedback.c.source, evaluations.c.state)
        .outerjoin(evaluations, evaluations.c.pk == feedback.c.evaluation_pk)
        .where(which, feedback.c.key.in_(alike), feedback.c.evaluator_pk == evaluator.pk)
        .order_by(feedback.c.version_pk)
    )
    rows: Sequence[bulk.AnyRow] = connection.execute(query).all()
    for project_pk, run_id, thread_id, revision, key, version_pk, source, state in rows:
        asked, answer = alike[key].get(version_pk), None
        if asked and (own := original_of(loads(source)["metadata"])):
            answer = Answer.from_wire(asked.questions[key], own["typesafe"], own["model"])
        yield Subject(project_pk, thread_id or run_id, revision), key, state, answer


def recently_judged(
    connection: Connection, rule: Rule, keys: Collection[str], most: int
) -> Iterator[tuple[Subject, str, str | None, Answer | None]]:
    """As `answers_where`, for the rule's latest runs or threads."""
    query = (
        sa.select(*evaluations.c["pk", "project_pk", "subject"])
        .where(evaluations.c.rule_pk == rule.pk)
        .order_by(evaluations.c.pk.desc())
        .limit(most)
    )
    # Without those that a second judge has failed at or is late with, only the easy would be left.
    status, is_waiting = evaluations.c.status, evaluations.c.due_at.is_not(None)
    is_late = (evaluations.c.priority == int(Priority.ESCALATED_LATE)) & is_waiting
    answered = (status == "done", status == "partial", is_late)
    rows = [tuple(row) for which in answered for row in connection.execute(query.where(which))]
    latest = [row[1:] for row in sorted(rows, reverse=True)[:most]]
    alike = versions_alike(connection, rule.evaluator, rule.evaluator.definition, keys)
    for chunk in bulk.chunks(dict.fromkeys(latest)):
        project_pks, ids = map(set, zip(*chunk, strict=True))
        which = feedback.c.run_id.in_(ids) & (feedback.c.revision == 0)
        if rule.policy.threads:
            which = feedback.c.project_pk.in_(project_pks) & feedback.c.thread_id.in_(ids)
        yield from answers_where(connection, rule.evaluator, alike, which & ~feedback.c.superseded)


def placed(
    connection: Connection, project_pks: Collection[int], ids: Collection[str], *, of_threads: bool
) -> dict[str, Subject]:
    """Those of the runs or threads that these projects hold, as they now stand."""
    query = sa.select(runs.c.project_pk, runs.c.id, sa.literal(0)).where(runs.c.id.in_(ids))
    if of_threads:
        thread = runs.c["project_pk", "thread_id"]
        query = (
            sa.select(*thread, sa.func.max(runs.c.finished_at))
            .where(runs.c.project_pk.in_(project_pks), runs.c.thread_id.in_(ids))
            .where(runs.c.is_root, runs.c.finished_at.is_not(None))
            .group_by(*thread)
        )
    found = (Subject(*row) for row in connection.execute(query))
    return {about.id: about for about in found if about.project_pk in project_pks}
