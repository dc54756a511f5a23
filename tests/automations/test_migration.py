"""A database of format 2, in which every rule has an evaluator, opens whole."""

import sqlalchemy as sa
from alembic import command, config

from tests import postgres
from tracejudge.domain.automations import Actions
from tracejudge.domain.rules import Policy
from tracejudge.rules.automations import editing
from tracejudge.rules.places import Place
from tracejudge.store import migrations, schema
from tracejudge.store.backends.postgres import PostgresDatabase
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.judging import backfills, logs, rules

RULE = """INSERT INTO rules
    (id, name, project_pk, evaluator_pk, definition, enabled, live_since, created_at, updated_at)
    VALUES ('{0}', '{0}', 1, 1, '{{"sampling_rate": 0.5}}', true, 1, 2, 3)"""
ROWS = (
    """INSERT INTO evaluators (id, name, version, created_at) VALUES ('e', 'e', 1, 1)""",
    """INSERT INTO evaluator_versions (evaluator_pk, version, definition, created_at)
    VALUES (1, 1, '{"questions": {"upset": {"type": "noul", "instructions": "Upset?"}}}', 1)""",
    RULE.format("kept"),
    RULE.format("deleted"),
    "DELETE FROM rules WHERE id = 'deleted'",
    """INSERT INTO backfills (id, rule_pk, since, status, scanned_all, estimated, queued,
    created_at) VALUES ('b', 1, 0, 'running', false, 9, 1, 1)""",
    """INSERT INTO evaluations (rule_pk, version_pk, project_pk, subject, revision, trace_id,
    status, backfill_pk, queued_at, due_at) VALUES (1, 1, 1, 'r', 0, 'r', 'queued', 1, 1, 1)""",
)


def write_format_2(url):
    engine = sa.create_engine(url)
    with engine.begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(migrations.FOLDER))
        command.upgrade(settings, "0002")
        connection.execute(schema.projects.insert().values(id="p", name="p", created_at=1))
        for statement in ROWS:
            connection.exec_driver_sql(statement)
    engine.dispose()


async def test_rules_keep_their_backfills_and_no_key_is_used_again(request, database_url, tmp_path):
    if database_url:
        url = postgres.new_database(request.getfixturevalue("postgres_url"))
        write_format_2(sa.make_url(url).set(drivername="postgresql+psycopg"))
        database = PostgresDatabase(url)
    else:
        write_format_2(f"sqlite:///{tmp_path}/old.db")
        database = SQLiteDatabase(tmp_path / "old.db")
    try:
        (rule,) = await database.read(rules.search)
        assert (rule.id, rule.policy.sampling_rate, rule.updated_at) == ("kept", 0.5, 3)
        (backfill,) = await database.read(backfills.of_rules, [rule.pk])
        assert (backfill.status, backfill.estimated, backfill.pending) == ("running", 9, 1)
        assert (await database.read(logs.activity, rule.pk)).counts == {"queued": 1}

        for pk in (3, 4):
            actions = Actions(extend_retention=True)
            made = await database.write(editing.create, "new", Place("p"), Policy(), actions)
            assert made.pk == pk
            await database.write(rules.delete, made.id)
        await database.write(rules.delete, rule.id)
        left = sa.select(schema.backfills)
        assert await database.read(lambda connection: connection.execute(left).all()) == []
    finally:
        database.close()
