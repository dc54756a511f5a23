"""All the background work, started and stopped together."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial

from tracejudge.alerts import checking
from tracejudge.deliveries.courier import Courier
from tracejudge.domain.errors import Overloaded
from tracejudge.rules import backfill, expiry
from tracejudge.rules.automations.actor import Actor
from tracejudge.rules.dispatcher import Dispatcher
from tracejudge.rules.learning import teacher
from tracejudge.rules.recounting import Recounter
from tracejudge.rules.reports import asking
from tracejudge.rules.selector import Selector
from tracejudge.rules.workspace import Workspace
from tracejudge.store import alerts, backfills, feedback, labelled_jobs, retention, rules, trees
from tracejudge.work.timers import Job, Timers


@asynccontextmanager
async def running(workspace: Workspace, *more: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """`more` is the work of the packages above this one."""
    database, selector = workspace.database, Selector(workspace)
    jobs: dict[str, Job] = {
        trees.ORPHAN_TIMER: selector.promote_orphans,
        feedback.PLACING_TIMER: lambda ids: database.write(feedback.place, ids),
        rules.CLEARING_TIMER: lambda pks: database.write(rules.clear_logs, pks),
        backfills.TIMER: partial(backfill.advance, workspace),
        retention.TIMER: partial(expiry.sweep, database),
        alerts.TIMER: partial(checking.check, database, workspace.links),
    }
    if is_judging := workspace.settings.judging or not database.is_shared:
        jobs |= {labelled_jobs.TIMER: partial(asking.advance, workspace), **teacher.jobs(workspace)}
    parts = (
        selector,
        Actor(workspace),
        Timers(database, jobs, apart=[labelled_jobs.TIMER]),
        Recounter(database),
        Courier(database, workspace.vault),
    )
    works = (database.keep_in_touch(), *(part.run() for part in parts), *more)
    tasks = [asyncio.create_task(work) for work in works]
    if is_judging:
        tasks.append(asyncio.create_task(Dispatcher(workspace).run()))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for task in tasks:
            # With the database away, unfinished work is taken over when its lease ends.
            with suppress(asyncio.CancelledError, Overloaded):
                await task
