"""Browsing what has been traced: runs, threads, and the filter builder."""

from fastapi import APIRouter

from tracejudge.web.browsing import filter_builder

router = APIRouter()
for pages in (filter_builder,):
    router.include_router(pages.router)
