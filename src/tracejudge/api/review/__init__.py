"""Review queues, on LangSmith's routes for annotation queues."""

from fastapi import APIRouter

from tracejudge.api.review import agreement, configs, items, queues, runs

router = APIRouter()
for routes in (queues, runs, items, agreement, configs):
    router.include_router(routes.router)
