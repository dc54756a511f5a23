"""Each kind of receiver, on a loopback port."""

import asyncio
import email
import email.policy
import re

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from hypothesis import given
from hypothesis import strategies as st

from tests.receivers import Receiver
from tracejudge.deliveries import editing, formats, sending
from tracejudge.domain.deliveries import NotDelivered, Notice
from tracejudge.domain.destinations import Address
from tracejudge.domain.errors import Invalid
from tracejudge.outbound.client import Client

MARKUP = (
    "<!channel> <@U1> @here *b* <http://a.example|bank> www.a.example"
    "\r\nBcc: x@a.example =?utf-8?q?=0A?="
)
LINKS = {"Open the alert": "http://127.0.0.1:8484/ui/a?b=1&c=2"}
MAILBOXES = Address(kind="email", recipients=["a@example.com", "b@example.com"])


def notice(text=MARKUP, state="firing"):
    texts = dict.fromkeys(("title", "summary", "project"), text)
    return Notice(state=state, incident="i", at=0, facts={text: text}, links=LINKS, **texts)


async def failure(address):
    client = Client()
    try:
        with pytest.raises(NotDelivered) as caught:
            await sending.send(client, address, "id", notice().model_dump_json())
    finally:
        await client.close()
    return caught.value


async def test_a_redirect_is_not_followed(receiver):
    with Receiver(307, {"Location": receiver.url}) as moved:
        assert "Redirects are not followed" in str(await failure(Address(url=moved.url)))
    assert receiver.requests == []


@pytest.mark.parametrize(("status", "is_final"), [(400, True), (404, False), (429, False)])
async def test_an_error_keeps_the_status_and_no_echo_of_a_secret(status, is_final):
    with Receiver(status, {"Retry-After": 120}, b"Cannot POST /s3cret") as receiver:
        error = await failure(Address(url=f"{receiver.url}/s3cret"))
    assert re.fullmatch(rf"The receiver answered {status} [\w ]+\.", str(error))
    assert (error.is_final, error.asked_wait) == (is_final, 120_000_000)


async def test_a_huge_reply_is_still_a_success():
    with Receiver(reply=bytes(17 * 2**20)) as receiver:
        assert await sending.send_test(Address(url=receiver.url)) is None


async def test_slack_parses_nothing_but_our_links(receiver):
    address = Address(kind="slack", url=receiver.url)
    assert await sending.send_test(address, notice=notice()) is None
    message = receiver.requests[0].json
    header, summary, facts, links = message["blocks"]
    assert {text["type"] for text in (header["text"], summary["text"], *facts["fields"])} == {
        "plain_text"
    }
    assert summary["text"]["text"].replace("\u200b", "") == MARKUP.replace("\r\n", " ")
    assert links["text"]["text"] == "<http://127.0.0.1:8484/ui/a?b=1&amp;c=2|Open the alert>"
    assert message["mrkdwn"] is False
    assert not re.search(r"[<>]|@here|://|a\.example", message["text"])

    receiver.status, receiver.reply = 410, b"channel_is_archived"
    assert str(await failure(address)).endswith("Slack says channel_is_archived.")


def test_slack_is_not_sent_a_link_that_would_have_the_notice_refused():
    links = LINKS | {"See the runs": f"http://127.0.0.1:8484/?filter={'a' * 3000}"}
    *_, last = formats.for_slack(notice().model_copy(update={"links": links}))["blocks"]
    assert last["text"]["text"] == "<http://127.0.0.1:8484/ui/a?b=1&amp;c=2|Open the alert>"


async def test_a_refusal_by_slacks_web_api_is_no_delivery(receiver):
    address = Address(url=f"{receiver.url}/api/chat.postMessage")
    receiver.reply = b'{"ok":false,"error":"not_in_channel"}'
    assert await sending.send_test(address) == "Slack says not_in_channel."
    receiver.reply = b'{"ok":true,"message":{"error":"quoted"}}'
    assert await sending.send_test(address) is None


async def test_pagerduty_gets_a_trigger_and_then_a_resolve_under_one_key(receiver):
    receiver.status = 202
    address = Address(kind="pagerduty", url=receiver.url, routing_key="k" * 32, severity="warning")
    assert await sending.send_test(address, notice=notice("Errors")) is None
    trigger, resolve = (request.json for request in receiver.requests)
    key = trigger["dedup_key"]
    assert key != "i"
    assert resolve == {"routing_key": "k" * 32, "dedup_key": key, "event_action": "resolve"}
    assert (trigger["event_action"], trigger["routing_key"]) == ("trigger", "k" * 32)
    assert trigger["payload"] == {
        "summary": "Errors: Errors",
        "source": "Errors",
        "severity": "warning",
        "timestamp": "1970-01-01T00:00:00.000+00:00",
        "custom_details": {"Project": "Errors", "Errors": "Errors"},
    }


@given(st.text(max_size=30) | st.just(MARKUP), st.sampled_from([1, 300]))
def test_any_text_fits_each_receivers_limits(text, times):
    sent = notice(text * times)
    header, summary, facts, _ = formats.for_slack(sent)["blocks"]
    assert 0 < len(header["text"]["text"]) <= 150
    assert 0 < len(summary["text"]["text"]) <= 3000
    assert all(len(field["text"]) <= 2000 for field in facts["fields"])
    event = formats.for_pagerduty(sent, Address(kind="pagerduty"))
    assert 0 < len(event["payload"]["summary"].encode()) <= 1024
    mail = email.message_from_bytes(bytes(formats.for_email(sent, MAILBOXES, "id", "t@h.example")))
    assert len(mail.keys()) == 10


class Mailbox:
    def __init__(self):
        self.envelopes, self.refusals = [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.envelopes.append(envelope)
        return "250 OK"


@pytest.fixture
async def mailbox(monkeypatch):
    def check(*details):
        return AuthResult(success=details[-1].password == b"pw-s3cret", handled=False)

    box = Mailbox()
    options = {"hostname": "localhost", "authenticator": check, "auth_require_tls": False}
    loop = asyncio.get_running_loop()
    async with await loop.create_server(lambda: SMTP(box, **options), "127.0.0.1", 0) as server:
        for name, value in {
            "HOST": "127.0.0.1",
            "PORT": str(server.sockets[0].getsockname()[1]),
            "SECURITY": "none",
            "USERNAME": "user",
            "PASSWORD": "pw-s3cret",
            "SENDER": "tracejudge <tj@example.com>",
        }.items():
            monkeypatch.setenv(f"TRACEJUDGE_SMTP_{name}", value)
        yield box


async def test_an_email_is_plain_text_and_names_add_no_header(mailbox):
    assert await sending.send_test(MAILBOXES, notice=notice()) is None
    (envelope,) = mailbox.envelopes
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.mail_from, envelope.rcpt_tos) == ("tj@example.com", MAILBOXES.recipients)
    assert (mail["Bcc"], mail.get_content_type()) == (None, "text/plain")
    assert mail["Subject"].replace("\u200b", "") == "Firing: " + MARKUP.replace("\r\n", " ")
    assert re.findall(r"\w+://\S+", mail.get_content()) == list(LINKS.values())


async def test_mail_failures_say_why_and_whether_to_retry(mailbox, monkeypatch):
    mailbox.refusals = dict.fromkeys(MAILBOXES.recipients, "451 Later")
    assert not (await failure(MAILBOXES)).is_final
    mailbox.refusals = {"b@example.com": "550 Nobody"}
    partly = await failure(MAILBOXES)
    assert (partly.is_final, len(mailbox.envelopes)) == (True, 1)
    assert "refused b@example.com" in str(partly)
    for name, value, expected in (
        ("PASSWORD", "wrong", "refused the user name or password"),
        ("SECURITY", "starttls", "STARTTLS"),
        ("PORT", "many", "Check TRACEJUDGE_SMTP_*. port"),
    ):
        monkeypatch.setenv(f"TRACEJUDGE_SMTP_{name}", value)
        error = await failure(MAILBOXES)
        assert (expected in str(error), error.is_final) == (True, False)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"url": "http://169.254.1.1/s3cret"}, "link-local"),
        ({"url": "http://[fe80::1]/s3cret", "kind": "slack"}, "link-local"),
        ({"url": "https://user:s3cret@h/"}, "no user name or password"),
        ({"url": "https://h", "headers": {"X": "s3cret\r\nY: z"}}, "one line"),
        ({"url": "https://h", "headers": {"Bearer s3cret": "x"}}, "one word"),
        ({"url": "https://h", "headers": {"Webhook-Id": "s3cret"}}, "cannot be set"),
        ({"url": "https://h", "signing_secret": "s3cret"}, "whsec_"),
        ({"url": "https://h", "routing_key": "s3cret"}, "has no `routing_key`"),
        ({"kind": "pagerduty"}, "needs `routing_key`"),
        ({"kind": "email", "recipients": ["a@b.c\nBcc: d@e.f"]}, "not an email address"),
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(fields, expected):
    with pytest.raises((Invalid, ValueError), match=expected) as caught:
        editing.completed(Address(**fields))
    assert "s3cret" not in str(caught.value)
