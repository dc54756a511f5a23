"""Replacing email addresses, phone numbers and card numbers with a word.

Each pattern is bounded, or can start only where a word starts, so the time is linear.
"""

import re
from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

Kind: TypeAlias = Literal["email", "phone", "card"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Latin, Greek and Cyrillic. Not \w: Chinese and Japanese put no space around an address.
_LETTER = "A-Za-zÀ-ÖØ-öø-ԯ"
# In JSON, the letters of an escape such as \n do not belong to the word that follows.
_ESCAPE = r"(?:[nrt]|u[0-9a-fA-F]{4})"
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"
_WORD_START = rf"(?:(?<![{_LETTER}\d])|{_AFTER_ESCAPE})"
_GAP = r"[ \u00a0\u202f.\u2010-\u2013-]"

_LOCAL = f"[{_LETTER}0-9._%+'-]"
_EMAIL = rf"""(?x)
    (?: (?<!{_LOCAL}) (?!(?<=\\){_ESCAPE}) | {_AFTER_ESCAPE} )
    (?P<punctuation> [.'-]*+ ) {_LOCAL}++ @ (?:[{_LETTER}0-9-]++\.)+ [{_LETTER}]{{2,}}
"""

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# Matched so as to be passed over whole: ids, dates, IP addresses and decimals.
_HARMLESS = rf"""
    {_UUID} | (?: (?:19|20)\d\d-[01]\d-[0-3]\d | [0-3]\d[.-][0-3]\d[.-](?:19|20)\d\d
                | \d{{1,3}}(?:\.\d{{1,3}}){{3}} | \d{{1,6}}\.\d++ ) (?![.-]?\d)
"""
_PHONE = rf"""(?x) (?=[\d(+a-fA-F]) {_WORD_START} (?: {_HARMLESS} | (?P<phone>
      \+\d{{10,15}}
    | \(?\+\d (?: {_GAP}?[()]?{_GAP}?\d ){{6,14}}                   # +49 (0)30 901820
    | (?:1{_GAP}?)? \(\d{{2,5}}\) (?:{_GAP}?\d){{6,9}}              # (415) 555-2671
    | (?:1{_GAP})? \d{{3}} {_GAP} \d{{3,4}} {_GAP}? \d{{4}}         # 415-555-2671
    | 0\d (?:{_GAP}?\d){{7,12}}                                     # 020 7946 0958
    | \d{{2,3}} {_GAP} \d{{3,4}} {_GAP} \d{{3,4}}                   # 612 345 678
    | \d{{3}} (?:{_GAP}\d{{2,3}}){{3}}                              # 612 34 56 78
    | \d{{5}}{_GAP}\d{{5}} | \d{{11}}
    | [2-9]\d{{9}}                                                  # a Unix time starts with 1
    | (?!20\d\d)[2-9]\d{{2,3}} {_GAP} \d\d(?!00)\d\d                # not years, nor 500-1000
) (?!\d) )"""
_TIMESTAMP = r"1\d{12}(?:\d{3}){0,2}(?!\d)"
_CARD = rf"""(?x) {_UUID} | (?<!\d\.) (?:(?<!\d)|{_AFTER_ESCAPE}) (?!{_TIMESTAMP})
    (?P<digits> \d{{12,19}} | \d{{4}} (?:{_GAP}\d{{4,6}}){{2,3}} (?:{_GAP}\d{{1,3}})? ) (?!\d)
"""


def mask(text: str, kinds: Collection[Kind]) -> str:
    if "email" in kinds and "@" in text:
        text = re.sub(_EMAIL, r"\g<punctuation>[email]", text)
    if "card" in kinds:
        text = _mask_cards(text)
    if "phone" in kinds:
        text = re.sub(_PHONE, lambda found: "[phone]" if found["phone"] else found[0], text)
    return text


def _mask_cards(text: str) -> str:
    pattern = re.compile(_CARD)
    kept, kept_until, position = [], 0, 0
    while found := pattern.search(text, position):
        digits = found["digits"] or ""
        # The last group may be something else, such as the month in which the card expires.
        candidates = (digits, re.sub(r"\D\d+$", "", digits))
        if card := next(filter(_is_card, candidates), None):
            kept += [text[kept_until : found.start()], "[card]"]
            position = kept_until = found.start() + len(card)
        else:
            position = found.start() + 1 if digits else found.end()
    return "".join(kept) + text[kept_until:]


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in number if digit.isdigit()]
    luhn = sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    is_maestro = len(digits) == 12 and digits[0] in (0, 5, 6)
    return (is_maestro or 13 <= len(digits) <= 19) and luhn % 10 == 0
