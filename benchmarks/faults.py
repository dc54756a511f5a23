"""A hundred faults under load, on each database, and then an audit of every promise.

    python -m benchmarks.faults [sqlite] [postgres] [--faults 100] [--seed 0]

A broken promise ends it with an AssertionError, and the logs are then kept.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from tests.faults.installation import Installation
from tests.faults.trial import trial


def run(database: str, options: argparse.Namespace) -> None:
    scratch, started = Path(tempfile.mkdtemp(prefix="faults-")), time.monotonic()
    print(f"{database}, seed {options.seed}, logs in {scratch}")
    on_postgres = database == "postgres"
    with Installation(scratch, on_postgres=on_postgres, may_mount=options.mount) as it:
        counted = trial(it, seed=options.seed, count=options.faults, per_second=options.per_second)
    print(f"{database}: every promise held, in {time.monotonic() - started:.0f} s")
    print(f"  the disk was a {type(it.disk).__name__}")
    for name, number in counted.items():
        print(f"  {name:20}{number:8,}")
    if not options.keep_logs:
        shutil.rmtree(scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("databases", nargs="*", metavar="sqlite|postgres")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--per-second", type=int, default=10, help="traces")
    parser.add_argument("--keep-logs", action="store_true")
    parser.add_argument(
        "--no-mount", dest="mount", action="store_false", help="limit files' size instead"
    )
    options = parser.parse_args()
    if unknown := set(options.databases) - {"sqlite", "postgres"}:
        parser.error(f"unknown database: {', '.join(unknown)}")
    for database in options.databases or ("sqlite", "postgres"):
        run(database, options)


if __name__ == "__main__":
    main()
