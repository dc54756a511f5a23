"""The accuracy of each bundled template with `local`, exactly as it is shipped.

    python -m benchmarks.templates [--seconds 200] [--rows N] [--output FILE] [TEMPLATE ...]

Each row of a labelled test set becomes a run. The template's own state is rendered from that run,
and its own question is asked. A call stops after about `--seconds` and exits with 75; the next one
goes on from there. Figures are written to the package's data as each template is finished.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tracejudge.domain.answers import Answer
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.runs import Payload, Run
from tracejudge.domain.state import Subject
from tracejudge.judges.local import LocalJudge
from tracejudge.manifests import templates
from tracejudge.manifests.templates import Measurement, Template

UNFINISHED = 75
ROWS_AT_ONCE = 10

# Each template's folder of labelled rows, and the public data that those were drawn from.
TEST_SETS = {
    "personal-data": ("pii", "Presidio's synthetic set"),
    "refusal": ("refusal", "XSTest"),
    "groundedness": ("grounded", "BEGIN"),
    "user-intent": ("user_act", "Schema-Guided Dialogue"),
}


def subject_of(state: str | JsonObject) -> Subject:
    """A chat turn, with a retriever under it if the row has a context."""
    fields = {"input": state} if isinstance(state, str) else state
    outputs = {"output": fields["output"]} if "output" in fields else None
    payload = Payload(inputs={"input": fields["input"]}, outputs=outputs)
    root = Run(pk=1, id="root", project_pk=1, trace_id="root", payload=payload)
    if "context" not in fields:
        return Subject(root)
    retriever = Run(
        pk=2,
        id="retriever",
        project_pk=1,
        trace_id=root.id,
        parent_id=root.id,
        is_root=False,
        run_type="retriever",
        payload=Payload(outputs={"documents": [{"page_content": fields["context"]}]}),
    )
    return Subject(root, [retriever])


async def ask(judge: LocalJudge, template: Template, row: JsonObject) -> JsonObject:
    """A question that goes unanswered counts as wrong."""
    definition = template.definition
    state = definition.state.render(subject_of(row["state"]))
    verdict = await judge.judge(state, definition.questions)
    (result,) = verdict.results.values()
    said = list(result.question.outcomes)[result.winner] if isinstance(result, Answer) else None
    label = json.dumps(row["label"]) if isinstance(row["label"], bool) else row["label"]
    return {"is_right": said == label, "tokens": verdict.input_tokens}


def read_json(path: Path) -> JsonObject:
    return json.loads(path.read_text()) if path.exists() else {}


async def measure(judge: LocalJudge, name: str, options: argparse.Namespace, end: float) -> bool:
    """Whether the template was finished in time."""
    template, model = templates.get(name), judge.settings.model
    folder, data_set = TEST_SETS[name]
    lines = (options.data / folder / f"{options.split}.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines[: options.rows]]
    fingerprint = templates.fingerprint(template.definition)
    progress = read_json(options.progress)
    done = progress.setdefault(f"{name} {fingerprint} {model} {options.split} {len(rows)}", [])
    while len(done) < len(rows):
        if time.monotonic() > end:
            print(f"{name}: {len(done)} of {len(rows)} rows. Run this again to go on.")
            return False
        batch = rows[len(done) : len(done) + ROWS_AT_ONCE]
        done += await asyncio.gather(*(ask(judge, template, row) for row in batch))
        options.progress.write_text(json.dumps(progress))

    accuracy = sum(each["is_right"] for each in done) / len(rows)
    majority = max(Counter(row["label"] for row in rows).values()) / len(rows)
    found = Measurement(
        round(accuracy, 4), round(majority, 4), data_set, len(rows), model, fingerprint
    )
    figures = read_json(options.output) | {name: asdict(found)}
    options.output.write_text(json.dumps(figures, indent=2) + "\n")
    tokens = sum(each["tokens"] for each in done)
    print(f"{name}: {accuracy:.3f} on {len(rows)} rows, majority {majority:.3f}, {tokens:,} tokens")
    return True


async def run(options: argparse.Namespace) -> int:
    end = time.monotonic() + options.seconds
    judge = LocalJudge()
    try:
        for name in options.templates or TEST_SETS:
            if not await measure(judge, name, options, end):
                return UNFINISHED
    finally:
        await judge.close()
    # The judge may have changed by the next measurement, which must therefore start afresh.
    options.progress.unlink(missing_ok=True)
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    progress = Path(tempfile.gettempdir()) / "tracejudge-templates-progress.json"
    parser.add_argument("templates", nargs="*", metavar="TEMPLATE", help=", ".join(TEST_SETS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data/judge"))
    parser.add_argument("--split", choices=["test", "train"], default="test")
    parser.add_argument("--rows", type=int, help="only the first so many")
    parser.add_argument("--seconds", type=float, default=200)
    parser.add_argument("--output", type=Path, default=templates.MEASUREMENTS)
    parser.add_argument("--progress", type=Path, default=progress)
    options = parser.parse_args()
    if unknown := set(options.templates) - set(TEST_SETS):
        parser.error(f"there is no test set for {', '.join(unknown)}")
    if (options.rows or options.split != "test") and options.output == templates.MEASUREMENTS:
        parser.error("only a whole test set is published: give --output for a trial")
    sys.exit(asyncio.run(run(options)))


if __name__ == "__main__":
    main()
