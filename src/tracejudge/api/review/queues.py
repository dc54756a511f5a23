"""The queues themselves."""

from typing import Any, Literal

from fastapi import Request
from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.api.replies import Empty
from tracejudge.api.replies import review as replies
from tracejudge.api.review import configs
from tracejudge.api.review.common import QUEUE, TheQueue
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    TENANT_ID,
    Id,
    Ids,
    Limit,
    Offset,
    TheDatabase,
    new_router,
    refusing,
)
from tracejudge.domain.errors import Invalid
from tracejudge.domain.review import NewItem, Queue, QueueDefinition, QueueExtras
from tracejudge.store.access import access
from tracejudge.store.review import feedback_configs, review_items, review_queues
from tracejudge.store.tracing import projects, runs

PATH = "/v1/annotation-queues"
_OUR_NAMES = {
    "rubric_instructions": "instructions",
    "rubric_items": "rubric",
    "num_reviewers_per_item": "reviews_per_item",
}

router = new_router("review")


class QueueBody(BaseModel):
    """Reservations are always on, so `enable_reservations` is not read."""

    id: Id | None = None
    name: str | None = None
    description: str | None = None
    rubric_instructions: str | None = None
    rubric_items: list[dict[str, Any]] | None = None
    num_reviewers_per_item: int | None = None
    reservation_minutes: int | None = None
    metadata: dict[str, Any] | None = None
    default_dataset: Id | None = None
    reviewer_access_mode: Literal["any", "assigned"] | None = None
    session_ids: list[Id] | None = None

    def applied_to(self, before: Queue | None) -> tuple[QueueDefinition, QueueExtras]:
        """Null leaves a field as it is."""
        given = {_OUR_NAMES.get(name, name): value for name, value in self if value is not None}
        for item in given.get("rubric", ()):
            for read_only in ("feedback_config", "feedback_config_id"):
                item.pop(read_only, None)
        fields = (dict(before.definition) | dict(before.extras) if before else {}) | given
        known = {name: fields[name] for name in QueueDefinition.model_fields if name in fields}
        return QueueDefinition(**known), QueueExtras(**fields)


class Population(BaseModel):
    queue_id: Id
    session_ids: list[Id]
    extend_trace_retention: bool = False


@router.post(PATH, dependencies=EDITORS)
async def create_queue(database: TheDatabase, body: QueueBody) -> replies.Queue:
    def create(connection: Connection) -> replies.Queue:
        queue = review_queues.create(connection, *body.applied_to(None), body.id)
        _populate(connection, Population(queue_id=queue.id, session_ids=body.session_ids or []))
        return _shown(connection, [queue])[0]

    return await database.write(create)


@router.get(PATH, dependencies=READERS + refusing("tag_value_id"))
async def list_queues(
    request: Request,
    database: TheDatabase,
    ids: Ids,
    name: str | None = None,
    name_contains: str = "",
    dataset_id: Id | None = None,
    assigned_to_me: bool = False,
    queue_type: Literal["single", "pairwise"] = "single",
    sort_by: Literal["name", "created_at", "updated_at"] = "name",
    sort_by_desc: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[replies.Queue]:
    found = [
        queue
        for queue in await database.read(review_queues.every)
        if (not ids or queue.id in ids) and name in (None, queue.name) and queue_type == "single"
        if name_contains.casefold() in queue.name.casefold()
        if dataset_id in (None, queue.extras.default_dataset)
        if not assigned_to_me or request.auth.id in queue.extras.roster
    ]
    found.sort(key=lambda queue: getattr(queue, sort_by), reverse=sort_by_desc)
    return await database.read(_shown, found[offset : offset + limit])


@router.post(f"{PATH}/populate", dependencies=EDITORS)
async def populate_queue(database: TheDatabase, body: Population) -> Empty:
    """Adds the root runs of experiments."""
    await database.write(_populate, body)
    return Empty()


@router.get(PATH + "/{run_id}/queues", dependencies=READERS)
async def list_queues_of_run(database: TheDatabase, run_id: Id) -> list[replies.Queue]:
    pks = {item.queue_pk for item in await database.read(review_items.about, run_id)}
    return await database.read(_shown, await database.read(review_queues.by_pk, pks))


@router.get(QUEUE, dependencies=READERS)
async def read_queue(database: TheDatabase, queue: TheQueue) -> replies.Queue:
    return (await database.read(_shown, [queue]))[0]


@router.patch(QUEUE, dependencies=EDITORS)
async def update_queue(database: TheDatabase, queue: TheQueue, body: QueueBody) -> replies.Queue:
    changed = await database.write(review_queues.update, queue.id, *body.applied_to(queue))
    return await read_queue(database, changed)


@router.delete(QUEUE, dependencies=EDITORS)
async def delete_queue(database: TheDatabase, queue_id: Id) -> Empty:
    await database.write(review_queues.delete, queue_id)
    return Empty()


def _populate(connection: Connection, asked: Population) -> None:
    review_queues.get(connection, asked.queue_id)
    for id in asked.session_ids:
        if not (experiment := projects.get(connection, id)).dataset_id:
            raise Invalid(f"'{experiment.name}' is not an experiment. Use an automation for it.")
        roots = runs.RunQuery(project_ids=[id], is_root=True, oldest_first=True)
        found = runs.search(connection, roots, None, with_payload=False)
        new = [NewItem(run.project_pk, run.id) for run in found]
        extends = asked.extend_trace_retention
        review_items.add(connection, asked.queue_id, new, extend_retention=extends)


def _shown(connection: Connection, queues: list[Queue]) -> list[replies.Queue]:
    progress = review_items.progress(connection, [queue.pk for queue in queues])
    names = {key.id: key.name for key in access.active_keys(connection)}
    keys = {item.feedback_key for queue in queues for item in queue.definition.rubric}
    configured = {
        key: {"feedback_config": configs.shown(config), "feedback_config_id": config.id}
        for key, config in feedback_configs.by_key(connection, keys).items()
    }
    return [
        replies.Queue.of(
            queue,
            queue.definition,
            queue.extras,
            tenant_id=TENANT_ID,
            queue_type="single",
            rubric_instructions=queue.definition.instructions,
            rubric_keys=[item.feedback_key for item in queue.definition.rubric],
            rubric_items=[
                item.model_dump(exclude_none=True) | configured.get(item.feedback_key, {})
                for item in queue.definition.rubric
            ],
            num_reviewers_per_item=queue.definition.reviews_per_item,
            enable_reservations=True,
            assigned_reviewers=[{"id": id, "name": names.get(id)} for id in queue.extras.roster],
            total_runs=progress[queue.pk].waiting,
        )
        for queue in queues
    ]
