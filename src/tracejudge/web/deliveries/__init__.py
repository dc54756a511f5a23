"""Settings for where messages go, and the log of what was sent."""

from fastapi import APIRouter

from tracejudge.web.deliveries import destinations, log

router = APIRouter()
for module in (destinations, log):
    router.include_router(module.router)
