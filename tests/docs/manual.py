"""The Markdown pages of the repository, taken apart."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md", "benchmarks/*.md", "deploy/*.md")
    for path in ROOT.glob(pattern)
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    file_name: str | None
    """The sentence before it ends with this name, so the reader saves it."""

    def __str__(self):
        return f"{self.page}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def _spans(page):
    return [span for token in _tokens(page) for span in token.children or ()]


def blocks(page):
    found, before = [], ""
    for token in _tokens(page):
        if token.type in ("fence", "code_block"):
            named = re.search(r" as `(\w+\.\w+)`:$", before)
            name = named and named[1]
            found.append(Block(page, token.map[0] + 1, token.info, token.content, name))
        if token.content:
            before = token.content
    return found


def inline_code(page):
    return [span.content for span in _spans(page) if span.type == "code_inline"]


def links(page):
    return [span.attrs[name] for span in _spans(page) for name in {"href", "src"} & {*span.attrs}]


def anchors(page):
    """As GitHub makes them. A repeated heading gets a number, which no link should rest on."""
    tokens = _tokens(page)
    titles = (tokens[i + 1].content for i, each in enumerate(tokens) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
