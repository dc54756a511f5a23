"""One attempt at one message."""

import re
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from http.client import responses

from tracejudge.access.vault import Vault
from tracejudge.deliveries import formats, mail
from tracejudge.deliveries.editing import address_of, new_signing_secret
from tracejudge.domain import clock, jsontext
from tracejudge.domain.deliveries import NotDelivered, Notice
from tracejudge.domain.destinations import Address
from tracejudge.domain.jsontext import JsonObject
from tracejudge.outbound.client import AddressRefused, CallFailed, Client, Reply
from tracejudge.store.database import Database
from tracejudge.store.deliveries import destinations

TIMEOUT_SECONDS = 15.0
# These are about the message. Others, such as a 404 during a deploy, tend to be put right.
_FINAL_STATUSES = {400, 410, 413, 415, 422}
_SLACK_CODE = re.compile(rb"[a-z]+(_[a-z]+){1,5}")
_SLACK_REFUSAL = re.compile(rb'{\s*"ok":\s*false,.*?"error":\s*"([a-z_]{1,60})"', re.DOTALL)


async def send(client: Client, address: Address, id: str, body: str) -> None:
    """`body` is a webhook's payload, and for the other kinds a notice. Raises `NotDelivered`."""
    if address.kind == "webhook":
        return await _post(client, address, body, address.headers | _signature(address, id, body))
    notice = Notice.model_validate_json(body)
    if address.kind == "email":
        return await mail.send(address, id, notice, TIMEOUT_SECONDS)
    is_slack = address.kind == "slack"
    event = formats.for_slack(notice) if is_slack else formats.for_pagerduty(notice, address)
    return await _post(client, address, jsontext.dumps(event), {})


async def send_test(
    address: Address, payload: JsonObject | None = None, notice: Notice | None = None
) -> str | None:
    """Send at once, and store nothing. Returns what went wrong, if anything did."""
    id = str(uuid.uuid4())
    # An incident of its own, so that a test never resolves a real one.
    notice = (notice or _sample_notice()).model_copy(update={"incident": f"test-{id}"})
    if address.kind == "webhook":
        bodies = [jsontext.dumps(payload or {"test": True, "runs": []})]
    else:
        bodies = [notice.model_dump_json()]
    if address.kind == "pagerduty":
        bodies.append(notice.model_copy(update={"state": "recovered"}).model_dump_json())
    client = Client()
    try:
        for body in bodies:
            await send(client, address, id, body)
    except NotDelivered as error:
        return str(error)
    finally:
        await client.close()
    return None


async def send_test_to_saved(database: Database, vault: Vault, id: str) -> str | None:
    """If it works, what waits for the destination goes at once."""
    problem = await send_test(address_of(vault, await database.read(destinations.get, id)))
    if not problem:
        await database.write(destinations.revive, id)
    return problem


def _sample_notice() -> Notice:
    return Notice(
        state="firing",
        incident="",
        title="Test from tracejudge",
        summary="This is a test of the destination. Nothing is wrong.",
        project="tracejudge",
        at=clock.now(),
    )


def _signature(address: Address, id: str, body: str) -> dict[str, str]:
    from standardwebhooks import Webhook

    now = datetime.now(UTC)
    # An address that is tested before it is saved has no secret yet.
    signer = Webhook(address.signing_secret or new_signing_secret())
    return {
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(id, now, body),
    }


async def _post(client: Client, address: Address, body: str, headers: Mapping[str, str]) -> None:
    # LangSmith's recipe for Slack is a webhook to this method, which refuses with a 200.
    is_slack_api = address.endpoint.endswith("/api/chat.postMessage")
    try:
        reply = await client.post(
            address.endpoint,
            body.encode(),
            headers={"Content-Type": "application/json", **headers},
            seconds=TIMEOUT_SECONDS,
            skim=not is_slack_api,
        )
    except CallFailed as error:
        is_final = isinstance(error, AddressRefused)
        raise NotDelivered(f"Not sent: {error}.", is_final=is_final) from None
    if not 200 <= reply.status < 300:
        status = f"{reply.status} {responses.get(reply.status, '')}".strip()
        raise NotDelivered(
            f"The receiver answered {status}.{_explanation(address, reply)}",
            is_final=reply.status in _FINAL_STATUSES,
            retry_after=reply.retry_after,
        )
    if is_slack_api and (refusal := _SLACK_REFUSAL.match(reply.body)):
        raise NotDelivered(f"Slack says {refusal[1].decode()}.")


def _explanation(address: Address, reply: Reply) -> str:
    """Error pages echo paths and headers, so no more of a reply is kept than a known code."""
    if 300 <= reply.status < 400:
        return " Redirects are not followed: save the final URL."
    if address.kind == "slack" and _SLACK_CODE.fullmatch(reply.body):
        return f" Slack says {reply.body.decode()}."
    if address.kind == "pagerduty" and re.search(rb"routing.key", reply.body, re.IGNORECASE):
        return " PagerDuty does not accept the routing key."
    return ""
