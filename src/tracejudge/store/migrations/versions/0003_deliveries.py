"""Destinations, and the messages that wait for them."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
