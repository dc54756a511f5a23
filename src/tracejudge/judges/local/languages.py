"""Which of the bundled models can read a text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from enum import IntEnum

from tracejudge.judges.local.script import said_by


class Legibility(IntEnum):
    NONE = 0
    GIST = 1
    """The multilingual encoder can tell what it is about. T5 would only guess."""
    PARTLY = 2
    """Spanish, Portuguese or Italian, which T5 met in tuning but has no vocabulary for."""
    FULLY = 3
    """English, German, French or Romanian."""


# The scripts of the encoder's fifty languages, by the first word of a letter's Unicode name.
_ENCODER_SCRIPTS = re.compile(
    "ARABIC|ARMENIAN|CJK|CYRILLIC|DEVANAGARI|GEORGIAN|GREEK|GUJARATI|HALFWIDTH|HANGUL|HEBREW"
    "|HIRAGANA|IDEOGRAPHIC|KATAKANA|MYANMAR|THAI"
)
_FOREIGN_SHARE = 0.3  # of the letters' bytes, so that a Chinese character weighs as three letters
_CAPITALISED = re.compile(r"\b[A-ZÀ-ÞΆ-ΫЀ-Я][A-Za-zÀ-ӿ]*")

_WORD = re.compile(r"(?<!\S)[^\W\d_]{3,}(?=[,.!?;:]*(?!\S))")
_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|with|this|that|are|have|not|what|how|from|please|it|my|he|she|at"
    r"|can|yes|okay|thanks|about|would|like|want|need|just)\b"
)
_ROMANCE = re.compile(
    r"\b(?:el|la|las|los|lo|que|qué|por|para|una|uma|muy|muito|con|com|del|della|y|es|está|esto"
    r"|não|você|meu|minha|é|il|non|è|che|per|sono|gli|di|mio|mia|gracias|obrigad[oa]|grazie|ninguém|nessuno)\b"
)
_LEAST_WORDS = 4  # or half as many, if they have accents
_MOST_WORDS = 400
_SPLIT_SHARE = 0.65  # of the words; in English about one in ten is more than one token
_TOKENS_PER_LETTER = 0.45
_MARKER_SHARE = 0.06


def legibility(script: str, count: Callable[[str], int]) -> Legibility:
    """The worst of the whole text and each speaker's words, which a long context could drown."""
    voices = (" ".join(said_by(speaker, script)) for speaker in ("User", "Assistant"))
    return min(
        min(legibility_of_letters(text), _by_words(text, count)) for text in (script, *voices)
    )


def legibility_of_letters(text: str) -> Legibility:
    weights: Counter[Legibility] = Counter()
    for letter, times in Counter(_without_names(unicodedata.normalize("NFKC", text))).items():
        if letter.isalpha():
            weights[_of_letter(letter)] += times * len(letter.encode())
    if weights[Legibility.FULLY] >= (1 - _FOREIGN_SHARE) * weights.total():
        return Legibility.FULLY
    return max(Legibility.GIST, Legibility.NONE, key=weights.__getitem__)


def _without_names(text: str) -> str:
    """A foreign name or address does not make a foreign text."""
    rest = _CAPITALISED.sub("", text)
    return rest if any(map(str.isalpha, rest)) else text


def _of_letter(letter: str) -> Legibility:
    name = unicodedata.name(letter, "")
    if name.startswith("LATIN"):
        return Legibility.FULLY
    return Legibility.GIST if _ENCODER_SCRIPTS.match(name) else Legibility.NONE


def plain_words(text: str) -> list[str]:
    """Those in lower case that stand alone, and so are no name, address or code."""
    return [word for word in _WORD.findall(text) if word.islower()]


def _by_words(text: str, count: Callable[[str], int]) -> Legibility:
    """A language that T5 was not trained on shows in how its words fall to pieces."""
    words = plain_words(text)
    words = words[:: len(words) // _MOST_WORDS + 1]
    sizes = [count(word) for word in words]
    if (
        len(set(words)) * (1 if all(map(str.isascii, words)) else 2) < _LEAST_WORDS
        or sum(size > 1 for size in sizes) < _SPLIT_SHARE * len(words)
        or sum(sizes) < _TOKENS_PER_LETTER * sum(map(len, words))
    ):
        return Legibility.FULLY
    text, least = text.lower(), _MARKER_SHARE * len(text.split())
    if len(_ENGLISH.findall(text)) >= least:
        return Legibility.FULLY
    return Legibility.PARTLY if len(_ROMANCE.findall(text)) >= least else Legibility.GIST
