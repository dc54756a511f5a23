"""Configure Evaluator without a browser."""

import html
import re
from html.parser import HTMLParser

from tests.web.browser import MARKUP

# What only the SDK or a file would write: no control holds all of this as it is.
AWKWARD = {
    "display_name": f" two\nlines {MARKUP}",
    "prompt": [
        ["system", "\nBe\r\nbrief \0"],
        ["Reviewer", f"{{text}} {{{{braces}}}} {MARKUP}</textarea>"],
        ["ai", ""],
    ],
    "template_format": "f-string",
    "variable_mapping": {"text": " input.text", "unused": "output.note?"},
    "mask": ["card", "email"],
    "model": "in-house",
    "model_headers": {"X-Token": "hunter2"},
    "timeout_seconds": 12.3456789012345,
    "filter": "and(\n  eq(is_root, true),\n  neq(name, 'x')\n)",
    "tree_filter": "name:bot",
    "sampling_rate": 1 / 3,
    "spend_limit": {"limit_usd": 0.1 + 0.2},
    "extend_evaluator_trace_retention": False,
    "questions": {
        "2": {"type": "noul", "instructions": " Upset?\r\n", "no": "calm\n", "combine": "all"},
        "1": {
            "type": "choice",
            "instructions": "Which?",
            "options": {"10": "", "9": None, " a\nb": "c", "__proto__": MARKUP, MARKUP: None},
        },
        MARKUP: {"type": "score", "instructions": MARKUP, "levels": ["", " low", "high", ""]},
    },
}


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def controls_in(page, form_id):
    """The values that a browser would send for the form."""
    controls = _Controls()
    controls.feed(re.search(rf'(?s)id="{form_id}".*?</form>', page)[0])
    return controls.values


class Configure:
    """The page's form, with the values that a browser would send."""

    def __init__(self, visitor, path, **params):
        self.visitor = visitor
        self.html = visitor.page(path, **params)
        self.origin = html.unescape(re.search(r'/ui/configure/save\?([^"]*)', self.html)[1])
        self.values = controls_in(self.html, "configure")

    def post(self, part, changes=None):
        path = f"/ui/configure/{part}?{self.origin}"
        headers = {"X-CSRF-Token": self.visitor.csrf, "X-Requested-With": "fetch"}
        url, values = self.visitor.server.url + path, self.values | (changes or {})
        return self.visitor.http.post(url, values, headers=headers, timeout=60)

    def read(self, part, changes=None):
        reply = self.post(part, changes)
        assert reply.status_code == 200, reply.text
        assert MARKUP not in reply.text
        return text_of(reply.text)

    def save(self, changes=None):
        """The rule, as the API gives it."""
        reply = self.post("save", changes)
        assert reply.status_code == 204, reply.text
        rule_id = reply.headers["X-Location"].removeprefix("/ui/rules/")
        return self.visitor.server.call("GET", f"/runs/rules/{rule_id}")

    def mistakes(self, changes=None):
        reply = self.post("save", changes)
        assert reply.status_code == 422, reply.text
        return reply.json()["fields"]


class _Controls(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._name, self._in_textarea = {}, None, False

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "option":
            if self._name and ("selected" in given or self._name not in self.values):
                self.values[self._name] = given["value"]
            return
        self._name = None if "disabled" in given else given.get("name")
        self._in_textarea = tag == "textarea"
        is_tick = given.get("type") in ("checkbox", "radio")
        if tag == "input" and self._name and (not is_tick or "checked" in given):
            value = given.get("value", "on" if is_tick else "") or ""
            self.values[self._name] = value.replace("\n", "")

    def handle_data(self, data):
        if self._in_textarea:
            self.values[self._name], self._in_textarea = data.removeprefix("\n"), False
