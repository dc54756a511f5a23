"""What the learning benchmarks share: the tasks as examples, and embeddings that can be kept."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from benchmarks import judging
from benchmarks.judge_accuracy import PUBLISHED
from tracejudge.domain.labels import outcome_of
from tracejudge.judges.local import LocalSettings
from tracejudge.learning.examples import Example
from tracejudge.learning.features import Reader


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = judging.parser(description)
    parser.add_argument("--vectors", type=Path, help="a file of embeddings to add to and reuse")
    return parser


def labelled(task: str, split: str) -> list[Example]:
    """The rows as a user's file would give them: with a label, and no word of their thread."""
    question = judging.read_question(task)
    source = "banking_intent" if (task, split) == (PUBLISHED, "train") else task
    rows = judging.read_rows(judging.DATA / "judge" / source / f"{split}.jsonl")
    if source != task:  # its options are spelt without the original's question mark
        rows = [{**row, "label": row["label"].replace("?", "")} for row in rows]
    return [Example(row["id"], row["state"], outcome_of(question, row["label"])) for row in rows]


@contextmanager
def reader(vectors: Path | None) -> Iterator[Reader]:
    reader = Reader(LocalSettings(), remembers=10**6)
    kept = load_file(vectors) if vectors and vectors.exists() else {}
    reader.remembered.update(kept)
    try:
        yield reader
    finally:
        if vectors and len(reader.remembered) > len(kept):
            save_file({key: np.array(v) for key, v in reader.remembered.items()}, vectors)
