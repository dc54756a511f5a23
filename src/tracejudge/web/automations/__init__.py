"""The automation pages: the Automations tab, the form, and an automation's own page."""

from fastapi import APIRouter

from tracejudge.web.automations import form, pages

router = APIRouter()
for part in (form, pages):
    router.include_router(part.router)
