"""Examples that automations make of runs and threads. A dataset gets one of each, however asked."""

import uuid
from collections.abc import Sequence

from sqlalchemy import Connection

from tracejudge.datasets import editing
from tracejudge.datasets.uploads import ExampleFields, Upload
from tracejudge.domain.datasets import THREAD_KEY
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.state import Subject
from tracejudge.domain.state.subject import Values
from tracejudge.store.datasets import datasets, examples
from tracejudge.store.tracing import feedback, runs


def of_runs(
    connection: Connection, dataset_id: str, subjects: Sequence[Subject], *, prefer_correction: bool
) -> list[ExampleFields]:
    ids = [subject.run.id for subject in subjects]
    attached = runs.attachment_types(connection, ids)
    given = feedback.search(connection, run_ids=ids) if prefer_correction else []
    corrected = {
        entry.run_id: _as_outputs(entry)
        for entry in sorted(given, key=lambda entry: entry.modified_at)
        if _corrects_the_output(entry)
    }
    return [
        ExampleFields(
            id=_id_in(dataset_id, run.id),
            inputs=run.payload.inputs or {},
            outputs=corrected.get(run.id, run.payload.outputs),
            source_run_id=run.id,
            use_source_run_attachments=list(attached[run.id]),
        )
        for run in (Values(subject).filled(subject.run) for subject in subjects)
    ]


def of_thread(dataset_id: str, subject: Subject) -> ExampleFields:
    """The conversation is the input. What should follow it is for a person to write."""
    last = subject.run
    return ExampleFields(
        id=_id_in(dataset_id, f"{last.project_pk}/{last.thread_id}"),
        inputs={"messages": list(Values(subject).all_messages)},
        metadata={THREAD_KEY: last.thread_id},
        source_run_id=last.id,
    )


def add(connection: Connection, dataset_id: str, wanted: Sequence[ExampleFields]) -> None:
    """A run's example is left as people have edited it. A thread's grows with the thread."""
    datasets.lock(connection, dataset_id)
    by_id = {fields.id or "": fields for fields in wanted}
    present = examples.current(connection, by_id)
    editing.create(connection, dataset_id, [Upload(by_id[id]) for id in by_id if id not in present])
    # Its source moves to the last turn, which is the last to expire: a deletion finds it by that.
    grown = [
        Upload(ExampleFields(id=id, inputs=fields.inputs, source_run_id=fields.source_run_id))
        for id, fields in by_id.items()
        if id in present and THREAD_KEY in (fields.metadata or ())
    ]
    editing.update(connection, dataset_id, grown)


def _id_in(dataset_id: str, subject: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{dataset_id}/{subject}"))


def _corrects_the_output(entry: Feedback) -> bool:
    """A correction on an evaluator's answer is about that answer."""
    is_answer = entry.kind == "label" or (entry.source or {}).get("type") == "auto_eval"
    return entry.correction not in (None, "", {}) and not is_answer


def _as_outputs(entry: Feedback) -> JsonObject:
    return entry.correction if isinstance(entry.correction, dict) else {"output": entry.correction}
