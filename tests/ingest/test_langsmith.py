import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.wire import encoded, json_values, new_id, storable
from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.runs import Attachment
from tracejudge.ingest import values
from tracejudge.ingest.feedback import read_feedback
from tracejudge.ingest.langsmith import read_batch, read_patch, read_post

RUN, PARENT, ROOT = new_id(), new_id(), new_id()
NOON = 1_704_110_400_000_000  # on 1 January 2024


def posted(**fields):
    [run] = storable(read_post(encoded({"id": RUN} | fields))).runs
    return run


@pytest.mark.parametrize(
    ("written", "micros"),
    [
        ("2024-01-01T12:00:00.000001+00:00", NOON + 1),
        ("2024-01-01T12:00:00.000001999Z", NOON + 1),
        ("2024-01-01 13:00:00+01:00", NOON),
        ("2024-01-01t12:00:00z", NOON),
        ("2024-01-01T12:00:00", NOON),
        (1_704_110_400, NOON),
        (1_704_110_400_123, NOON + 123_000),
        ("1704110400123", NOON + 123_000),
        (1_704_110_400_123.5, NOON + 123_500),
        (NOON * 1000, NOON),
        ("1969-07-20T20:17:00Z", 0),
        (10**30, clock.LATEST),
        ("0001-01-01T00:00:00Z", None),
        ("", None),
    ],
)
def test_times(written, micros):
    assert posted(end_time=written).end_time == micros


def test_odd_fields_are_coerced():
    run = posted(
        id=RUN.upper().replace("-", ""),
        name=7,
        run_type="LLM",
        inputs="hello",
        outputs=[1, 2],
        error={"code": 500},
        tags=["a", 1, None, "a"],
        events={"name": "new_token"},
        parent_run_id="",
        session_name="x" * 9000,
        extra={"metadata": {"thread_id": "t"}, "runtime": {}},
    )
    assert (run.id, run.name, run.run_type, run.parent_id) == (RUN, "7", "llm", None)
    assert (run.inputs, run.outputs) == ({"input": "hello"}, {"output": [1, 2]})
    assert (run.error, run.tags, run.events) == (
        '{"code":500}',
        ["a", "1"],
        [{"name": "new_token"}],
    )
    assert (run.metadata, run.extra) == ({"thread_id": "t"}, {"runtime": {}})


def test_the_dotted_order_gives_missing_ids():
    order = ".".join(f"20240101T120000000000Z{id}" for id in (ROOT, PARENT, RUN))
    run = posted(id=None, dotted_order=order)
    assert (run.id, run.parent_id, run.trace_id) == (RUN, PARENT, ROOT)


def test_an_agents_address_names_a_project():
    assert posted(address="lrn:agents/helper/environments/staging").project_name == "helper-staging"


def test_nulls_in_a_patch_say_nothing():
    body = encoded({"name": None, "extra": None, "session_id": None, "outputs": {"a": 1}})
    [run] = read_patch(RUN, body).runs
    assert (run.id, run.posted, run.patched, run.outputs) == (RUN, False, True, {"a": 1})
    assert run.name is run.extra is run.metadata is run.inputs is run.project_id is None


def test_bad_records_are_rejected_and_the_rest_kept():
    bad = [{"id": "run-1"}, {"name": "nameless"}, "text", {"id": ROOT, "end_time": "soon"}]
    batch = read_batch(encoded({"post": [*bad, {"id": RUN}], "patch": None}))
    assert [run.id for run in batch.runs] == [RUN]
    assert [(each.record, each.reason) for each in batch.rejections] == [
        ("post.run-1", '`id` must be a UUID, not "run-1".'),
        ("post[1]", "A run needs an `id`."),
        ("post[2]", 'A run must be a JSON object, not "text".'),
        (
            f"post.{ROOT}",
            '`end_time` must be an ISO 8601 time or milliseconds since 1970, not "soon".',
        ),
    ]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"runs": []}', b"[" * 5000])
def test_a_body_that_is_no_batch_is_invalid(body):
    with pytest.raises(Invalid):
        read_batch(body)


def test_awkward_json_costs_nothing():
    inputs = (
        '{"nul": "a\\u0000", "half": "\\ud83d", "nan": NaN, "big": 1'
        + "0" * 40
        + ', "zh": "退款\\u9000"}'
    )
    [run] = storable(
        read_batch(f'{{"post": [{{"id": "{RUN}", "inputs": {inputs}}}]}}'.encode())
    ).runs
    assert run.inputs == {
        "nul": "a\0",
        "half": "\ufffd",
        "nan": "NaN",
        "big": 10**40,
        "zh": "退款退",
    }


@pytest.mark.parametrize("depth", [150, 5000])
def test_what_is_nested_too_deeply_is_kept_as_text(depth):
    deep = "[" * depth + '"]\\""' + "]" * depth
    body = f'{{"post": [{{"id": "{RUN}", "inputs": {{"deep": {deep}}}}}, {{"id": "{ROOT}"}}]}}'
    first, second = storable(read_batch(body.encode())).runs
    value, levels = first.inputs["deep"], 0
    while type(value) is list:
        value, levels = value[0], levels + 1
    assert levels < values.MAX_DEPTH
    assert "[" * levels + value + "]" * levels == deep
    assert second.id == ROOT


def test_attachments_inside_json():
    files = {
        "array": ["image/png", {"0": 137, "1": 80}],
        "buffer": {"mimeType": "image/png", "data": {"type": "Buffer", "data": [137, 80]}},
        "broken": ["image/png", 10**12],
    }
    batch = read_batch(encoded({"post": [{"id": RUN, "attachments": files}]}))
    assert batch.attachments == [
        Attachment(RUN, n, "image/png", b"\x89P") for n in ("array", "buffer")
    ]
    assert [each.record for each in batch.rejections] == [f"attachment.{RUN}.broken"]
    assert len(batch.runs) == 1


RUN_FIELDS = [
    *("name", "run_type", "trace_id", "parent_run_id", "dotted_order", "start_time", "end_time"),
    *("inputs", "outputs", "extra", "metadata", "error", "tags", "events", "attachments", "data"),
    *("serialized", "session_name", "session_id", "address", "mimeType"),
]


@given(st.dictionaries(st.sampled_from(RUN_FIELDS), json_values(RUN_FIELDS, [ROOT]), max_size=4))
def test_any_record_is_stored_or_rejected_and_its_neighbour_is_kept(record):
    batch = storable(read_batch(encoded({"post": [record | {"id": RUN}, {"id": PARENT}]})))
    assert batch.runs[-1].id == PARENT
    assert len(batch.runs) == 2 or batch.rejections[0].record == f"post.{RUN}"


@given(json_values(["a", "b"]))
def test_parsing_keeps_ordinary_json_as_it_is(value):
    text = json.dumps(value)
    assert values.parse(text.encode()) == json.loads(text, parse_constant=str)


def test_feedback():
    source = {"type": "model", "metadata": {"judge": "mine"}}
    feedback = read_feedback(
        {"id": ROOT, "key": "helpful", "score": True, "run_id": RUN, "feedback_source": source}
        | {"created_at": "2024-01-01T12:00:00", "extend_trace_retention": False, "error": True}
    )
    assert (feedback.id, feedback.run_id, feedback.score, feedback.kind) == (ROOT, RUN, 1, "judge")
    assert feedback.created_at == feedback.modified_at == NOON
    assert (feedback.source, feedback.extra, feedback.extends_retention) == (
        source,
        {"error": True},
        False,
    )


def test_feedback_needs_only_a_key():
    feedback = read_feedback({"key": "seen"})
    assert (feedback.kind, feedback.score, feedback.extends_retention) == ("user", None, True)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"key": None}, "needs a `key`"),
        ({"key": "k" * 181}, "longer than 180"),
        ({"score": "NaN"}, "`score` must be"),
        ({"score": 10**400}, "`score` must be"),
        ({"score": [1]}, "`score` must be"),
        ({"run_id": "latest"}, "`run_id` must be a UUID"),
    ],
)
def test_bad_feedback_names_its_fault(fields, complaint):
    with pytest.raises(Invalid, match=complaint):
        read_feedback({"key": "k"} | fields)
