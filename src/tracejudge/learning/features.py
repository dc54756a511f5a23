"""How a state is read: once, into five views that every question's head shares.

The last part of a state is usually what is asked about, so it is kept apart from the part before
it and from the rest. A part is a field or a message.
"""

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.questions import Content
from tracejudge.judges.fields import labelled_parts, without_media
from tracejudge.judges.local.encoder import Encoders
from tracejudge.judges.local.languages import Legibility, legibility_of_letters, plain_words
from tracejudge.judges.local.script import as_script
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.protocol import NotReady
from tracejudge.learning import ngrams

Matrix: TypeAlias = NDArray[np.float32]

_ENCODED_CHARACTERS = 1000  # of each part
_HASHED_CHARACTERS = 40_000
_OPENING_TOKENS = 16
_WAVES = 2048
_FINE_WAVES = 8192  # with several encoders, whose finer distinctions fewer waves would blur
_SHARPNESS = 2.0
_REMEMBERED_TEXTS = 10_000
_CHUNK = 64

_FOREIGN_TOKENS_PER_WORD = 1.7  # English has about 1.1, Spanish 2 and German 3
_LANGUAGE_SAMPLE = 300


class Views(NamedTuple):
    """A row for each state."""

    meaning: Matrix
    """The last part's embedding, bent so that a linear head can single out a neighbourhood."""
    wording: Matrix
    """The last part's words, letters and opening."""
    context: Matrix
    """The embeddings of the other two parts."""
    surroundings: Matrix
    """The words of the part before, of the whole state, and those that the last part adds."""
    measures: Matrix
    """Lengths, and how far the parts overlap."""

    @property
    def layouts(self) -> NDArray[np.intp]:
        """0 for a single text, and 1 where the part before the last has a length."""
        return (self.measures[:, 1] > 0).astype(np.intp)


class Reading(NamedTuple):
    views: Views
    gist: Matrix
    """An embedding of the whole state."""
    form: Matrix
    """Its outward shape, whatever it is about."""


class _Parts(NamedTuple):
    last: str
    before: str
    rest: str
    number: int

    @property
    def texts(self) -> tuple[str, str, str]:
        return self.last, self.before, self.rest


class Reader:
    """Loads encoders as they are needed, and remembers the embeddings of recent texts."""

    def __init__(self, settings: LocalSettings, remembers: int = _REMEMBERED_TEXTS) -> None:
        self.settings = settings
        self.remembered: OrderedDict[str, Matrix] = OrderedDict()
        self._remembers = remembers
        self._encoders = Encoders(settings, NotReady)
        self._remembering = threading.Lock()

    def encoders_for(self, states: Sequence[Content], *, fine: bool = False) -> list[str]:
        """Those that suit the states' languages. `fine` adds the large one to English."""
        settings, sample = self.settings, states[:: len(states) // _LANGUAGE_SAMPLE + 1]
        foreign = sum(map(self._is_foreign, sample)) / len(sample)
        english = [settings.english_model, *[settings.large_model] * fine] * (foreign < 0.9)
        return list(dict.fromkeys(english + [settings.multilingual_model] * (foreign > 0.05)))

    def read(self, states: Sequence[Content], encoders: Sequence[str]) -> Reading:
        parts = [_parts(state) for state in states]
        texts = [_clipped(text, _ENCODED_CHARACTERS) for each in parts for text in each.texts]
        joined = np.hstack([self._embed(texts, name) for name in encoders])
        vectors = joined.reshape(len(states), 3, -1) / np.float32(math.sqrt(len(encoders)))
        last, before, rest = vectors.swapaxes(0, 1)
        words, surroundings, overlaps, form = map(np.array, zip(*map(_counted, parts), strict=True))
        pairs = ((last, before), (last, rest), (before, rest))
        likeness = np.stack([(one * other).sum(axis=1) for one, other in pairs], axis=1)
        waves = _WAVES if len(encoders) == 1 else _FINE_WAVES
        angles = last @ _frequencies(last.shape[1], waves)
        views = Views(
            meaning=np.hstack([np.cos(angles), np.sin(angles)]) / np.float32(math.sqrt(waves)),
            wording=words,
            context=np.hstack([before, rest]),
            surroundings=surroundings,
            measures=np.hstack([overlaps, 4 * likeness]).astype(np.float32),
        )
        whole = vectors.sum(axis=1)
        gist = whole / np.maximum(np.linalg.norm(whole, axis=1, keepdims=True), 1e-6)
        return Reading(views, gist, form)

    def _is_foreign(self, state: Content) -> bool:
        text = " ".join(_clipped(part, _ENCODED_CHARACTERS) for part in _parts(state).texts)
        if legibility_of_letters(text) is not Legibility.FULLY:
            return True
        words = plain_words(text)
        tokens = self._encoders[self.settings.english_model].count(" ".join(words))
        return len(words) >= 2 and tokens >= _FOREIGN_TOKENS_PER_WORD * len(words)

    def _embed(self, texts: list[str], name: str) -> Matrix:
        """Unit vectors, and zeros for a part that a state does not have."""
        keys = {text: hashlib.sha256(f"{name}\n{text}".encode()).hexdigest()[:32] for text in texts}
        with self._remembering:
            found = {t: self.remembered[key] for t, key in keys.items() if key in self.remembered}
        missing = sorted(keys.keys() - found.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(missing), _CHUNK):
            chunk = missing[start : start + _CHUNK]
            found.update(zip(chunk, self._encoders[name].embed(chunk), strict=True))
        with self._remembering:
            for text, key in keys.items():
                self.remembered[key] = found[text]
                self.remembered.move_to_end(key)
            while len(self.remembered) > self._remembers:
                self.remembered.popitem(last=False)
        return np.array([found[text] * bool(text) for text in texts])


def prompt_of(state: Content) -> str:
    """What the last part replies to, if anything."""
    return _parts(state).before


def _parts(state: Content) -> _Parts:
    script = as_script(without_media(state)[0]).encode(errors="replace").decode()
    texts = [text for part in labelled_parts(script) if (text := part.text.strip())]
    *rest, before, last = ["", "", *texts]
    return _Parts(last, before, "\n".join(rest[2:]), len(texts))


def _clipped(text: str, length: int) -> str:
    """The beginning and the end, which say most of what a long text is doing."""
    head = length * 3 // 5
    return text if len(text) <= length else f"{text[:head]} {text[head - length :]}"


def _counted(parts: _Parts) -> tuple[Matrix, Matrix, list[float], list[float]]:
    """All that needs no encoder: two hashed views, the overlaps and the form."""
    last, before, rest = (
        ngrams.tokens_of(_clipped(text, _HASHED_CHARACTERS)) for text in parts.texts
    )
    earlier = rest + before
    known = set(earlier)
    added = [token for token in dict.fromkeys(last) if token not in known] if earlier else []
    words = ngrams.hashed(
        ngrams.word_grams(["^", *last, "$"]),
        ngrams.letter_grams(last),
        ngrams.word_grams(["^", *last[:_OPENING_TOKENS]]),
    )
    surroundings = ngrams.hashed(
        ngrams.word_grams(before),
        ngrams.word_grams(earlier + last),
        ngrams.word_grams(added, (1,)),
    )
    lengths = [math.log1p(len(tokens)) for tokens in (last, before, rest)]
    overlaps = [x for source in (before, rest, earlier) for x in _unshared(last, source)]
    form = [*lengths, 3 * math.log1p(parts.number), *_style(parts.last)]
    return words, surroundings, lengths + overlaps, form


def _style(text: str) -> list[float]:
    """How much of it is capitals, digits and other scripts than English uses."""
    text = text[:_ENCODED_CHARACTERS]
    kinds = (str.isupper, str.isdigit, str.isascii)
    return [5 * math.sqrt(sum(map(kind, text)) / max(len(text), 1)) for kind in kinds]


def _unshared(tokens: list[str], source: list[str]) -> list[float]:
    """The share and the number of words, and then of pairs, that the source does not have."""
    measures = []
    for size in (1, 2):
        own, theirs = (
            list(zip(*(t[i:] for i in range(size)), strict=False)) for t in (tokens, source)
        )
        known = set(theirs)
        new = sum(gram not in known for gram in own) if source else 0
        measures += [4 * new / max(len(own), 1), math.log1p(new)]
    return measures


@cache
def _frequencies(width: int, waves: int) -> Matrix:
    """For random Fourier features. From a hash, as NumPy may change what a seed gives."""
    noise = hashlib.shake_128(b"tracejudge").digest(width * waves // 8)
    bits = np.unpackbits(np.frombuffer(noise, dtype=np.uint8)).reshape(width, waves)
    return (bits * np.float32(2) - 1) * np.float32(math.sqrt(_SHARPNESS))
