"""Writes the characters that T5's vocabulary lacks with ones that it has, and says which."""

import re
import unicodedata
from functools import lru_cache

from tokenizers import Tokenizer

from tracejudge.domain.jsontext import JsonObject

_UNREAD = "?"
_STAND_INS = {"{": "(", "}": ")", "<": "«", "\\": "/", "^": "**", "`": "'"}
_LATIN_LETTER = re.compile(r"LATIN (SMALL|CAPITAL) (?:LETTER|LIGATURE) (?:DOTLESS )?(\w\w?)\b")
# T5 sees an address as a dozen scraps, and often fails to know it for one.
_EMAIL_ADDRESS = re.compile(r"(?<=\w)@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}\b")
_MOST_NOTED = 20


class Speller:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._unknown = tokenizer.token_to_id("<unk>")
        self._stand_in = lru_cache(maxsize=1 << 16)(self._find_stand_in)

    def respell(self, text: str) -> str:
        text = _EMAIL_ADDRESS.sub(r"\g<0> (an email address)", text)
        return text.translate(str.maketrans(self._changes(text)))

    def notes(self, text: str) -> JsonObject:
        """How what the model reads differs from `text`."""
        changes = self._changes(text)
        unread = {character for character, stand_in in changes.items() if stand_in == _UNREAD}
        respelt = {old: new.strip() for old, new in changes.items() if old not in unread}
        notes: JsonObject = {}
        if respelt:
            notes["respelt"] = dict(list(respelt.items())[:_MOST_NOTED])
        if addresses := len(_EMAIL_ADDRESS.findall(text)):
            notes["email_addresses_named"] = addresses
        if unread:
            notes["unread_characters"] = sum(character in unread for character in text)
        return notes

    def _changes(self, text: str) -> dict[str, str]:
        stand_ins = {character: self._stand_in(character) for character in sorted(set(text))}
        return {old: new for old, new in stand_ins.items() if old != new}

    def _find_stand_in(self, character: str) -> str:
        if self._unknown not in self._tokenizer.encode(character).ids:
            return character
        if character in _STAND_INS:
            return _STAND_INS[character]
        name, category = unicodedata.name(character, ""), unicodedata.category(character)
        if letter := _LATIN_LETTER.match(name):
            return letter[2].lower() if letter[1] == "SMALL" else letter[2]
        if category in ("Mn", "Cf"):  # accents and the joiners inside emoji
            return ""
        return f" ({name.lower()}) " if name and category[0] in "SP" else _UNREAD
