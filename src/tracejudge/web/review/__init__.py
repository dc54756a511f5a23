"""Review queues, the review page, and labels given from a trace's or a thread's page."""

from fastapi import APIRouter

from tracejudge.web.review import queues, reviewing

router = APIRouter()
for pages in (queues, reviewing):
    router.include_router(pages.router)
