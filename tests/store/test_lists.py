import pytest
import sqlalchemy as sa

from tracejudge.store.lists import is_among
from tracejudge.store.schema import rejections

RECORDS = ["plain", 'a "quoted" one', "{a,b}", "NULL", "7", "订单"]


def found(connection, column, values):
    rows = [
        {"record": record, "reason": "", "received_at": 2**53 + at}
        for at, record in enumerate(RECORDS)
    ]
    connection.execute(rejections.insert(), rows)
    query = sa.select(rejections.c.record).where(is_among(rejections.c[column], "values"))
    return connection.scalars(query.order_by(rejections.c.pk), {"values": values}).all()


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("record", set(RECORDS[1:]), RECORDS[1:]),
        ("record", [], []),
        ("received_at", [2**53 + 1, 2**53 + 1, 5], RECORDS[1:2]),
        ("received_at", range(2**53 - 100_000, 2**53 + 1), RECORDS[:1]),
    ],
    ids=["odd text", "none", "large numbers", "more than a statement has parameters"],
)
async def test_a_list_of_any_length_matches_exactly(database, column, values, expected):
    assert await database.write(found, column, values) == expected
