"""Filters give the same rows on both databases, and the rows that a plain reading gives."""

import json
import operator
import random
from uuid import UUID

import pytest
import sqlalchemy as sa

from tracejudge.domain.batches import Batch
from tracejudge.domain.clock import SECOND
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.filters import builder, parse, parse_thread_filter
from tracejudge.domain.runs import Attachment, RunWrite
from tracejudge.store import schema
from tracejudge.store.filter_sql import matches, matches_in_projects, shortlists, thread_matches
from tracejudge.store.schema import runs
from tracejudge.store.tracing.ingest import store_batch


def uuid(number):
    return str(UUID(int=number))


def run(number, name, parent=None, seconds=1, **fields):
    return RunWrite(
        **{
            "id": uuid(number),
            "posted": True,
            "trace_id": uuid(parent or number),
            "parent_id": parent and uuid(parent),
            "name": name,
            "start_time": number * SECOND,
            "end_time": None if seconds is None else round((number + seconds) * SECOND),
        }
        | fields
    )


def feedback(number, on, key, **fields):
    run_id = on and uuid(on)
    return Feedback(id=uuid(number), run_id=run_id, key=key, created_at=1, modified_at=1, **fields)


def selected(connection, *texts):
    """The names of the matching runs, which every way of using the condition must agree on."""
    trees = [parse(text) for text in texts]
    project_pks = connection.scalars(sa.select(schema.projects.c.pk)).all()
    answers = []
    for condition in (matches(*trees), matches_in_projects(connection, project_pks, *trees)):
        verdicts = dict(connection.execute(sa.select(runs.c.name, condition)).all())
        assert None not in verdicts.values(), texts
        answers.append({name for name, verdict in verdicts.items() if verdict})
        answers.append(set(connection.scalars(sa.select(runs.c.name).where(condition))))
    assert all(answer == answers[0] for answer in answers), texts
    return answers[0]


RUNS = [
    run(
        1,
        "chat",
        tags=["prod", "50%"],
        metadata={"env": "prod", "retries": 3, "thread_id": "t1", "user": {"plan": "pro"}},
        inputs={"messages": [{"content": 'Say "Ärger"\nnow'}, {"content": "退款 please"}]},
        outputs={"order": {"id": 1234567890123456789, "total": 19.5, "paid": True, "note": None}},
    ),
    run(2, "model", 1, run_type="LLM", seconds=0.25, outputs={"choices": [[{"text": "Привет"}]]}),
    run(3, "pay_tool", 1, run_type="tool", error="Card DECLINED", inputs={"gen_ai.tool": "pay"}),
    run(
        4,
        "Chat",
        seconds=9,
        metadata={"env": "dev", "stage": "prod", "retries": 1.0, "thread_id": "t1", "users": 1},
        inputs={"text": "nul\0byte", "path": "C:\\u0000", "content": 1},
        error="Timeout",
    ),
    run(5, "pay-tool", seconds=None, metadata={"retries": "many", "session_id": "t2"}, outputs={}),
]
FEEDBACK = [
    feedback(101, 1, "tone", score=0.9, comment="Très bien", source={"type": "api"}),
    feedback(102, 1, "topic", value="billing", score=0.1, kind="judge"),
    feedback(103, 4, "tone", score=0.2),
    feedback(104, 5, "tone", score=0.3),
    feedback(105, 5, "solved", score=1, thread_id="t2"),
]
EXPECTED = {
    "": "chat model pay_tool Chat pay-tool",
    "is_root:false": "model pay_tool",
    "name:chat": "chat",
    "name:~CHA": "chat Chat",
    "name:pay_*": "pay_tool",
    'like(name, "C%t")': "Chat",
    'like(name, "[cC]ha?")': "",
    'like(name, "cha")': "",
    "run_type:llm": "model",
    "status:pending": "pay-tool",
    f'in(id, ["{uuid(2)}", "{uuid(9)}"])': "model",
    "in(name, [])": "",
    f"parent_run_id:{uuid(1)}": "model pay_tool",
    "-thread_id:t1 is_root:true": "pay-tool",
    "latency:<=250ms": "model",
    "-latency:<5": "Chat pay-tool",
    "latency:>9e18": "",
    "total_tokens:>0.5": "",
    'gte(start_time, "1970-01-01T00:00:04Z")': "Chat pay-tool",
    "neq(error, null)": "pay_tool Chat",
    'like(error, "%declined%")': "pay_tool",
    "error:Timeout": "Chat",
    'has(tags, "prod")': "chat",
    "tags:*0%": "chat",
    "tags:5%*": "",
    "attachments:*.png": "Chat",
    "output:*": "chat model",
    # Text
    "ärger": "chat",
    "ПРИВЕТ": "model",
    "退款": "chat",
    r'"\"ÄRGER\"\nnow"': "chat",
    "nnow": "",
    "content": "",
    "declined": "pay_tool",
    "metadata:~PRO": "chat Chat",
    r'"nul\u0000byte"': "Chat",
    r'input:~"c:\\u0000"': "Chat",
    "input:~_": "",
    'like(inputs, "%say%now%")': "chat",
    'like(inputs, "%now%please%")': "",
    # Metadata
    "metadata.env:prod": "chat",
    "-metadata.env:prod is_root:true": "Chat pay-tool",
    'and(eq(metadata_key, "env"), neq(metadata_value, "prod"))': "Chat",
    'eq(metadata_value, "prod")': "chat Chat",
    'and(neq(metadata_key, "stage"), eq(metadata_value, "prod"))': "chat",
    'and(in(metadata_key, ["env", "stage"]), eq(metadata_value, "prod"))': "chat Chat",
    'and(eq(metadata_key, "env"), eq(metadata_value, "dev"),'
    ' eq(metadata_key, "stage"), eq(metadata_value, "prod"))': "Chat",
    """has(metadata, '{"user": {"plan": "pro"}, "retries": 3}')""": "chat",
    "metadata.user:*": "chat",
    "metadata.retries:1": "Chat",
    "metadata.retries:>=1": "chat Chat",
    "metadata.retries:>m": "pay-tool",
    # Paths
    "input.messages.content:*please": "chat",
    "input.messages.1.content:*please": "chat",
    "input.messages.0.content:*please": "",
    "input.messages:~PLEASE": "chat",
    "input.gen_ai.tool:pay": "pay_tool",
    "output.choices.text:Привет": "model",
    "output.order.id:1234567890123456789": "chat",
    "output.order.id:1234567890123456788": "",
    "output.order.total:[19 TO 20]": "chat",
    "output.order.total:19.50": "chat",
    "output.order.paid:true": "chat",
    "output.order:true": "",
    "output.order:*": "chat",
    "eq(output.order.note, null)": "chat",
    "eq(output.order, null)": "",
    'eq(input_value, "pay")': "pay_tool",
    'and(in(input_key, ["text", "gen_ai.tool"]), neq(input_value, "pay"))': "Chat",
    # Feedback
    "feedback.tone.score:<0.5": "Chat",
    "feedback.tone:*": "chat Chat",
    "-feedback:*": "model pay_tool",
    "feedback.topic.value:billing feedback.tone.score:>0.5": "chat",
    "feedback.tone.comment:~TRÈS": "chat",
    "feedback.tone.source:api": "chat",
    "feedback.topic.kind:judge": "chat",
    "and(gt(feedback_score, 0.15), lt(feedback_score, 0.5))": "Chat",
    'and(eq(feedback_key, "tone"), or(lt(feedback_score, 0.15), gt(feedback_score, 0.95)))': "",
}


@pytest.fixture
async def stored(database):
    def store(connection):
        attachment = Attachment(uuid(4), "scan.png", "image/png", b"")
        store_batch(connection, Batch(RUNS, [attachment], FEEDBACK))
        table = schema.feedback
        connection.execute(table.update().where(table.c.id == uuid(104)).values(superseded=True))

    await database.write(store)
    return database


async def test_what_each_filter_selects(stored):
    found = {text: await stored.read(selected, text) for text in EXPECTED}
    assert found == {text: set(names.split()) for text, names in EXPECTED.items()}


async def test_trace_and_tree_filters(stored):
    assert await stored.read(selected, "run_type:llm", "feedback.topic.value:billing") == {"model"}
    assert await stored.read(selected, "", "run_type:tool") == set()
    assert await stored.read(selected, "is_root:true", "", "status:error") == {"chat", "Chat"}
    assert await stored.read(selected, "", "", "run_type:llm status:error") == set()
    assert await stored.read(selected, "is_root:true", "metadata.env:*", "declined") == {"chat"}


async def test_thread_filters(stored):
    def threads(connection, text):
        query = (
            sa.select(runs.c.thread_id)
            .where(runs.c.is_root, runs.c.thread_id.is_not(None))
            .group_by(runs.c.project_pk, runs.c.thread_id)
            .having(thread_matches(parse_thread_filter(text)))
        )
        return " ".join(sorted(connection.scalars(query)))

    expected = {
        "": "t1 t2",
        "turn_count:>1": "t1",
        "num_errored_turns:0": "t2",
        "thread_duration:12": "t1",
        "-thread_duration:>1": "t2",
        "thread_id:*2 OR turn_count:3": "t2",
        "total_tokens:>0": "",
        "feedback.solved.score:1": "t2",
        "feedback.tone:*": "",
    }
    assert {text: await stored.read(threads, text) for text in expected} == expected


@pytest.mark.parametrize(
    ("leaf", "weight"), [('search("é")', 6), ("neq(feedback.k.source, 1)", 2), ("neq(name, 1)", 1)]
)
async def test_the_largest_filters_run(stored, leaf, weight):
    deep = f'or(eq(name, "chat"), {leaf})'
    for level in range(builder.MAX_DEPTH - 2):
        deep = f"or(is_model, {deep})" if level % 2 else f"and(neq(name, 0), {deep})"
    deep = deep.replace("is_model", 'eq(name, "model")')
    wide = f'or(eq(name, "chat"), {", ".join([leaf] * (builder.MAX_COMPARISONS // weight - 1))})'
    long = f"in(metadata.retries, {list(range(builder.MAX_VALUES - 1))})"

    def names(connection, text):
        condition = matches_in_projects(connection, [1], None, None, parse(text))
        return connection.scalars(sa.select(runs.c.name).where(condition)).all()

    for text in (deep, wide, long):
        assert "chat" in await stored.read(names, text)


# Random runs and filters. Each filter is made together with its meaning, as a Python function.

ALPHABET = ["a", "A", "é", "É", "中", "%", "_", "*", "[", "?", ".", '"', "\\", "\n", "n", "u0000"]
ORDERS = {"gt": operator.gt, "lte": operator.le, "eq": operator.eq}


def text_of(rng, longest=3):
    return "".join(rng.choices(ALPHABET, k=rng.randint(1, longest)))


def random_run(rng, number):
    def some_of(*keys):
        values = (rng.randint(0, 2), text_of(rng, 1), text_of(rng, 6))
        return {key: rng.choice(values) for key in keys if rng.random() < 0.7}

    return run(
        number,
        f"{number}:{text_of(rng)}",
        parent=number - number % 3 if number % 3 else None,
        seconds=rng.choice([None, 0, 1, 2]),
        tags=[text_of(rng, 1) for _ in range(rng.randint(0, 2))],
        metadata=some_of("a", "b"),
        inputs={"list": [some_of("a", "b") for _ in range(rng.randint(0, 2))]},
    )


def random_leaf(rng, feedback_on):
    word, key, number = text_of(rng, rng.choice([1, 1, 2])), rng.choice("ab"), rng.randint(0, 2)
    op = rng.choice(list(ORDERS))
    quoted = json.dumps(word)
    ending = json.dumps("%" + word.replace("\\", "\\\\").replace("%", "\\%"))

    def holds(value):
        return isinstance(value, int | float) and ORDERS[op](value, number)

    def items(r):
        return r.inputs["list"]

    return rng.choice(
        [
            (f"like(name, {ending})", lambda r: r.name.endswith(word)),
            (f"search(name, {quoted})", lambda r: word.lower() in r.name.lower()),
            (f"has(tags, {quoted})", lambda r: word in r.tags),
            (
                f"{op}(latency, {number})",
                lambda r: holds(r.end_time and (r.end_time - r.start_time) / SECOND),
            ),
            (f"exists(metadata, '{key}')", lambda r: key in r.metadata),
            (f"eq(metadata.{key}, {quoted})", lambda r: r.metadata.get(key) == word),
            (f"{op}(metadata.{key}, {number})", lambda r: holds(r.metadata.get(key))),
            (
                f"eq(input.list.{key}, {quoted})",
                lambda r: any(item.get(key) == word for item in items(r)),
            ),
            (
                f"{op}(input.list.{key}, {number})",
                lambda r: any(holds(item.get(key)) for item in items(r)),
            ),
            (
                f"search(inputs, {quoted})",
                lambda r: any(
                    isinstance(value, str) and word.lower() in value.lower()
                    for item in items(r)
                    for value in item.values()
                ),
            ),
            (
                f"and(eq(feedback_key, '{key}'), {op}(feedback_score, {number}))",
                lambda r: any(f.key == key and holds(f.score) for f in feedback_on[r.id]),
            ),
        ]
    )


def random_filter(rng, feedback_on, depth):
    shape = rng.choice(["leaf", "not", "and", "or"]) if depth else "leaf"
    if shape == "leaf":
        return random_leaf(rng, feedback_on)
    (a, is_a), (b, is_b) = (random_filter(rng, feedback_on, depth - 1) for _ in range(2))
    if shape == "not":
        return f"not({a})", lambda r: not is_a(r)
    combine = all if shape == "and" else any
    return f"{shape}({a}, {b})", lambda r: combine((is_a(r), is_b(r)))


async def test_random_filters_agree_with_their_meaning(database, monkeypatch):
    monkeypatch.setattr(shortlists, "MAX_SHORTLIST", 6)  # so that some overflow
    rng = random.Random(0)
    writes = [random_run(rng, number) for number in range(3, 48)]
    entries = [
        feedback(100 + i, rng.randrange(3, 48), rng.choice("ab"), score=rng.choice([None, 0, 1, 2]))
        for i in range(60)
    ]
    feedback_on = {r.id: [f for f in entries if f.run_id == r.id] for r in writes}
    await database.write(store_batch, Batch(writes, feedback=entries))

    for _ in range(150):
        parts = [random_filter(rng, feedback_on, 2)] + [
            random_filter(rng, feedback_on, 1) if rng.random() < 0.2 else ("", lambda r: True)
            for _ in range(2)
        ]
        texts, (of_run, of_root, of_any) = zip(*parts, strict=True)
        expected = {
            r.name
            for r in writes
            if of_run(r)
            and any(of_root(other) for other in writes if other.id == r.trace_id)
            and any(of_any(other) for other in writes if other.trace_id == r.trace_id)
        }
        assert await database.read(selected, *texts) == expected, texts
