"""Whatever the parsers return, both databases take."""

import random

from tests.ingest.wire import MULTIPART, PROTOBUF, export, multipart, new_id, span
from tracejudge.ingest.multipart import read_multipart
from tracejudge.ingest.otlp import read_otlp
from tracejudge.store import schema
from tracejudge.store.tracing.ingest import store_batch

# Four bytes a character, and too random for PostgreSQL to squeeze into an index entry.
AWKWARD = "\0" + "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=3000)))


async def count(database, table):
    return len(await database.read(lambda connection: connection.execute(table.select()).all()))


async def test_awkward_langsmith_records(database):
    id = new_id()
    run = dict.fromkeys(("name", "run_type", "session_name", "error", "tags", "inputs"), AWKWARD)
    metadata = {"thread_id": AWKWARD, AWKWARD: {AWKWARD: 10**400}}
    usage = {"usage_metadata": {"input_tokens": 10**30, "output_tokens": "many"}}
    body = multipart(
        (f"post.{id}", run | {"start_time": -5, "end_time": 10**30, "outputs": usage}),
        (f"post.{id}.extra", {"metadata": metadata}),
        (f"attachment.{id}.{AWKWARD}", b"\0", AWKWARD),
        (f"feedback.{new_id()}", {"key": "k", "run_id": id, "value": AWKWARD, "comment": AWKWARD}),
        (f"post.{AWKWARD}", {}),
    )
    await database.write(store_batch, read_multipart(body, MULTIPART))
    for table in (schema.runs, schema.attachments, schema.feedback, schema.rejections):
        assert await count(database, table) == 1


async def test_an_awkward_span(database):
    texts = dict.fromkeys(("session.id", "tag.tags", "input.value", AWKWARD), AWKWARD)
    awkward = span(
        texts | {"gen_ai.usage.input_tokens": 1e300}, name=AWKWARD, end_time_unix_nano=2**64 - 1
    )
    batch = read_otlp(export(awkward).SerializeToString(), PROTOBUF, AWKWARD)
    await database.write(store_batch, batch)
    assert await count(database, schema.runs) == 1
