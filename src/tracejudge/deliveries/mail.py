"""Handing a notice to the mail server."""

import asyncio

from pydantic import ValidationError

from tracejudge.deliveries import formats
from tracejudge.deliveries.settings import SmtpSettings
from tracejudge.domain.deliveries import NotDelivered, Notice
from tracejudge.domain.destinations import Address
from tracejudge.domain.validation import describe

_PORTS = {"starttls": 587, "tls": 465, "none": 25}


def settings() -> SmtpSettings:
    """Raises `NotDelivered` if no mail could be sent with them."""
    try:
        smtp = SmtpSettings()
    except ValidationError as error:
        raise NotDelivered(f"Check TRACEJUDGE_SMTP_*. {describe(error.errors())}") from None
    if not smtp.host or not smtp.sender:
        raise NotDelivered(
            "The server cannot send email until TRACEJUDGE_SMTP_HOST and TRACEJUDGE_SMTP_SENDER "
            "are set."
        )
    return smtp


async def send(address: Address, id: str, notice: Notice, seconds: float) -> None:
    import aiosmtplib

    smtp = settings()
    try:
        async with asyncio.timeout(2 * seconds):
            refused, _ = await aiosmtplib.send(
                formats.for_email(notice, address, id, smtp.sender or ""),
                recipients=address.recipients,
                hostname=smtp.host,
                port=smtp.port or _PORTS[smtp.security],
                use_tls=smtp.security == "tls",
                start_tls=smtp.security == "starttls",
                username=smtp.username,
                password=smtp.password.get_secret_value() if smtp.password else None,
                timeout=seconds,
            )
    except aiosmtplib.SMTPRecipientsRefused as error:
        code = min(refusal.code for refusal in error.recipients)
        reason = f"The mail server refused every recipient ({code})."
        raise NotDelivered(reason, is_final=code >= 500) from None
    except aiosmtplib.SMTPAuthenticationError as error:
        reason = f"The mail server refused the user name or password ({error.code})."
        raise NotDelivered(reason) from None
    except aiosmtplib.SMTPResponseException as error:
        reason = f"The mail server answered {error.code} {error.message[:200]}"
        is_final = isinstance(error, aiosmtplib.SMTPDataError) and error.code >= 500
        raise NotDelivered(reason, is_final=is_final) from None
    except TimeoutError:
        raise NotDelivered("The mail server did not answer in time.") from None
    except (aiosmtplib.SMTPException, OSError) as error:
        raise NotDelivered(f"The mail server could not be used: {error}") from None
    if refused:
        # Another attempt would send a copy to those who have it.
        reason = f"The mail server refused {', '.join(refused)}. The others were sent it."
        raise NotDelivered(reason, is_final=True)
