"""Find the costs that grow faster than their work, and those that are simply high.

    python -m benchmarks.scaling [GROUP...] [--seed N]

A group varies one dimension, and each of its two sizes gets a new server on SQLite and a loopback
judge. CPU time is that of the server and of any command, not the client's or the judge's. Growth
is the ratio of CPU times over the ratio of work, so over 1 is worse than linear.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

from benchmarks.scaling import asking, library, traces, workspace
from benchmarks.scaling.lab import Cost, Lab, new_lab

RANKED = 12
NOISE = 0.02
"""CPU seconds under which a row's growth is not ranked."""


class Group(NamedTuple):
    measure: Callable[[Lab, int], None]
    usual: int
    large: int
    unit: str


GROUPS = {
    "agents": Group(traces.agents, 50, 500, "steps in a trace, each resending its history"),
    "threads": Group(traces.threads, 20, 200, "turns in a thread, each resending its history"),
    "runs": Group(traces.small_runs, 400, 4000, "traces of five runs"),
    "projects": Group(workspace.projects, 30, 300, "projects, each with a rule and an alert"),
    "rules": Group(workspace.rules, 20, 200, "evaluators, automations and alerts in a project"),
    "questions": Group(asking.questions, 3, 32, "questions"),
    "options": Group(asking.options, 25, 255, "options"),
    "datasets": Group(library.datasets, 100, 1000, "examples"),
    "labels": Group(library.labels, 300, 3000, "runs to review and label"),
    "files": Group(library.files, 500, 5000, "rows in a file"),
}


class Row(NamedTuple):
    group: str
    operation: str
    usual: Cost
    large: Cost

    @property
    def growth(self) -> float:
        return (self.large.cpu / self.usual.cpu) / (self.large.work / self.usual.work)

    def cells(self) -> list[str]:
        usual, large = self.usual, self.large
        return [
            self.group,
            self.operation,
            f"{usual.wall * 1000:,.0f}; {large.wall * 1000:,.0f}",
            f"{usual.cpu * 1000:,.0f}; {large.cpu * 1000:,.0f}",
            f"{large.cpu / usual.cpu:.1f}",
            f"{large.work / usual.work:.0f}",
            f"{self.growth:.1f}",
            f"{usual.size / 1000:,.0f}; {large.size / 1000:,.0f}" if large.size else "",
        ]


def measure(name: str, seed: int) -> list[Row]:
    group, costs = GROUPS[name], []
    for size in (group.usual, group.large):
        with new_lab(seed) as lab:
            group.measure(lab, size)
        costs.append(lab.costs)
    usual, large = costs
    return [Row(name, operation, usual[operation], large[operation]) for operation in usual]


def show(title: str, rows: Iterable[Row]) -> None:
    print(f"\n## {title}\n")
    print("| Group | Operation | Wall, ms | CPU, ms | CPU ratio | Work ratio | Growth | Page, kB |")
    print("|---" * 8 + "|")
    for row in rows:
        print("|", " | ".join(row.cells()), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")

    warnings.filterwarnings(
        "ignore", r".*\(\) is deprecated"
    )  # the SDK's older calls, still in use
    every = []
    for name in options.groups or GROUPS:
        group, rows = GROUPS[name], measure(name, options.seed)
        show(f"{group.usual:,} and {group.large:,} {group.unit}", rows)
        every += rows
    felt = [row for row in every if row.large.cpu > NOISE]
    show("Worst growth", sorted(felt, key=lambda row: -row.growth)[:RANKED])
    show("Worst time", sorted(every, key=lambda row: -row.large.cpu)[:RANKED])


if __name__ == "__main__":
    main()
