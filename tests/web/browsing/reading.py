"""Reading a page without a browser."""

import re
from html import unescape


def text_of(html):
    visible = re.sub(r"<(script|template|title)\b.*?</\1>", "", html, flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", visible)).split())


def table_of(html):
    """Each row as its cells' text, by heading."""
    lines = [
        [text_of(cell) for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.S)]
        for row in re.findall(r"<tr\b.*?</tr>", html, re.S)
    ]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]


def link_to(html, label):
    """The address of the first link whose text starts with `label`."""
    for address, inside in re.findall(r'<a\b[^>]*href="([^"]*)"[^>]*>(.*?)</a>', html, re.S):
        if text_of(inside).startswith(label):
            return unescape(address)
    return None
