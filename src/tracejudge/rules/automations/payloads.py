"""A webhook's body: LangSmith's, for one run or thread, with links and the feedback itself."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.links import Links
from tracejudge.domain.rules import Automation
from tracejudge.domain.runs import Run
from tracejudge.rules import wire
from tracejudge.store.judging import origins
from tracejudge.store.tracing import feedback, feedback_stats
from tracejudge.store.tracing.feedback_stats import Stats

# Without text, a field is sent only if it is listed here. Names, tags and thread ids are not:
# applications put addresses and questions in them.
_TEXTLESS_RUN = (
    "id", "trace_id", "parent_run_id", "parent_run_ids", "dotted_order", "is_root", "session_id",
    "reference_example_id", "run_type", "status", "start_time", "end_time", "prompt_tokens",
    "completion_tokens", "total_tokens",
)  # fmt: skip
_TEXTLESS_FEEDBACK = (
    "id", "key", "score", "run_id", "trace_id", "session_id", "created_at", "modified_at",
)  # fmt: skip
_OF_AN_ANSWER = ("typesafe", "model", "answered_by", "rule_id", "evaluator_id", "evaluator_version")


def build(
    connection: Connection,
    links: Links,
    automation: Automation,
    work: Sequence[tuple[Evaluation, Sequence[Run]]],
) -> list[JsonObject]:
    """`work` pairs each entry with its run, or with its thread's turns."""
    page = [run for _, runs in work for run in runs]
    around = wire.Surroundings(connection, page)
    with_text = automation.actions.include_text
    fields = wire.CLASSIC if with_text else {name: wire.CLASSIC[name] for name in _TEXTLESS_RUN}
    given = feedback.search(connection, run_ids=[run.id for run in page])
    on_runs = _grouped(given, lambda entry: entry.run_id)
    said: Callable[[list[Feedback], Stats], JsonObject] = _feedback
    if not with_text:
        # A thread's answers sit on its turns, so they are among these.
        answers = origins.answers_among(connection, [entry.id for entry in given])
        said = partial(_feedback_without_text, answers)

    def shown(run: Run) -> JsonObject:
        own = {name: field(run, around) for name, field in fields.items()}
        link = {"url": links.page("runs", run.id)}
        return own | link | said(on_runs[run.id], around.stats.get(run.id, {}))

    subjects: list[JsonObject] = [{"runs": [shown(run) for run in runs]} for _, runs in work]
    if automation.policy.threads:
        project_id, ids = automation.project_id or "", [item.subject for item, _ in work]
        entries = feedback.search(connection, thread_ids=ids, project_ids=[project_id])
        on_threads = _grouped(entries, lambda entry: entry.thread_id)
        stats = feedback_stats.of_threads(connection, automation.project_pk or 0, ids)
        for index, (id, turns) in enumerate(zip(ids, subjects, strict=True)):
            own_page = links.page("projects", project_id, "thread", id=id)
            thread = {
                "thread_id": id if with_text else None,
                "session_id": project_id,
                "url": own_page if with_text else turns["runs"][-1]["url"],
            }
            subjects[index] = {
                "threads": [thread | said(on_threads[id], stats.get(id, {})) | turns]
            }
    return [
        {
            "rule_id": automation.id,
            "rule_name": automation.name,
            "start_time": clock.to_datetime(item.queued_at),
            "end_time": clock.to_datetime(clock.now()),
        }
        | subject
        for (item, _), subject in zip(work, subjects, strict=True)
    ]


def _grouped(
    entries: list[Feedback], owner: Callable[[Feedback], str | None]
) -> defaultdict[str | None, list[Feedback]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[owner(entry)].append(entry)
    return grouped


def _feedback(entries: list[Feedback], stats: Stats) -> JsonObject:
    return {"feedback_stats": stats, "feedback": [wire.feedback_entry(e) for e in entries]}


def _feedback_without_text(answers: set[str], entries: list[Feedback], stats: Stats) -> JsonObject:
    """An evaluator's value is one of its own options. Anyone else's may quote the trace."""
    shown, options = [], set()
    for entry in entries:
        whole = wire.feedback_entry(entry)
        shown.append({name: whole[name] for name in _TEXTLESS_FEEDBACK})
        if entry.id in answers:
            kept = {name: entry.details[name] for name in _OF_AN_ANSWER if name in entry.details}
            source = {"type": "auto_eval", "metadata": kept}
            shown[-1] |= {"value": entry.value, "feedback_source": source}
            options.add((entry.key, str(entry.value)))
    counted = {
        key: summary
        | {"values": {v: n for v, n in summary["values"].items() if (key, v) in options}}
        for key, summary in stats.items()
    }
    return {"feedback_stats": counted, "feedback": shown}
