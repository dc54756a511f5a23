"""Chromium, and a signed-in client without one."""

import re
from contextlib import contextmanager

import requests

from tests import needs

LAPTOP = {"width": 1366, "height": 768}
NARROW = {"width": 390, "height": 844}
MARKUP = '<img src=x onerror=alert(1)></script><b id="injected">&amp;'
"""Text that shows whether a page keeps text as text."""

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# Chromium logs every refused request. This one is a form's answer to a mistake.
_REFUSED_FORM = "the server responded with a status of 422"


@contextmanager
def chromium():
    needs.module("playwright", "dev")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, server, *, signed_in=True, **options):
    """A page on `server`. A console error, an alert or a request to another host fails the test.

    They are listed in `page.problems`, from which a test removes any that it expects.
    """
    problems = []

    def refuse(route):
        problems.append(f"request to {route.request.url}")
        route.abort()

    def hear(message):
        if message.type == "error" and _REFUSED_FORM not in message.text:
            problems.append(f"{message.text} at {message.location['url']}")

    def dismiss(dialog):
        if dialog.type == "beforeunload":
            return dialog.accept()
        problems.append(f"{dialog.type}: {dialog.message}")
        return dialog.dismiss()

    defaults = {"base_url": server.url, "viewport": LAPTOP, "locale": "en-US"}
    with browser.new_context(**defaults | options) as context:
        context.set_default_timeout(20_000)
        context.route(re.compile(f"^(?!{re.escape(server.url)}/)"), refuse)
        context.on("console", hear)
        context.on("dialog", dismiss)
        context.on("weberror", lambda raised: problems.append(str(raised.error)))
        if signed_in:
            cookies = Visitor(server).sign_in().http.cookies
            context.add_cookies(
                [
                    {"name": c.name, "value": c.value, "domain": c.domain, "path": c.path}
                    for c in cookies
                ]
            )
        page = context.new_page()
        page.problems = problems
        yield page
    assert not problems, problems


class Visitor:
    """The pages over plain HTTP."""

    def __init__(self, server):
        self.server = server
        self.http = requests.Session()
        self.csrf = ""

    def sign_in(self, key=None):
        self.page("/ui/sign-in")
        reply = self.post("/ui/sign-in", key=key or self.server.key)
        assert reply.ok, reply.text
        self.page("/ui/projects", q="\N{EMPTY SET}")
        return self

    def sign_in_as(self, role):
        key = self.server.call("POST", "/api/v1/keys", {"name": role, "role": role})
        return self.sign_in(key["key"])

    def get(self, path, headers=None, **params):
        reply = self.http.get(self.server.url + path, params=params, headers=headers, timeout=60)
        if found := re.search(r'name="csrf-token" content="(\w+)"', reply.text):
            self.csrf = found[1]
        return reply

    def page(self, path, **params):
        """The HTML of a reply that must be a success."""
        reply = self.get(path, **params)
        assert reply.ok, f"{reply.status_code} {reply.text}"
        return reply.text

    def post(self, path, json=None, **form):
        """As our scripts do: a redirect is a 204 with X-Location, and an error is JSON."""
        headers = {"X-CSRF-Token": self.csrf, "X-Requested-With": "fetch"}
        return self.http.post(self.server.url + path, form, json, headers=headers, timeout=60)
