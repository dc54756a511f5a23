"""The evaluator pages: the Evaluators tab, Configure Evaluator, and an evaluator's own page."""

from fastapi import APIRouter

from tracejudge.web.evaluators import configure, listing, live, rule_actions, rule_page

router = APIRouter()
for pages in (listing, configure, live, rule_page, rule_actions):
    router.include_router(pages.router)
