"""The short form of `python -m benchmarks.faults`: each kind of fault once."""

import pytest

from tests.faults.installation import Installation
from tests.faults.trial import trial


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_nothing_is_lost_or_doubled_by_any_kind_of_fault(database, tmp_path):
    with Installation(tmp_path, on_postgres=database == "postgres") as installation:
        counted = trial(installation, seed=0)

    assert counted["runs set aside"] == 1
    assert counted["runs stored"] >= counted["runs acknowledged"] > counted["runs judged"] > 0
