"""A run or a thread as one JSON document, with LangSmith's names for a run's fields."""

from datetime import datetime

from tracejudge.domain import clock
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.runs import Run
from tracejudge.rules.wire import feedback_entry
from tracejudge.store.browsing.listed import Item


def of_run(item: Item) -> JsonObject:
    return _run(item.runs[0]) | {"feedback": list(map(feedback_entry, item.feedback))}


def of_thread(item: Item) -> JsonObject:
    return {
        "thread_id": item.runs[0].thread_id,
        "turns": [_run(turn) for turn in item.runs],
        "feedback": list(map(feedback_entry, item.feedback)),
    }


def _run(run: Run) -> JsonObject:
    payload = run.payload
    return {
        "id": run.id,
        "trace_id": run.trace_id,
        "parent_run_id": run.parent_id,
        "thread_id": run.thread_id,
        "reference_example_id": run.example_id,
        "name": run.name,
        "run_type": run.run_type,
        "status": run.status,
        "start_time": _time(run.start_time),
        "end_time": _time(run.end_time),
        "prompt_tokens": run.input_tokens,
        "completion_tokens": run.output_tokens,
        "total_tokens": run.total_tokens,
        "inputs": payload.inputs,
        "outputs": payload.outputs,
        "error": payload.error,
        "tags": payload.tags or [],
        "extra": (payload.extra or {}) | {"metadata": payload.metadata or {}},
        "events": payload.events or [],
        "serialized": payload.serialized,
    }


def _time(moment: clock.Micros | None) -> datetime | None:
    return None if moment is None else clock.to_datetime(moment)
