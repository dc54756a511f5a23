"""Addresses of pages, for messages that are read away from the server."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True, slots=True)
class Links:
    base: str

    def page(self, *segments: str, **query: str) -> str:
        path = "/".join(quote(segment, safe="") for segment in segments)
        return f"{self.base.rstrip('/')}/ui/{path}" + (f"?{urlencode(query)}" if query else "")
