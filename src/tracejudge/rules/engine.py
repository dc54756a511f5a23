"""All the background work, started and stopped together."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from functools import partial

from tracejudge.alerts import checking
from tracejudge.deliveries.courier import Courier
from tracejudge.rules import backfill, expiry
from tracejudge.rules.automations.actor import Actor
from tracejudge.rules.dispatcher import Dispatcher
from tracejudge.rules.learning import teacher
from tracejudge.rules.recounting import Recounter
from tracejudge.rules.reports import asking
from tracejudge.rules.selector import Selector
from tracejudge.rules.workspace import Workspace
from tracejudge.store.alerts import alerts
from tracejudge.store.deletion import retention
from tracejudge.store.judging import backfills, rules
from tracejudge.store.learning import labelled_jobs
from tracejudge.store.tracing import feedback, trees
from tracejudge.work.timers import Job, Timers

log = logging.getLogger(__name__)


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
    works = [database.keep_in_touch(), *(part.run() for part in parts), *more]
    if is_judging:
        works.append(Dispatcher(workspace).run())
    async with _together(*works):
        yield


@asynccontextmanager
async def _together(*works: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """If one dies, the process stops cleanly and with its error, rather than seeming to be well."""
    fatal: list[BaseException] = []

    def stop_if_dead(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            fatal.append(error)
            signal.raise_signal(signal.SIGTERM)

    tasks = [asyncio.create_task(work) for work in works]
    for task in tasks:
        task.add_done_callback(stop_if_dead)
    try:
        yield
    finally:
        for task in tasks:
            task.remove_done_callback(stop_if_dead)
            task.cancel()
        for ending in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(ending, Exception) and not fatal:
                log.warning("Some work is left to be taken over when its lease ends: %s", ending)
    if fatal:
        raise fatal[0]
