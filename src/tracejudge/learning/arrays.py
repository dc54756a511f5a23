"""Models as bytes: named arrays and a little JSON, in the safetensors format. Never pickles."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tracejudge.domain.jsontext import JsonObject
from tracejudge.judges.protocol import NotReady
from tracejudge.learning.fits import Model

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

FORMAT = 1
"""Raise it when the arrays or the features change meaning."""


def pack(about: JsonObject, arrays: Arrays) -> Model:
    text = json.dumps({"format": FORMAT, **about}).encode()
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return Model(save({**tensors, "about": np.frombuffer(text, dtype=np.uint8)}))


def unpack(data: bytes) -> tuple[JsonObject, Arrays]:
    try:
        arrays = load(data)
        about = json.loads(arrays.pop("about").tobytes())
    except (SafetensorError, KeyError, ValueError) as error:
        raise NotReady(f"A fitted model is damaged ({error}). Fit it again.") from None
    if about["format"] != FORMAT:
        raise NotReady(
            f"A fitted model has format {about['format']}, and this release reads {FORMAT}. "
            "Fit it again."
        )
    # Halves take less room, but NumPy is slow at multiplying them.
    return about, {name: array.astype(np.float32) for name, array in arrays.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}
