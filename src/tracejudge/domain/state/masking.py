"""Replacing email addresses, phone numbers and card numbers with a word, in linear time."""

import re
from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

Kind: TypeAlias = Literal["email", "phone", "card"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Latin, Greek and Cyrillic. Not \w: Chinese and Japanese put no space around an address.
_LETTER = "A-Za-zÀ-ÖØ-öø-ԯ"
# In JSON, the letters of an escape such as \n do not belong to the word that follows.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"
_LOCAL = f"[{_LETTER}0-9._%+'-]"
_EMAIL = re.compile(
    rf"(?:(?<!{_LOCAL})(?!(?<=\\)(?:[nrt]|u[0-9a-fA-F]{{4}}))|{_AFTER_ESCAPE})(?P<lead>[.'-]*+)"
    rf"{_LOCAL}++@(?:[{_LETTER}0-9-]++\.)+[{_LETTER}]{{2,}}"
)
_GAP = r"[ \u00a0\u202f.\u2010-\u2013-]"
_NUMBERS = re.compile(
    rf"(?:(?<![{_LETTER}\d_])|{_AFTER_ESCAPE})"
    rf"(?:\(\+?\d{{1,4}}\){_GAP}?|\+)?\d++(?:(?:{_GAP}|{_GAP}?\(\d{{1,4}}\){_GAP}?)\d++)*+"
)
_GROUP = re.compile(r"\(\+?\d+\)|\+?\d+")
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# Digits that are plainly something else. They are skipped whole, and end any number before them.
_HARMLESS = re.compile(
    rf"(?<![\d.+-])({_UUID}|(?:19|20)\d\d-[01]\d-[0-3]\d|[0-3]?\d[.-][0-3]?\d[.-](?:19|20)\d\d"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d++)?)?|\d{1,3}(?:\.\d{1,3}){3}|\d++\.\d++)(?![.-]?\d)"
)
_MAX_GROUPS = 7


def mask(text: str, kinds: Collection[Kind]) -> str:
    if "email" in kinds and "@" in text:
        text = _EMAIL.sub(r"\g<lead>[email]", text)
    if "phone" not in kinds and "card" not in kinds:
        return text
    pieces = _HARMLESS.split(text)
    for i in range(0, len(pieces), 2):
        pieces[i] = _NUMBERS.sub(lambda found: _mask_numbers(found[0], kinds), pieces[i])
    return "".join(pieces)


def _mask_numbers(text: str, kinds: Collection[Kind]) -> str:
    """`text` is groups of digits, which may hold several numbers: a card and its expiry, say."""
    if len(text) < 7:
        return text
    for kind, is_one in (("card", _is_card), ("phone", _is_phone)):
        if kind not in kinds:
            continue
        groups = list(_GROUP.finditer(text))
        kept, kept_until = [], 0
        for i, first in enumerate(groups):
            if first.start() < kept_until:
                continue
            ends = (last.end() for last in reversed(groups[i : i + _MAX_GROUPS]))
            if end := next((end for end in ends if is_one(text[first.start() : end])), None):
                kept += [text[kept_until : first.start()], f"[{kind}]"]
                kept_until = end
        text = "".join(kept) + text[kept_until:]
    return text


def _is_card(text: str) -> bool:
    if not re.fullmatch(rf"\d{{13,19}}|\d{{4}}(?:{_GAP}\d{{3,6}}){{2,4}}(?:{_GAP}\d)?", text):
        return False
    digits = [int(digit) for digit in re.sub(r"\D", "", text)]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    # No card starts with 0 or 1, as timestamps do.
    return (
        13 <= len(digits) <= 19 and digits[0] > 1 and (sum(digits[::-2]) + sum(doubled)) % 10 == 0
    )


def _is_phone(text: str) -> bool:
    if len(text) > 30 or "[" in text:
        return False
    groups = re.findall(r"\d+", text)
    count = sum(map(len, groups))
    if "+" in text[:2]:
        return 7 <= count <= 15
    if len(groups) == 1:
        # Ten digits that start with 1 are a Unix time.
        return count == 11 or (count == 10 and text[0] != "1")
    if "(" in text or text[0] == "0":
        return 8 <= count <= 14 and min(map(len, groups[1:])) >= 2
    is_local = re.fullmatch(r"[2-9]\d\d-\d{4}", text) and not text.endswith("00")
    return bool(is_local) or (
        9 <= count <= 12 and min(map(len, groups[1:])) >= 3 and len(groups) < 5
    )
