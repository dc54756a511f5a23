"""Browsing what has been traced: runs, threads, and the filter builder."""

from fastapi import APIRouter

from tracejudge.web.browsing import exports, filter_builder, run_pages, tables, thread_page

router = APIRouter()
for pages in (tables, exports, run_pages, thread_page, filter_builder):
    router.include_router(pages.router)
