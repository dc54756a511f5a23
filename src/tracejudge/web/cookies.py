"""The one cookie, and the CSRF token that derives from it."""

import hmac

from fastapi import Request, Response

from tracejudge.access.sign_ins import SESSION_LIFETIME
from tracejudge.domain import clock


def session_of(request: Request) -> str:
    return request.cookies.get(_name(request), "")


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", "sha256").hexdigest()


def keep_session(request: Request, response: Response, session: str) -> None:
    """An empty `session` removes the cookie."""
    response.set_cookie(
        _name(request),
        session,
        max_age=SESSION_LIFETIME // clock.SECOND if session else 0,
        path="/ui",
        secure=is_behind_tls(request),
        httponly=True,
        samesite="lax",
    )


def is_behind_tls(request: Request) -> bool:
    # Believed from any sender: a lie only makes the liar's own cookie stricter.
    claims = (request.headers.get(name, "") for name in ("x-forwarded-proto", "origin"))
    return any(claim.startswith("https") for claim in (request.url.scheme, *claims))


def _name(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one host need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"tracejudge_{port}" if port.isascii() and port.isdigit() else "tracejudge"
