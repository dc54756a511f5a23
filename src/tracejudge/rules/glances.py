"""Quick looks for a form that is being typed in. They read only the latest runs, and no judge."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.rules import Policy
from tracejudge.domain.state import StateTemplate, paths_in
from tracejudge.rules import preview
from tracejudge.rules.places import Place
from tracejudge.store.judging import selection, subjects

RECENT_RUNS = 5_000
EXAMPLES = 10


@dataclass(frozen=True)
class Matches:
    count: int
    """Before sampling."""
    out_of: int
    since: clock.Micros | None
    """When the runs that were looked at begin, if there are earlier ones."""


@dataclass(frozen=True)
class Example:
    sample: preview.Sample
    paths: list[tuple[str, str]]
    index: int
    """Its place among the `count` on offer, newest first."""
    count: int
    is_match: bool


def matches(connection: Connection, place: Place, policy: Policy) -> Matches:
    project_pks, on_dataset = place.project_pks(connection), bool(place.dataset_id)
    since = selection.horizon(connection, project_pks, RECENT_RUNS, EXAMPLES)
    count, out_of = (
        selection.count(connection, each, on_dataset, project_pks, since)
        for each in (_unsampled(policy), Policy(filter=None, threads=policy.threads))
    )
    return Matches(count, out_of, since or None)


def example(
    connection: Connection, place: Place, policy: Policy, template: StateTemplate, index: int
) -> Example | None:
    """A recent match; or, if there is none, a recent root run or thread."""
    project_pks, on_dataset = place.project_pks(connection), bool(place.dataset_id)
    since = selection.horizon(connection, project_pks, RECENT_RUNS, EXAMPLES)

    def latest(chosen: Policy) -> list[selection.Candidate]:
        return selection.latest(connection, chosen, on_dataset, project_pks, EXAMPLES, since)

    matching = latest(_unsampled(policy))
    if not (offered := matching or latest(Policy(threads=policy.threads))):
        return None
    found = offered[index := index % len(offered)]
    id = found.subject
    loaded = subjects.load(
        connection, template, found.project_pk, [id], of_threads=policy.threads, to_browse=True
    )
    if id not in loaded:
        return None
    subject = loaded[id].subject
    sample = preview.rendered(template, id, subject)
    return Example(sample, paths_in(subject), index, len(offered), bool(matching))


def _unsampled(policy: Policy) -> Policy:
    return policy.model_copy(update={"sampling_rate": 1.0})
