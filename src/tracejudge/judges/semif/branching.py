"""Next-token logits for many prompts that begin alike, with the common start read only once.

The start's cache is never cropped or rewound, which recurrent layers such as Qwen3.5's would not
allow. Each batch of endings continues from its own branch of it.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

Tokens = Sequence[int]

_BATCH_TOKENS = 65_536  # over whole prompts: it bounds the keys and values of one layer
_BATCH_ROWS = 32  # each row has its own copy of every recurrent state
_PASS_TOKENS = 256  # padding that is worth one more pass to avoid


def next_logits(model: Any, prompts: Sequence[Tokens], wanted: Tokens) -> list[list[float]]:
    """For each prompt, the logits of the `wanted` tokens at the position after it."""
    shared = shared_length(prompts)
    logits: dict[int, list[float]] = {}
    with torch.inference_mode():
        trunk = _forward(model, [prompts[0][:shared]], None).cache if shared else None
        for batch in _batches(prompts):
            endings = [prompts[index][shared:] for index in batch]
            cache = None if trunk is None else _branch(trunk, len(batch))
            rows = _forward(model, endings, cache).logits[:, 0, list(wanted)]
            logits.update(zip(batch, rows.float().tolist(), strict=True))
    return [logits[index] for index in range(len(prompts))]


def shared_length(prompts: Sequence[Tokens]) -> int:
    """How many tokens are read once for all. Every prompt keeps at least one of its own."""
    if len(prompts) == 1:
        return 0
    first, last, most = min(map(list, prompts)), max(map(list, prompts)), min(map(len, prompts)) - 1
    return next((index for index in range(most) if first[index] != last[index]), most)


def _batches(prompts: Sequence[Tokens]) -> Iterator[list[int]]:
    """Indexes of prompts, longest first. They are one batch unless padding or memory forbids."""
    waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    while waiting:
        lengths = [len(prompts[index]) for index in waiting[:_BATCH_ROWS]]
        rows = max(1, min(len(lengths), _BATCH_TOKENS // lengths[0]))
        # The padding that is saved if the rows from each place on go in a batch of their own.
        saved = [(lengths[0] - lengths[place]) * (rows - place) for place in range(rows)]
        if max(saved) > _PASS_TOKENS:
            rows = saved.index(max(saved))
        yield waiting[:rows]
        del waiting[:rows]


def _forward(model: Any, rows: Sequence[Tokens], cache: Any) -> Any:
    """One pass, with logits for each row's last token alone.

    Rows are padded on the right, where a causal model cannot see it, so no mask is needed.
    """
    width = max(map(len, rows))
    tokens = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=model.device)
    ends = [len(row) - 1 for row in rows]

    def keep_ends(_head: Any, inputs: Any) -> Any:
        return inputs[0][list(range(len(rows))), ends].unsqueeze(1)

    # A hook, not our own product with the head: some models go on to scale or cap the logits.
    with model.get_output_embeddings().register_forward_pre_hook(keep_ends):
        return model(input_ids=tokens, cache=cache, use_cache=True)


def _branch(trunk: Any, rows: int) -> Any:
    """A cache for `rows` continuations, which leaves the trunk as it is."""
    cache = copy.copy(trunk)
    cache.layers = [_branch_layer(layer, rows) for layer in trunk.layers]
    return cache


def _branch_layer(layer: Any, rows: int) -> Any:
    if type(layer) is DynamicLayer:
        return _SharedLayer(layer)
    layer = copy.deepcopy(layer)
    layer.reorder_cache(torch.zeros(rows, dtype=torch.long))
    return layer


class _SharedLayer(DynamicLayer):  # type: ignore[misc]
    """An attention layer's cache that keeps nothing new, so only one layer is ever held per row.

    A copy of every layer for each of 21 questions would take 17 GB with a 1.7B model.
    """

    def __init__(self, layer: Any) -> None:
        self.__dict__.update(vars(layer))

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        rows = len(keys)
        return (
            torch.cat([self.keys.expand(rows, -1, -1, -1), keys], dim=-2),
            torch.cat([self.values.expand(rows, -1, -1, -1), values], dim=-2),
        )
