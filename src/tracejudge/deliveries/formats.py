"""A notice as Slack, PagerDuty and a mailbox take it. Names and values stay plain text in each."""

import re
import uuid
from email.message import EmailMessage
from email.utils import parseaddr

from tracejudge.domain import clock
from tracejudge.domain.deliveries import Notice
from tracejudge.domain.destinations import Address
from tracejudge.domain.jsontext import JsonObject

_UNSEEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# Where clients see a link or a mention in plain text, and mail readers an encoded word.
_JOINTS = re.compile(r"(?<=\w\.)(?=[^\W\d]{2})|(?<=:)(?=//)|(?<=@)(?=\w)|(?<==)(?=\?)|(?<=<)(?=\S)")
_ZERO_WIDTH_SPACE = "\u200b"
_SLACK_SECTION = 3000


def inert(text: str, longest: int) -> str:
    """One line that reads as `text` does, but that no client turns into a link or a mention."""
    line = _JOINTS.sub(_ZERO_WIDTH_SPACE, _UNSEEN.sub(" ", text).strip()) or "–"
    # Limits are counted in bytes, which is the strictest way that a receiver may count.
    if len(encoded := line.encode()) <= longest:
        return line
    return encoded[: longest - 3].decode(errors="ignore") + "…"


def _facts(notice: Notice) -> dict[str, str]:
    facts = {"Project": notice.project} | notice.facts
    return {inert(name, 200): inert(value, 1500) for name, value in facts.items()}


def for_slack(notice: Notice) -> JsonObject:
    """Only `mrkdwn` text is parsed, and it holds nothing but our own links."""
    blocks: list[JsonObject] = [
        {"type": "header", "text": _plain(inert(notice.headline, 150))},
        {"type": "section", "text": _plain(inert(notice.summary, _SLACK_SECTION))},
        {
            "type": "section",
            "fields": [_plain(f"{name}\n{value}") for name, value in _facts(notice).items()][:10],
        },
    ]
    links = [f"<{_escaped(url)}|{_escaped(label)}>" for label, url in notice.links.items()]
    while len(line := "  ·  ".join(links)) > _SLACK_SECTION:
        links.pop()  # one with a long filter in it would have the whole notice refused
    if links:
        text = {"type": "mrkdwn", "text": line, "verbatim": True}
        blocks.append({"type": "section", "text": text})
    return {
        "text": chat_line(notice),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": blocks,
    }


def chat_line(notice: Notice) -> str:
    return _escaped(inert(notice.headline, 500))


def _plain(text: str) -> JsonObject:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def for_pagerduty(notice: Notice, address: Address) -> JsonObject:
    event = {"routing_key": address.routing_key, "dedup_key": notice.incident}
    if notice.state == "recovered":
        return event | {"event_action": "resolve"}
    return event | {
        "event_action": "trigger",
        "client": "tracejudge",
        "payload": {
            "summary": inert(f"{notice.title}: {notice.summary}", 1024),
            "source": inert(notice.project, 255),
            "severity": address.severity,
            "timestamp": clock.to_datetime(notice.at).isoformat(timespec="milliseconds"),
            "custom_details": _facts(notice),
        },
        "links": [{"href": url, "text": label} for label, url in notice.links.items()],
    }


def for_email(notice: Notice, address: Address, id: str, sender: str) -> EmailMessage:
    domain = parseaddr(sender)[1].rpartition("@")[2]
    mail = EmailMessage()
    mail["From"] = sender
    mail["To"] = ", ".join(address.recipients)
    mail["Subject"] = inert(notice.headline, 200)
    mail["Date"] = clock.to_datetime(notice.at)
    # The same at every attempt, so a mailbox can drop a copy.
    mail["Message-ID"] = f"<{id}@{domain}>"
    # Puts a recovery in its firing's thread.
    mail["References"] = f"<{uuid.uuid5(uuid.NAMESPACE_URL, notice.incident)}@{domain}>"
    mail["Auto-Submitted"] = "auto-generated"
    paragraphs = [
        inert(notice.summary, 3000),
        "\n".join(f"{name}: {value}" for name, value in _facts(notice).items()),
        "\n".join(f"{label}: {url}" for label, url in notice.links.items()),
    ]
    mail.set_content("\n\n".join(filter(None, paragraphs)), cte="quoted-printable")
    return mail
