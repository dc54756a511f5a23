"""A text's words and letter sequences, hashed into a vector of fixed size with no vocabulary."""

import math
import re
import zlib
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]

SIZE = 8192

# Chinese, Japanese, Thai and their neighbours put no spaces between words: a letter is a token.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]")
_DIGIT = re.compile(r"\d")
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def tokens_of(text: str) -> list[str]:
    """Every digit becomes 0, so that numbers of one form look alike."""
    return _TOKEN.findall(_DIGIT.sub("0", text.lower()))


def word_grams(tokens: list[str], sizes: tuple[int, ...] = (1, 2)) -> Hashes:
    units = [zlib.crc32(token.encode(errors="replace")) for token in tokens]
    return _grams(np.array(units, dtype=np.uint64), sizes)


def letter_grams(tokens: list[str]) -> Hashes:
    letters = f" {' '.join(tokens)} ".encode("utf-32-le", errors="replace")
    return _grams(np.frombuffer(letters, dtype="<u4").astype(np.uint64), (2, 3, 4, 5))


def _grams(units: Hashes, sizes: tuple[int, ...]) -> Hashes:
    found, hashes = [], units + np.uint64(1)
    for size in range(1, max(sizes) + 1):
        if size in sizes:
            found.append(hashes)
        hashes = _mixed(hashes[:-1]) + units[size:]
    return np.concatenate(found)


def _mixed(hashes: Hashes) -> Hashes:
    hashes = hashes * _MIXER
    return hashes ^ (hashes >> np.uint64(29))


def hashed(*bags: Hashes) -> NDArray[np.float32]:
    """Bags of hashes as one vector. Each bag has the same length in it, and places of its own."""
    vector = np.zeros(SIZE)
    for salt, bag in enumerate(bags):
        hashes, counts = np.unique(bag, return_counts=True)
        weights = 1 + np.log(counts)
        bits = _mixed(_mixed(hashes) + np.uint64(salt)) >> np.uint64(32)
        places, signs = np.divmod(bits.astype(np.int64), 2)
        length = math.sqrt(len(bags) * (weights @ weights)) or 1.0
        # Signs make collisions cancel out instead of adding up.
        vector += np.bincount(places % SIZE, weights * (2 * signs - 1) / length, SIZE)
    return vector.astype(np.float32)
