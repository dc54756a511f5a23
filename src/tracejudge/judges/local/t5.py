"""The engine: one int8 forward pass of a T5, read at the first position of its answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tracejudge.judges.local.batching import Batcher
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.local.weights import converted

CONTEXT = 512

_BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}


@dataclass(frozen=True, slots=True)
class Prompt:
    tokens: list[int]
    answers: list[int]
    """The tokens whose logits are wanted."""

    def __len__(self) -> int:
        return len(self.tokens)


class T5:
    def __init__(self, settings: LocalSettings) -> None:
        folder = converted(settings.model, settings.cache_dir, "t5")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()  # a tuned model's file keeps the settings of its training
        self.tokenizer.no_truncation()
        self._model = ctranslate2.Translator(
            str(folder), settings.device, inter_threads=settings.replicas, intra_threads=1
        )
        self._batcher = Batcher(self._forward, settings.replicas, _BATCH_TOKENS[settings.device])

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text.strip(), add_special_tokens=False).ids)

    def first_token(self, text: str) -> int | None:
        """None if it is the bare mark of a word's start, which says nothing of the word."""
        token: int = self.tokenizer.encode(text).ids[0]
        return None if token == self.tokenizer.token_to_id("▁") else token

    def prompt(self, text: str, answers: Sequence[str]) -> Prompt:
        firsts = [self.tokenizer.encode(answer).ids[0] for answer in answers]
        return Prompt(self.tokenizer.encode(text).ids, firsts)

    def logits(self, prompts: Sequence[Prompt]) -> list[NDArray[np.float32]]:
        """For each prompt, the logits of its answers. Concurrent calls share batches."""
        return self._batcher.map(prompts)

    def _forward(self, prompts: list[Prompt]) -> list[NDArray[np.float32]]:
        results = self._model.translate_batch(
            [list(map(str, prompt.tokens)) for prompt in prompts],
            beam_size=1,
            max_input_length=0,
            max_decoding_length=1,
            return_logits_vocab=True,
        )
        return [
            np.asarray(result.logits[0][0].to_device(ctranslate2.Device.cpu))[prompt.answers]
            for prompt, result in zip(prompts, results, strict=True)
        ]
