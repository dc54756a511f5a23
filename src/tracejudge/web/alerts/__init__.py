"""The alert pages: a project's Alerts tab, an alert's own page, and its form."""

from fastapi import APIRouter

from tracejudge.web.alerts import editor, pages

router = APIRouter()
for part in (pages, editor):
    router.include_router(part.router)
