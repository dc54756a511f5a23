"""The list of queues, a queue's own page, and adding to one."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response
from sqlalchemy import Connection

from tracejudge.domain.errors import NotFound
from tracejudge.domain.messages import gist
from tracejudge.domain.review import Item, NewItem, Queue, QueueDefinition
from tracejudge.store.review import review_items, review_queues, reviews
from tracejudge.store.review.reviews import Selection
from tracejudge.store.tracing import projects, runs
from tracejudge.web.errors import at_field
from tracejudge.web.pages import redirect, render
from tracejudge.web.paging import Window
from tracejudge.web.routing import (
    EDITORS,
    PageNumber,
    TheDatabase,
    TheForm,
    TheProject,
    filled_in,
    new_router,
)

router = new_router()


async def _queue(database: TheDatabase, queue_id: str) -> Queue:
    return await database.read(review_queues.get, queue_id)


TheQueue = Annotated[Queue, Depends(_queue)]


@router.get("/queues")
async def list_queues(request: Request, database: TheDatabase) -> Response:
    queues = await database.read(review_queues.every)
    progress = await database.read(review_items.progress, [queue.pk for queue in queues])
    blank = QueueDefinition(name="New")
    return render(request, "review/list.html", queues=queues, progress=progress, blank=blank)


@router.post("/queues", dependencies=EDITORS)
async def create_queue(request: Request, database: TheDatabase, form: TheForm) -> Response:
    definition = filled_in(QueueDefinition, form)
    with at_field("name"):
        queue = await database.write(review_queues.create, definition)
    return redirect(request, f"/ui/queues/{queue.id}", "Queue created")


@router.get("/queues/{queue_id}")
async def show_queue(
    request: Request,
    database: TheDatabase,
    queue: TheQueue,
    done: bool = False,
    page: PageNumber = 1,
) -> Response:
    contents = await database.read(_contents, queue, done, Window(page))
    return render(request, "review/queue.html", queue=queue, done=done, **contents)


@router.post("/queues/{queue_id}", dependencies=EDITORS)
async def save_queue(
    request: Request, database: TheDatabase, queue: TheQueue, form: TheForm
) -> Response:
    definition = filled_in(QueueDefinition, form)
    definition = definition.model_copy(update={"rubric": queue.definition.rubric})
    with at_field("name"):
        await database.write(review_queues.update, queue.id, definition)
    return redirect(request, f"/ui/queues/{queue.id}", "Queue saved")


@router.post("/queues/{queue_id}/delete", dependencies=EDITORS)
async def delete_queue(request: Request, database: TheDatabase, queue_id: str) -> Response:
    await database.write(review_queues.delete, queue_id)
    return redirect(request, "/ui/queues", "Queue deleted")


@router.post("/queues/{queue_id}/remove", dependencies=EDITORS)
async def remove_item(
    request: Request, database: TheDatabase, queue: TheQueue, form: TheForm
) -> Response:
    await database.write(review_items.remove, queue.pk, form.getlist("item"))
    return redirect(request, f"/ui/queues/{queue.id}?{request.url.query}", "Removed")


@router.get("/projects/{project_id}/queues")
async def offer_queues(
    request: Request, database: TheDatabase, project: TheProject, subject: str
) -> Response:
    queues = await database.read(review_queues.every)
    holding = {
        item.queue_pk
        for item in await database.read(review_items.about, subject)
        if item.project_pk == project.pk and not item.done_at
    }
    return render(request, "review/offer.html", queues=queues, holding=holding)


@router.post("/projects/{project_id}/queues", dependencies=EDITORS)
async def add_to_queue(
    request: Request,
    database: TheDatabase,
    project: TheProject,
    form: TheForm,
    subject: str,
    is_thread: bool = False,
) -> Response:
    """`subject` is in the address, since a form would change the line breaks of a thread's id."""
    new = NewItem(project.pk, subject, is_thread)
    if not await database.write(review_items.add, form.get("queue", ""), [new]):
        raise NotFound("That queue, or this trace, has been deleted.")
    return await offer_queues(request, database, project, subject)


def _contents(connection: Connection, queue: Queue, done: bool, window: Window) -> dict[str, Any]:
    chosen = Selection(queue_pk=queue.pk, section="done" if done else "waiting").conditions()
    fetched = review_items.page(
        connection, chosen, window.limit, None, newest_first=done, offset=window.offset
    )
    page = window.page(fetched)
    return {
        "page": page,
        "previews": {item.pk: _preview(connection, item) for item in page.items},
        "places": projects.by_pk(connection, {item.project_pk for item in page.items}),
        "completions": reviews.completions(connection, page.items),
        "progress": review_items.progress(connection, [queue.pk])[queue.pk],
        "tallies": reviews.tallies(connection, queue.pk),
    }


def _preview(connection: Connection, item: Item) -> str:
    if item.is_thread:
        place = projects.by_pk(connection, {item.project_pk})[item.project_pk]
        query = runs.RunQuery(
            project_ids=[place.id], thread_id=item.subject, is_root=True, oldest_first=True
        )
    else:
        query = runs.RunQuery(ids=[item.subject])
    found = runs.search(connection, query, 1)
    return next((gist(run.payload.inputs)[:200] or run.name for run in found), "")
