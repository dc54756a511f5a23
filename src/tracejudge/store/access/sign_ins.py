"""Browsers' sessions and one-time links. Each stands for an API key, and ends with it."""

from typing import Literal, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store.schema import api_keys, sign_ins

Kind: TypeAlias = Literal["session", "link"]


def add(
    connection: Connection, kind: Kind, digest: str, key_id: str, lifetime: clock.Micros
) -> None:
    now = clock.now()
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now))
    # By pk, since the operator's key keeps its id when it is replaced.
    key_pk = sa.select(api_keys.c.pk).where(api_keys.c.id == key_id).scalar_subquery()
    row = {"digest": digest, "kind": kind, "key_pk": key_pk, "expires_at": now + lifetime}
    connection.execute(sign_ins.insert().values(row))


def key_id(connection: Connection, kind: Kind, digest: str) -> str | None:
    query = (
        sa.select(api_keys.c.id)
        .join(sign_ins, sign_ins.c.key_pk == api_keys.c.pk)
        .where(sign_ins.c.digest == digest, sign_ins.c.kind == kind)
        .where(sign_ins.c.expires_at > clock.now())
    )
    found: str | None = connection.scalar(query)
    return found


def take(connection: Connection, kind: Kind, digest: str) -> str | None:
    """End it, and return its key's id. Of two callers at once, only one gets that."""
    found = key_id(connection, kind, digest)
    removal = sign_ins.delete().where(sign_ins.c.digest == digest)
    return found if found and connection.execute(removal).rowcount else None
