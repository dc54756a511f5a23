"""An evaluator's Report card and Learning tabs, and the comparison of an edit with it."""

from fastapi import APIRouter

from tracejudge.web.learning import comparison, panels, report

router = APIRouter()
for part in (report, panels, comparison):
    router.include_router(part.router)
