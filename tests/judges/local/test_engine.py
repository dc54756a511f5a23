import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import ctranslate2
import numpy as np
import pytest
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from tests import needs
from tests.servers import eventually
from tracejudge.judges.local import LocalSettings, t5
from tracejudge.judges.local.batching import Batcher
from tracejudge.judges.local.t5 import T5
from tracejudge.judges.local.weights import converted
from tracejudge.judges.protocol import NotReady

CONVERT = (
    "import sys, pathlib; from tracejudge.judges.local.weights import converted;"
    "sys.modules['torch'] = None;"
    "folder = converted(sys.argv[1], pathlib.Path(sys.argv[2]), 't5');"
    "print(folder, (folder / 'model.bin').stat().st_mtime_ns)"
)


@pytest.fixture(scope="module")
def source(small):
    return snapshot_download(small.model, allow_patterns=["*.json", "model.safetensors"])


def test_the_converted_weights_give_the_logits_of_transformers(small, source, monkeypatch):
    needs.module("transformers", "semif")
    import torch
    from transformers import T5ForConditionalGeneration

    # The int8 weights, but exact activations: rounding those would hide a faulty conversion.
    exact = partial(ctranslate2.Translator, compute_type="float32")
    monkeypatch.setattr(ctranslate2, "Translator", exact)
    engine, reference = T5(small), T5ForConditionalGeneration.from_pretrained(source)
    texts = ["I love it. Is this positive?", "It broke. " * 60 + "Is this positive?"]
    prompts = [engine.prompt(text, ["yes", "no", "positive", "banana"]) for text in texts]
    for prompt, logits in zip(prompts, engine.logits(prompts), strict=True):
        with torch.inference_mode():
            output = reference(torch.tensor([prompt.tokens]), decoder_input_ids=torch.tensor([[0]]))
        expected = output.logits[0, 0, prompt.answers].numpy()
        np.testing.assert_allclose(logits - logits.mean(), expected - expected.mean(), atol=0.4)


def test_a_killed_conversion_leaves_no_model_and_two_processes_then_convert_once(source, tmp_path):
    command = [sys.executable, "-c", CONVERT, source, tmp_path]
    with subprocess.Popen(command) as interrupted:
        while not list(tmp_path.glob("models/*.partial")):
            assert interrupted.poll() is None
        interrupted.kill()
    assert not [path for path in (tmp_path / "models").iterdir() if not path.suffix]

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(subprocess.check_output, [command, command])
    assert first == second
    assert not list(tmp_path.glob("models/*.partial"))


def test_a_tokenizer_that_was_saved_with_a_length_neither_cuts_nor_pads(
    small, tmp_path, monkeypatch
):
    original = converted(small.model, small.cache_dir, "t5")
    for file in original.iterdir():
        if file.name != "tokenizer.json":
            (tmp_path / file.name).symlink_to(file)
    tokenizer = Tokenizer.from_file(str(original / "tokenizer.json"))
    tokenizer.enable_truncation(16)
    tokenizer.enable_padding(length=16)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    monkeypatch.setattr(t5, "converted", lambda *_: tmp_path)
    engine = T5(small)
    assert (engine.count("word " * 40), engine.count("word")) == (40, 1)


def test_a_setting_that_is_left_empty_has_its_default(monkeypatch):
    monkeypatch.setenv("TRACEJUDGE_LOCAL_MODEL", "")
    monkeypatch.setenv("TRACEJUDGE_LOCAL_THREADS", "")
    assert LocalSettings().model == "google/flan-t5-large"


def test_a_model_of_the_wrong_kind_is_named_as_such(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "model")
    with pytest.raises(NotReady, match="'bert' or 'mpnet', but is of type 't5'"):
        converted(str(folder), tmp_path, "bert")


def test_waiting_requests_share_a_batch_and_short_ones_overtake_long_ones():
    batches, gate = [], threading.Event()

    def run(items):
        batches.append(items)
        gate.wait(30)
        return [item.upper() for item in items]

    batcher = Batcher(run, workers=1, batch_tokens=8)
    with ThreadPoolExecutor(4) as threads:
        replies = [threads.submit(batcher.map, ["first"])]
        eventually(lambda: batches)
        requests = [["longer", "longest"], ["a"], ["bb"]]
        replies += [threads.submit(batcher.map, request) for request in requests]
        eventually(lambda: len(batcher._queue) == 4)
        gate.set()
    assert [reply.result() for reply in replies] == [
        ["FIRST"],
        ["LONGER", "LONGEST"],
        ["A"],
        ["BB"],
    ]
    assert batches == [["first"], ["a", "bb"], ["longer"], ["longest"]]


def test_a_failed_batch_raises_and_the_next_one_runs():
    batcher = Batcher(lambda items: [int(item) for item in items], workers=1, batch_tokens=8)
    with pytest.raises(ValueError, match="invalid literal"):
        batcher.map(["x"])
    assert batcher.map(["12", "3"]) == [12, 3]
