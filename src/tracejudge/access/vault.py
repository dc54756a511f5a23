"""Encryption for what the database must hold but not reveal."""

import base64
import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.fernet import Fernet, InvalidToken

from tracejudge.domain import clock, jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json


class Vault:
    def __init__(self, key: str) -> None:
        self._fernet = Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))

    def seal(self, value: Json) -> str:
        return self._fernet.encrypt(jsontext.dumps(value).encode()).decode()

    def unseal(self, sealed: str) -> Json:
        try:
            return jsontext.loads(self._fernet.decrypt(sealed))
        except InvalidToken:
            raise Invalid(
                "A stored secret was encrypted with another key. Restore encryption.key or "
                "TRACEJUDGE_ENCRYPTION_KEY, or save the secret again."
            ) from None

    def grant(self, purpose: str, value: Json, lifetime: clock.Micros) -> str:
        """A token to hand out, which `redeem` turns back into `value` for a while."""
        return self.seal([purpose, clock.now() + lifetime, value])

    def redeem(self, purpose: str, token: str) -> Json:
        """None for a token that is forged, expired or meant for something else."""
        with suppress(ValueError):
            match self.unseal(token):
                case [meant_for, until, value] if meant_for == purpose and until > clock.now():
                    return value
        return None


def key_from_file(path: Path) -> str:
    """The key in `path`, which is made on first use."""
    if not path.exists():
        with NamedTemporaryFile("w", dir=path.parent, prefix=path.name) as draft:
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            # Of processes that start together, all read the key of the first.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    try:
        key = path.read_text().strip()
    except UnicodeError:
        raise Invalid(f"{path} is not text, so it is not a key. Restore it.") from None
    if not key:
        raise Invalid(
            f"{path} is empty. Restore it. If the key is lost, delete the file and run "
            "`tracejudge replace-key`."
        )
    return key
