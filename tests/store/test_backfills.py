import asyncio

from tracejudge.domain.evaluators import Definition
from tracejudge.domain.rules import Policy
from tracejudge.store.judging import backfills, evaluators, rules
from tracejudge.store.tracing import projects


def add_rule(connection, name):
    definition = Definition(questions={"q": {"type": "noul", "instructions": "Is it?"}})
    evaluator = evaluators.create(connection, name, definition, None)
    place = {"project_pk": projects.create(connection, name).pk, "dataset_id": None}
    return rules.create(connection, name, evaluator.pk, Policy(), enabled=True, **place)


async def test_of_requests_that_come_together_one_starts_a_backfill(database):
    for name in "abc":
        rule = await database.write(add_rule, name)

        starts = (database.write(backfills.start, rule.pk, 0, 0) for _ in range(4))
        await asyncio.gather(*starts, return_exceptions=True)

        assert len(await database.read(backfills.of_rules, [rule.pk])) == 1
