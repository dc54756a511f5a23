"""What each key of a rubric takes. A key has one config."""

import uuid
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.review import FeedbackConfig, Scale
from tracejudge.store import bulk
from tracejudge.store.schema.review import feedback_configs as configs


def create(
    connection: Connection, key: str, scale: Scale, is_lower_score_better: bool
) -> FeedbackConfig:
    """Creating the same one again is no mistake: scripts do it on each run."""
    row = {"id": str(uuid.uuid4()), "key": key} | _content(scale, is_lower_score_better)
    connection.execute(bulk.upsert(connection, configs).values(row).on_conflict_do_nothing())
    config = get(connection, key)
    if config.scale != scale:
        raise Conflict(f"The key '{key}' has another config already. Update or delete that one.")
    return config


def update(
    connection: Connection, key: str, scale: Scale, is_lower_score_better: bool
) -> FeedbackConfig:
    content = _content(scale, is_lower_score_better)
    connection.execute(configs.update().where(configs.c.key == key).values(content))
    return get(connection, key)


def delete(connection: Connection, key_or_id: str) -> None:
    connection.execute(configs.delete().where(configs.c.id == get(connection, key_or_id).id))


def get(connection: Connection, key_or_id: str) -> FeedbackConfig:
    if found := _select(connection, (configs.c.key == key_or_id) | (configs.c.id == key_or_id)):
        return found[0]
    raise NotFound(f"There is no feedback config for '{key_or_id}'.")


def by_key(connection: Connection, keys: Collection[str]) -> dict[str, FeedbackConfig]:
    return {config.key: config for config in _select(connection, configs.c.key.in_(keys))}


def every(connection: Connection) -> list[FeedbackConfig]:
    return _select(connection)


def _content(scale: Scale, is_lower_score_better: bool) -> dict[str, object]:
    return {
        "scale": scale.model_dump_json(),
        "is_lower_score_better": is_lower_score_better,
        "modified_at": clock.now(),
    }


def _select(connection: Connection, *where: sa.ColumnElement[bool]) -> list[FeedbackConfig]:
    rows = connection.execute(sa.select(configs).where(*where).order_by(configs.c.key))
    return [
        FeedbackConfig(id, key, Scale.model_validate_json(scale), *rest)
        for _, id, key, scale, *rest in rows
    ]
