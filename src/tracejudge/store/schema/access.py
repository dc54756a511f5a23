"""Keys, sessions, secrets and saved endpoints."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import Int, Text, metadata, numbered_table, required

api_keys = numbered_table(
    "api_keys",
    required("id", Text, unique=True),
    required("name", Text),
    required("digest", Text, unique=True),
    required("hint", Text),
    required("role", Text),
    required("created_at", Int),
    sa.Column("revoked_at", Int),
)

sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    required("kind", Text),
    required("key_pk", Int),
    required("expires_at", Int),
)

secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("sealed_value", Text),
    required("hosts", Text),
    required("updated_at", Int),
)

endpoints = sa.Table(
    "endpoints",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("definition", Text),
    sa.Column("sealed_headers", Text),
    required("updated_at", Int),
)
