"""What a route's signature does not say: its reply, and a body that it reads itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tracejudge.api.reference.shapes import (
    Empty,
    Error,
    Items,
    Page,
    TypedError,
    access,
    alerts,
    datasets,
    learning,
    review,
    rules,
    sources,
    traces,
)
from tracejudge.api.systemone import Asked
from tracejudge.connectors.copying import Copy
from tracejudge.judges.protocol import JudgeInfo

_BYTES, _FORM = "application/octet-stream", "multipart/form-data"


@dataclass(frozen=True)
class Operation:
    reply: Any
    """The shape of its JSON, or None if it has none."""
    summary: str = ""
    """By default, the function's name as words."""
    status: int = 0
    """By default, the route's."""
    body: Any = None
    takes: Mapping[str, str] = field(default_factory=dict)
    """Other media types of the body, and what each holds."""
    gives: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[int, Any] = field(default_factory=dict)
    """Shapes of errors that are not the usual ones."""


_Op = Operation
_OTLP = {"application/x-protobuf": "The same message in Protocol Buffers."}
_MANIFEST = {"application/yaml": "A manifest. GET /api/v1/manifest/schema describes it."}
_RUN_PARTS = {
    _FORM: "JSON parts named `post.ID`, `patch.ID` and `feedback.ID`, with fields apart as in "
    "`post.ID.inputs`; files as `attachment.ID.NAME`."
}
_EXAMPLE_PARTS = {
    _FORM: "JSON parts named `ID`, `ID.inputs` and `ID.outputs`; files as `ID.attachment.NAME`."
}
_FILE = {_BYTES: "The file."}
_SYSTEM_ONE_ERRORS = dict.fromkeys((400, 413, 415, 424, 429, 502), TypedError)
_FAILED_TEST = {400: alerts.ActionResults}

# By module of api/, then by function. A shape alone stands for Operation(shape).
_BY_MODULE: dict[str, dict[str, Any]] = {
    "app": {"read_document": _Op(traces.Object, "Read the OpenAPI document")},
    "monitoring": {
        "health": _Op(access.Health, "Check that the server is up"),
        "readiness": _Op(access.Health, "Check that it is ready", errors={503: access.Health}),
        "read_metrics": _Op(None, gives={"text/plain": "In Prometheus's format."}),
    },
    "ingest": {
        "info": _Op(traces.ServerInfo, "Read the SDKs' settings"),
        "ingest_multipart": _Op(traces.Accepted, "Send runs in parts", 202, takes=_RUN_PARTS),
        "ingest_batch": _Op(traces.Accepted, "Send runs in a batch", 202, traces.RunBatch),
        "create_run": _Op(traces.Accepted, status=202, body=traces.SentRun),
        "update_run": _Op(traces.Accepted, status=202, body=traces.RunChange),
        "ingest_otlp": _Op(
            traces.OtlpReply, "Send OTLP spans", body=traces.OtlpRequest, takes=_OTLP, gives=_OTLP
        ),
        "list_rejections": traces.Rejections,
    },
    "feedback": {
        "create_feedback": _Op(traces.Feedback, body=traces.NewFeedback),
        "list_feedback": list[traces.Feedback],
        "read_one_feedback": _Op(traces.Feedback, "Read feedback"),
        "update_feedback": _Op(traces.Feedback, body=traces.FeedbackChange),
        "delete_feedback": Empty,
    },
    "rules": {
        "create_decision_model": rules.Rule,
        "create_rule": rules.Rule,
        "list_rules": list[rules.Rule],
        "list_rules_v2": Page[rules.RuleV2],
        "read_rule": rules.Rule,
        "update_rule": rules.Rule,
        "delete_rule": Empty,
        "list_evaluators": list[rules.Evaluator],
        "list_versions": _Op(list[rules.Evaluator], "List an evaluator's versions"),
        "delete_evaluator": Empty,
    },
    "evaluations": {
        "preview_rule": rules.RulePreview,
        "list_logs": list[rules.LogEntry],
        "read_activity": rules.Activity,
        "retry": _Op(rules.Retried, "Retry evaluations"),
        "start_backfill": rules.Backfill,
        "list_backfills": list[rules.Backfill],
        "cancel_backfill": rules.Backfill,
        "explain_run": list[rules.Explanation],
        "explain_thread": list[rules.Explanation],
        "explain_actions_on_run": list[rules.Explanation],
        "explain_actions_on_thread": list[rules.Explanation],
    },
    "runs": {
        "query_runs": traces.Runs,
        "query_runs_v2": Page[traces.RunV2],
        "read_run": traces.Run,
        "read_run_v2": traces.RunV2,
        "read_run_stats": traces.RunStats,
        "query_traces": Page[traces.Trace],
        "list_trace_runs": Page[traces.RunV2],
        "download_attachment": _Op(None, gives=_FILE),
    },
    "threads": {
        "query_threads": Page[traces.Thread],
        "list_thread_traces": Page[traces.Turn],
        "read_thread_stats": traces.ThreadStats,
    },
    "projects": {
        "create_project": traces.Project,
        "list_projects": list[traces.Project],
        "list_projects_v2": Page[traces.Project],
        "read_project": traces.Project,
        "update_project": traces.Project,
    },
    "retention": {
        "read_retention": traces.Retention,
        "turn_retention_on": traces.Retention,
        "turn_retention_off": traces.Retention,
        "delete_traces": traces.Deleted,
        "delete_project": traces.Deleted,
    },
    "access": {
        "list_keys": list[access.ApiKey],
        "create_key": access.CreatedKey,
        "revoke_key": Empty,
        "list_secrets": Page[access.Secret],
        "save_secret": access.SecretName,
        "delete_secret": Empty,
        "list_judges": list[JudgeInfo],
        "list_endpoints": list[access.Endpoint],
        "save_endpoint": access.Endpoint,
        "delete_endpoint": Empty,
    },
    "datasets": {
        "create_dataset": datasets.Dataset,
        "list_datasets": list[datasets.Dataset],
        "read_dataset": datasets.Dataset,
        "update_dataset": datasets.Dataset,
        "delete_dataset": Empty,
        "list_dataset_versions": list[datasets.DatasetVersion],
        "read_dataset_version": datasets.DatasetVersion,
        "tag_dataset_version": datasets.DatasetVersion,
        "diff_dataset_versions": datasets.Difference,
        "list_splits": list[str],
    },
    "examples": {
        "upload_examples": _Op(datasets.SavedExamples, takes=_EXAMPLE_PARTS),
        "upload_changes": _Op(datasets.SavedExamples, takes=_EXAMPLE_PARTS),
        "change_metadata": datasets.ExampleStatuses,
        "create_example": datasets.Example,
        "create_examples": list[datasets.Example],
        "update_example": datasets.Example,
        "update_examples": datasets.SavedExamples,
        "list_examples": list[datasets.Example],
        "count_examples": int,
        "read_example": datasets.Example,
        "delete_example": Empty,
        "delete_from_dataset": Empty,
        "delete_listed_examples": Empty,
        "delete_examples": Empty,
        "download_example_file": _Op(None, gives=_FILE),
    },
    "experiments": {
        "query_results": list[datasets.Result],
        "query_results_v2": Page[datasets.ResultV2],
        "compare_experiments": list[datasets.Experiment],
    },
    "deliveries": {
        "list_destinations": list[alerts.Destination],
        "create_destination": alerts.Destination,
        "read_destination": alerts.Destination,
        "update_destination": _Op(alerts.Destination, body=alerts.DestinationChange),
        "delete_destination": Empty,
        "read_signing_secret": alerts.SigningSecret,
        "test_address": alerts.Tested,
        "test_destination": alerts.Tested,
        "resend_failed": _Op(alerts.Resent, "Resend failed deliveries"),
        "list_deliveries": list[alerts.Delivery],
        "read_delivery": alerts.Delivery,
        "resend_delivery": alerts.Delivery,
    },
    "alerts": {
        "create_alert": _Op(alerts.Alert, body=alerts.NewAlert),
        "list_alerts": list[alerts.Alert],
        "read_alert": alerts.Alert,
        "update_alert": alerts.Alert,
        "delete_alert": Empty,
        "preview_alert": _Op(alerts.AlertPreview, body=alerts.NewAlert),
        "test_actions": _Op(alerts.ActionResults, errors=_FAILED_TEST),
        "test_alert": _Op(alerts.ActionResults, errors=_FAILED_TEST),
        "resolve_alert": alerts.Alert,
        "list_firings": list[alerts.Firing],
    },
    "review.queues": {
        "create_queue": review.Queue,
        "list_queues": list[review.Queue],
        "list_queues_of_run": list[review.Queue],
        "read_queue": review.Queue,
        "update_queue": review.Queue,
        "populate_queue": Empty,
        "delete_queue": Empty,
    },
    "review.runs": {
        "add_runs": _Op(list[review.QueueItem], "Add runs to a queue"),
        "list_runs": _Op(list[review.QueuedRun], "List queued runs"),
        "read_run": _Op(review.QueuedRun, "Read queued run"),
        "update_run": _Op(review.QueueItem, "Update queued run"),
        "remove_run": Empty,
        "remove_runs": Empty,
        "read_size": _Op(review.Size, "Count queued runs"),
        "count_archived": _Op(review.Size, "Count reviewed runs"),
    },
    "review.items": {
        "add_items": Items[review.QueueItem],
        "list_items": review.QueueItems,
        "count_items": review.Count,
        "update_item": review.QueueItem,
        "remove_items": Empty,
        "place_item": _Op(review.Placement, "Find an item's place"),
        "set_status": _Op(review.ItemStatus, "Set an item's status"),
    },
    "review.agreement": {
        "read_reviews": review.Reviews,
        "set_review": review.KeyReviews,
        "set_final": _Op(review.KeyReviews, "Set the final label"),
        "clear_final": _Op(None, "Clear the final label", 204),
        "export_reviewed": _Op(list[review.ReviewedItem], "Export reviewed items"),
        "list_reviewers": Page[review.Reviewer],
        "add_reviewer": _Op(review.Identity, status=201, errors={400: Error}),
        "remove_reviewer": _Op(None, status=204),
    },
    "review.configs": {
        "create_config": _Op(review.FeedbackConfig, "Create feedback config"),
        "list_configs": _Op(list[review.FeedbackConfig], "List feedback configs"),
        "update_config": _Op(review.FeedbackConfig, "Update feedback config"),
        "delete_config": _Op(Empty, "Delete feedback config"),
    },
    "learning": {
        "read_learning": learning.Learning,
        "request_fit": learning.Learning,
        "use_corrections": learning.Learning,
        "drop_corrections": learning.Learning,
        "set_student": learning.Learning,
        "drop_student": learning.Learning,
        "set_escalation": learning.Learning,
        "drop_escalation": learning.Learning,
        "roll_back": learning.Learning,
    },
    "reports": {
        "read_report": learning.Report,
        "ask_again": Empty,
        "stop_asking": Empty,
        "upload_labels": _Op(learning.LabelReceipt, takes={_BYTES: "CSV or JSON Lines."}),
        "remove_uploaded": _Op(Empty, "Remove uploaded labels"),
        "label_more": learning.Drawn,
        "start_comparison": learning.StartedComparison,
        "read_comparison": learning.Comparison,
        "stop_comparison": Empty,
    },
    "connections": {
        "list_connections": list[sources.Connection],
        "create_connection": sources.Connection,
        "read_connection": sources.Connection,
        "update_connection": sources.Connection,
        "delete_connection": Empty,
        "copy_rules": list[Copy],
    },
    "imports": {"import_traces": _Op(sources.Imported, takes=_FILE)},
    "systemone": {
        "system_one": _Op(
            access.Answers,
            "Ask a judge",
            body=Asked,
            errors=_SYSTEM_ONE_ERRORS | {422: access.FieldFaults},
        ),
        "models": _Op(access.Models, "List models"),
    },
    "manifests": {
        "apply_manifest": _Op(rules.Applied, takes=_MANIFEST, errors={422: rules.ManifestError}),
        "export_manifest": _Op(traces.Object, gives=_MANIFEST),
        "read_schema": _Op(traces.Object, "Read the manifest's JSON Schema"),
        "list_templates": list[rules.Template],
    },
}


def operation_of(module: str, *names: str) -> Operation:
    """By the first name that has an entry. With none, the route is shown without a reply."""
    entries = _BY_MODULE.get(module.removeprefix("tracejudge.api."), {})
    entry = next((entries[name] for name in names if name in entries), None)
    return entry if isinstance(entry, Operation) else Operation(entry)
