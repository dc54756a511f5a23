"""`local`'s engine against batched transformers in bf16, on the same weights and prompts.

    python -m benchmarks.local_engine [--short N] [--long N] [--only speed|memory]

Needs the semif extra. The int8 limit is CTranslate2's own rate on a model that is nothing but
large matrix products, divided by the operations that one token of the prompts needs.
"""

import argparse
import asyncio
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ctranslate2
import numpy as np
import psutil

from benchmarks import judging
from tracejudge.domain.questions import Choice, Noul
from tracejudge.judges.local import LocalJudge, LocalSettings
from tracejudge.judges.local.prompts import Form
from tracejudge.judges.local.script import as_script
from tracejudge.judges.local.spelling import Speller
from tracejudge.judges.local.t5 import CONTEXT, T5, Prompt

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning is ruinous on a busy machine

BASELINE_BATCH_TOKENS = 2048

Logits = Callable[[list[Prompt]], list[np.ndarray]]
Case = tuple[Form, Prompt, int]


def cases(engine: T5, task: str, tokens: range, count: int) -> Iterator[Case]:
    """The prompts that `local` would make, each with the place of the right answer."""
    question, speller = judging.read_question(task), Speller(engine.tokenizer)
    for row in judging.read_rows(judging.DATA / "judge" / task / "test.jsonl"):
        script = as_script(row["state"])
        form = Form.of(question, script)
        text, answers = form.prompt(script, form.order, engine.first_token)
        if len(prompt := engine.prompt(speller.respell(text), answers)) in tokens and count:
            count -= 1
            right = list(question.outcomes).index(str(row["label"]).lower())
            yield form, prompt, form.order.index(right)


def baseline(settings: LocalSettings, dtype: str) -> tuple[Logits, int]:
    """transformers' logits, and the multiply-adds that each token of a prompt takes."""
    import torch
    from transformers import T5ForConditionalGeneration

    torch.set_num_threads(settings.threads)
    model = T5ForConditionalGeneration.from_pretrained(settings.model, dtype=dtype).eval()

    @torch.inference_mode()
    def logits(prompts: list[Prompt]) -> list[np.ndarray]:
        size, found = max(1, BASELINE_BATCH_TOKENS // max(map(len, prompts))), []
        for start in range(0, len(prompts), size):
            batch = prompts[start : start + size]
            rows = [torch.tensor(prompt.tokens) for prompt in batch]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            first = torch.zeros(len(batch), 1, dtype=torch.long)
            output = model(ids, ids != 0, decoder_input_ids=first, use_cache=False).logits.float()
            found += [output[i, 0, prompt.answers].numpy() for i, prompt in enumerate(batch)]
        return found

    per_token = ("encoder.block", "EncDecAttention.k", "EncDecAttention.v")
    weights = model.named_parameters()
    return logits, sum(w.numel() for name, w in weights if any(part in name for part in per_token))


def int8_limit(settings: LocalSettings) -> float:
    """Multiply-adds a second, in one transformer layer so wide that all else is negligible."""
    from ctranslate2 import specs

    width, inner, shape = 2048, 8192, (64, 16)
    encoder = specs.TransformerEncoderSpec(1, 32, rms_norm=True)
    layer, generator = encoder.layer[0], np.random.default_rng(0)
    sizes = {
        encoder.embeddings[0]: (1, width),
        layer.self_attention.linear[0]: (3 * width, width),
        layer.self_attention.linear[1]: (width, width),
        layer.ffn.linear_0: (inner, width),
        layer.ffn.linear_1: (width, inner),
    }
    for linear, size in sizes.items():
        linear.weight = generator.standard_normal(size, dtype=np.float32)
    for norm in (encoder.layer_norm, layer.self_attention.layer_norm, layer.ffn.layer_norm):
        norm.gamma = np.ones(width, np.float32)
    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.register_vocabulary(["<unk>"])
    spec.validate()
    spec.optimize("int8")
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        model = ctranslate2.Encoder(folder, inter_threads=settings.threads, intra_threads=1)

    def seconds() -> float:
        started, batch = time.process_time(), np.zeros(shape, int).tolist()
        with ThreadPoolExecutor(settings.threads) as threads:
            list(threads.map(model.forward_batch, [batch] * settings.threads))
        return (time.process_time() - started) / settings.threads  # other programs do not count

    products = sum(rows * columns for rows, columns in sizes.values()) * np.prod(shape)
    return float(products * settings.threads / min(seconds() for _ in range(3)))


def timed(logits: Logits, chosen: list[Case]) -> tuple[float, np.ndarray]:
    """Tokens a second, and each winner."""
    prompts, started = [prompt for _, prompt, _ in chosen], time.perf_counter()
    found = logits(prompts)
    rate = sum(map(len, prompts)) / (time.perf_counter() - started)
    scores = [form.calibrated([row]) for (form, _, _), row in zip(chosen, found, strict=True)]
    return rate, np.array([row.argmax() for row in scores])


def speed(settings: LocalSettings, short: int, long: int, dtype: str) -> None:
    engine = T5(settings)
    theirs, per_token = baseline(settings, dtype)
    limit = int8_limit(settings) / per_token
    print(f"int8 limit: {limit:,.0f} tokens/s on {settings.threads} threads", flush=True)
    tasks = ("pii", "user_act", "sentiment")
    loads = {
        "short": [case for task in tasks for case in cases(engine, task, range(128), short // 3)],
        "long": list(cases(engine, "refusal", range(400, CONTEXT), long)),
    }
    for name, chosen in loads.items():
        if not chosen:
            continue
        chosen.sort(key=lambda case: len(case[1]))  # spares the baseline most of its padding
        right = np.array([place for _, _, place in chosen])
        for logits in (engine.logits, theirs):
            logits([engine.prompt("Ready?", ["yes"])])  # warms up
        our_rate, ours = timed(engine.logits, chosen)
        their_rate, others = timed(theirs, chosen)
        print(
            f"{name}, {len(chosen)} prompts: {our_rate:,.0f} tokens/s against {their_rate:,.0f}, "
            f"{our_rate / their_rate:.1f} times, {our_rate / limit:.0%} of the limit; accuracy "
            f"{(ours == right).mean():.3f} against {(others == right).mean():.3f}, "
            f"{(ours != others).sum()} winners differ",
            flush=True,
        )


async def memory(settings: LocalSettings) -> None:
    """The child's peak, from Linux's own record, first with nothing converted yet."""

    def peak() -> str:
        (child,) = psutil.Process().children()
        status = Path(f"/proc/{child.pid}/status").read_text()
        return f"{int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e9:.2f} GB"

    with tempfile.TemporaryDirectory() as folder:
        settings = settings.model_copy(update={"cache_dir": Path(folder)})
        for stage in ("converting", "already converted"):
            judge, started = LocalJudge(settings), time.perf_counter()
            await judge.prepare()
            print(f"{stage}: ready in {time.perf_counter() - started:.1f} s, peak {peak()}")
            topics = {"topic": Choice(criteria={f"topic {n}": None for n in range(255)})}
            await asyncio.gather(*(judge.judge(text, topics) for text in ("Hello", "你好")))
            await judge.judge("It is late. " * 500, {"late": Noul(instructions="Is it late?")})
            print(f"  after a long state, with all three models loaded: peak {peak()}", flush=True)
            await judge.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", type=int, default=120, help="prompts under 128 tokens")
    parser.add_argument("--long", type=int, default=24, help="prompts of 400 to 512 tokens")
    parser.add_argument("--dtype", default="bfloat16", help="float32 is faster on older CPUs")
    parser.add_argument("--only", choices=["speed", "memory"])
    arguments, settings = parser.parse_args(), LocalSettings()
    if arguments.only != "speed":
        asyncio.run(memory(settings))
    if arguments.only != "memory":
        speed(settings, arguments.short, arguments.long, arguments.dtype)


if __name__ == "__main__":
    main()
