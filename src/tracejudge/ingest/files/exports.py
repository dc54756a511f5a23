"""Runs as LangSmith gives them back: from its SDKs, its API, its command line and bulk export."""

import re

from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.parts import listed
from tracejudge.domain.runs import RunWrite, thread_of, usage_of
from tracejudge.ingest.files.pairs import take_sides
from tracejudge.ingest.files.records import field_name, structure_in
from tracejudge.ingest.files.times import Times
from tracejudge.ingest.langsmith import read_run, run_object
from tracejudge.ingest.values import as_object, as_uuid

_STRUCTURED = (
    *("inputs", "outputs", "extra", "metadata", "custom_metadata", "events", "serialized"),
    *("tags", "parent_run_ids", "child_runs", "feedback_stats", "token_usage"),
)
_OTHER_NAMES = {"id": "run_id", "serialized": "manifest"}
_TOKENS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "total_tokens": "total_tokens",
}
_IN_THOUSANDS = re.compile(r"\d{1,3}([,.'\s]\d{3})+").fullmatch


def is_run(fields: JsonObject) -> bool:
    if "dotted_order" in fields or "parent_run_id" in fields:
        return True
    if "run_type" not in fields and not ("trace_id" in fields and "inputs" in fields):
        return False
    try:
        return bool(as_uuid(fields.get("id") or fields.get("run_id"), "id"))
    except Invalid:
        return "run_type" in fields and "trace_id" in fields


def add_export(batch: Batch, fields: JsonObject, times: Times, *, is_flat: bool) -> None:
    """The run, and the `child_runs` inside it."""
    runs: list[RunWrite] = []
    waiting: list[tuple[JsonObject, RunWrite | None]] = [(fields, None)]
    for each, parent in waiting:
        runs.append(run := _read(each, parent, times, is_flat))
        waiting += [(_renamed(child), run) for child in listed(each.get("child_runs"))]
    batch.runs += runs


def _renamed(child: Json) -> JsonObject:
    return {field_name(name): value for name, value in run_object(child).items()}


def _read(fields: JsonObject, parent: RunWrite | None, times: Times, is_flat: bool) -> RunWrite:
    for name, other in _OTHER_NAMES.items():
        if other in fields:
            fields.setdefault(name, fields[other])
    if is_flat:
        fields |= {name: structure_in(fields[name]) for name in _STRUCTURED if name in fields}
        _gather_dotted(fields)
    if "inputs" not in fields or "outputs" not in fields:
        # People's own export scripts have other names for them.
        inputs, outputs = take_sides(fields.copy(), is_flat=is_flat)
        fields.setdefault("inputs", inputs or None)
        fields.setdefault("outputs", outputs or None)
    ancestors = listed(fields.get("parent_run_ids"))
    if not fields.get("parent_run_id"):
        fields["parent_run_id"] = parent.id if parent else ancestors[-1] if ancestors else None
    start, end = times.take(fields)
    fields.pop("session_id", None)

    run = read_run(fields, is_patch=False)
    run.trace_id = run.trace_id or (parent and parent.trace_id) or None
    if not run.trace_id and not run.parent_id:
        run.trace_id = run.id
    status = as_text(fields.get("status")).lower()
    if status == "error" and not run.error:
        run.error = "Error"
    run.start_time = start or end or times.stand_in()
    is_over = status != "pending" and (status == "success" or run.error or run.outputs or not start)
    run.end_time = end or (run.start_time if is_over else None)
    _add_metadata(run, fields)
    if stats := fields.get("feedback_stats"):
        run.extra = (run.extra or {}) | {"feedback_stats": stats}
    return run


def _gather_dotted(fields: JsonObject) -> None:
    """`pandas.json_normalize` and LangSmith's own data frames have columns such as `input.text`."""
    for name in [name for name, cell in fields.items() if "." in name and cell is not None]:
        group, *path, last = name.split(".")
        group = f"{group}s" if group in ("input", "output") else group
        if group in _STRUCTURED:
            holder: Json = fields
            for key in (group, *path):
                holder = holder.setdefault(key, {}) if type(holder) is dict else None
            if type(holder) is dict:
                holder[last] = structure_in(fields[name])


def _add_metadata(run: RunWrite, fields: JsonObject) -> None:
    """An export has these beside the metadata that they were taken from, or in place of it."""
    if custom := as_object(fields.get("custom_metadata"), "metadata"):
        run.metadata = custom | (run.metadata or {})
    if fields.get("thread_id") and not thread_of(run.metadata):
        run.metadata = (run.metadata or {}) | {"thread_id": fields["thread_id"]}
    if run.run_type == "llm" and not usage_of(run)[2]:
        counts = as_object(fields.get("token_usage"), "total_tokens") or fields
        usage = {ours: _count(counts.get(theirs)) for theirs, ours in _TOKENS.items()}
        if any(usage.values()):
            run.metadata = (run.metadata or {}) | {"usage_metadata": usage}


def _count(value: Json) -> int:
    """A count is whole, so 1,200 and 1.200 are the same."""
    if type(value) is str and _IN_THOUSANDS(value):
        value = re.sub(r"\D", "", value)
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return 0
