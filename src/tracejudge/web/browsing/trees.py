"""A trace's runs in the order of its tree, including those that no root leads to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.runs import Run
from tracejudge.web import formats

LONGEST_NAME = 120


class Node(NamedTuple):
    run: Run
    depth: int
    flaw: Literal["orphan", "cycle"] | None = None


def arrange(runs: Sequence[Run]) -> list[Node]:
    """Each run once, after its parent. Siblings keep the order that they are given in."""
    by_id = {run.id: run for run in runs}
    children = defaultdict(list)
    for run in runs:
        children[run.parent_id].append(run)
    placed: dict[str, Node] = {}

    def descend(top: Node) -> None:
        waiting = [top]
        while waiting:
            node = waiting.pop()
            if node.run.id not in placed:
                placed[node.run.id] = node
                waiting += [Node(child, node.depth + 1) for child in children[node.run.id][::-1]]

    for run in children[None]:
        descend(Node(run, 0))
    for run in runs:
        if run.parent_id and run.parent_id not in by_id:
            descend(Node(run, 0, "orphan"))
    for run in runs:
        if run.id not in placed:
            descend(Node(_in_cycle_above(run, by_id), 0, "cycle"))
    return list(placed.values())


def _in_cycle_above(run: Run, by_id: dict[str, Run]) -> Run:
    passed = set()
    while run.id not in passed:
        passed.add(run.id)
        run = by_id[run.parent_id or ""]
    return run


def for_script(runs: Sequence[Run], with_feedback: Collection[str]) -> list[JsonObject]:
    """What trace_tree.js draws. `from` and `to` are percentages of the whole trace's time."""
    start = min(run.start_time for run in runs)
    end = max(max(run.start_time, run.end_time or run.start_time) for run in runs)
    scale = 100 / max(1, end - start)
    return [
        {
            "id": run.id,
            "name": formats.as_text(run.name, LONGEST_NAME),
            "type": run.run_type[:LONGEST_NAME].lower(),
            "status": run.status,
            "depth": depth,
            "flaw": flaw,
            "hasFeedback": run.id in with_feedback,
            "took": formats.duration(run.end_time - run.start_time) if run.end_time else "running",
            "from": round((run.start_time - start) * scale, 1),
            "to": round(((run.end_time or end) - start) * scale, 1),
        }
        for run, depth, flaw in arrange(runs)
    ]
