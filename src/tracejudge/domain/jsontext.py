"""JSON as real traces hold it: NaN, lone surrogates and huge integers included."""

import json
import math
import re
from typing import Any, TypeAlias

import msgspec

from tracejudge.domain.errors import Invalid

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_INTEGER = 4000  # Python refuses to convert much longer ones

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def loads(data: bytes | str) -> Json:
    """Parse JSON into values that `dumps` can always write.

    A number that JSON cannot carry becomes its own text, such as "NaN". A lone surrogate or a
    byte that is not UTF-8 becomes U+FFFD.
    """
    try:
        try:
            return _decode(data)
        except ValueError:
            return _loads_leniently(data)
    except RecursionError:
        raise Invalid("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"Not valid JSON: {error}.") from None


def _loads_leniently(data: bytes | str) -> Json:
    value = json.loads(
        data if isinstance(data, str) else data.decode("utf-8-sig", "replace"),
        strict=False,
        parse_constant=str,
        parse_float=lambda text: float(text) if math.isfinite(float(text)) else text,
        parse_int=lambda text: int(text) if len(text) <= _LONGEST_INTEGER else text,
    )
    return json.loads(encodable(json.dumps(value, ensure_ascii=False)))


def encodable(text: str) -> str:
    """With U+FFFD in place of each lone surrogate, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)


def dumps(value: Json) -> str:
    """Compact JSON, with non-ASCII text left readable."""
    return _encode(value).decode()


def as_text(value: Json) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def dump_optional(value: Json) -> str | None:
    return None if value is None else _encode(value).decode()


def load_optional(text: str | None) -> Json:
    """The inverse of `dump_optional`."""
    return None if text is None else _decode(text)
