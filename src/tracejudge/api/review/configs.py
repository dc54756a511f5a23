"""Feedback configs, which say what the keys of a rubric take."""

from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.api.replies import Empty
from tracejudge.api.replies import review as replies
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    TENANT_ID,
    Limit,
    Offset,
    TheDatabase,
    Words,
    new_router,
)
from tracejudge.domain.errors import Invalid
from tracejudge.domain.review import Category, FeedbackConfig, Key, Scale
from tracejudge.store import bulk
from tracejudge.store.review import feedback_configs

PATH = "/v1/feedback-configs"

router = new_router("review")


class NewConfig(BaseModel):
    feedback_key: Key
    feedback_config: Scale
    is_lower_score_better: bool | None = None
    is_enforced: bool = False


class ConfigChange(BaseModel):
    feedback_key: Key
    feedback_config: Scale | None = None
    is_lower_score_better: bool | None = None
    add_categories: list[Category] = []
    remove_categories: list[float] = []


@router.post(PATH, dependencies=EDITORS)
async def create_feedback_config(database: TheDatabase, body: NewConfig) -> replies.FeedbackConfig:
    if body.is_enforced:
        raise Invalid("tracejudge does not support `is_enforced`: a config binds reviewers only.")
    content = body.feedback_key, body.feedback_config, bool(body.is_lower_score_better)
    return shown(await database.write(feedback_configs.create, *content))


@router.get(PATH, dependencies=READERS)
async def list_feedback_configs(
    database: TheDatabase,
    key: Words,
    name_contains: str = "",
    is_enforced: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[replies.FeedbackConfig]:
    found = [
        shown(config)
        for config in await database.read(feedback_configs.every)
        if (not key or config.key in key) and name_contains.casefold() in config.key.casefold()
    ]
    return [] if is_enforced else found[offset : offset + limit]


@router.patch(PATH, dependencies=EDITORS)
async def update_feedback_config(
    database: TheDatabase, body: ConfigChange
) -> replies.FeedbackConfig:
    return shown(await database.write(_change, body))


@router.delete(PATH, dependencies=EDITORS)
async def delete_feedback_config(
    database: TheDatabase, feedback_key: str = "", id: str = ""
) -> Empty:
    await database.write(feedback_configs.delete, id or feedback_key)
    return Empty()


def _change(connection: Connection, change: ConfigChange) -> FeedbackConfig:
    bulk.take_turns(connection, "feedback configs")
    before = feedback_configs.get(connection, change.feedback_key)
    scale = change.feedback_config or before.scale
    if change.add_categories or change.remove_categories:
        by_value = {each.value: each for each in (scale.categories or []) + change.add_categories}
        kept = [each for value, each in by_value.items() if value not in change.remove_categories]
        scale = Scale(**dict(scale) | {"categories": kept})
    lower = change.is_lower_score_better
    return feedback_configs.update(
        connection, before.key, scale, before.is_lower_score_better if lower is None else lower
    )


def shown(config: FeedbackConfig) -> replies.FeedbackConfig:
    return replies.FeedbackConfig.of(
        config,
        feedback_key=config.key,
        feedback_config=config.scale.model_dump(exclude_defaults=True),
        is_first=True,
        tenant_id=TENANT_ID,
    )
