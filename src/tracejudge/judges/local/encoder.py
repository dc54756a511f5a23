"""A sentence encoder: how near in meaning a state is to each option of a choice."""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tracejudge.judges.local.batching import Batcher
from tracejudge.judges.local.script import said_by, without_speakers
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.local.weights import POSITIONS_AS_TYPES, converted
from tracejudge.judges.protocol import JudgeError

CONTEXT = 256

_BATCH_TOKENS = 1024
_LATEST_TURN_WEIGHT = 2  # against 1 for the whole text
_ABOUT_THE_ASSISTANT = re.compile(r"\b(assistant|agent|bot|chatbot|reply|response|answer)\b", re.I)
_ABOUT_THE_USER = re.compile(r"\b(user|customer)\b", re.I)


class Encoder:
    def __init__(self, model: str, settings: LocalSettings) -> None:
        folder = converted(model, settings.cache_dir, "bert")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._model = ctranslate2.Encoder(
            str(folder), settings.device, inter_threads=settings.replicas, intra_threads=1
        )
        self._wants_positions = (folder / POSITIONS_AS_TYPES).exists()
        self._batcher = Batcher(self._forward, settings.replicas, _BATCH_TOKENS)
        self._embed_options = lru_cache(maxsize=128)(self.embed)
        # Each question reads the same windows again.
        self._embed_window = lru_cache(maxsize=512)(self.embed)

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def similarities(
        self, script: str, instructions: str, options: Sequence[str]
    ) -> NDArray[np.float64]:
        """Cosines. The latest turn of the speaker that is asked about counts for most."""
        asks_about_assistant = _ABOUT_THE_ASSISTANT.search(instructions) and not (
            _ABOUT_THE_USER.search(instructions)
        )
        turns = said_by("Assistant" if asks_about_assistant else "User", script)
        vectors = self._embed_window((without_speakers(script), *turns[-1:]))
        state = np.average(vectors, axis=0, weights=[1, _LATEST_TURN_WEIGHT][: len(vectors)])
        # Sorted, because batching shifts the last digits and order must not matter.
        unique = tuple(sorted(set(options)))
        cosines = dict(zip(unique, self._embed_options(unique) @ state, strict=True))
        return np.array([cosines[option] for option in options], dtype=np.float64)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors: the mean over all tokens, read a context at a time."""
        owners, chunks = [], []
        for index, text in enumerate(texts):
            opening, *tokens, closing = self._tokenizer.encode(text).ids
            for start in range(0, len(tokens) or 1, CONTEXT):
                owners.append(index)
                chunks.append([opening, *tokens[start : start + CONTEXT], closing])
        sums = np.array(self._batcher.map(chunks))
        vectors = np.zeros((len(texts), sums.shape[1]), dtype=np.float32)
        np.add.at(vectors, owners, sums)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _forward(self, batch: list[list[int]]) -> list[NDArray[np.float32]]:
        types = [list(range(len(ids))) for ids in batch] if self._wants_positions else None
        output = self._model.forward_batch(batch, token_type_ids=types).last_hidden_state
        states = np.asarray(output.to_device(ctranslate2.Device.cpu))
        return [state[: len(ids)].sum(axis=0) for state, ids in zip(states, batch, strict=True)]


class Encoders:
    """By name, each loaded when it is first wanted. One that cannot be raises `fault`."""

    def __init__(self, settings: LocalSettings, fault: type[JudgeError]) -> None:
        self._settings = settings
        self._fault = fault
        self._loaded: dict[str, Encoder] = {}
        self._loading = threading.Lock()

    def __getitem__(self, name: str) -> Encoder:
        if name not in self._loaded:
            with self._loading:
                try:
                    if name not in self._loaded:
                        self._loaded[name] = Encoder(name, self._settings)
                except Exception as error:
                    raise self._fault(f"{name} could not be loaded: {error}") from error
        return self._loaded[name]
