"""What the demo does once its server is up. It uses the SDKs as any application would."""

import asyncio
import os
import sys
import threading
import webbrowser

from langsmith import Client, Langsmith
from rich.console import Console
from rich.table import Table
from rich.text import Text
from sqlalchemy import Connection

from tracejudge.cli import samples
from tracejudge.cli.serve import invitation, lines_to_paste
from tracejudge.cli.server import Started
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges.protocol import NotReady
from tracejudge.settings import Settings
from tracejudge.store.judging import logs
from tracejudge.store.judging import rules as rule_store
from tracejudge.store.tracing import feedback, runs
from tracejudge.store.tracing.runs import RunQuery
from tracejudge.web.sign_in import one_time_link


async def give(started: Started, key: str, settings: Settings) -> None:
    console, database = Console(highlight=False), started.workspace.database
    print(f"tracejudge is listening on {started.url}, with the demo's data in {settings.data_dir}")
    project_id = await asyncio.to_thread(_set_up, started.url, key)
    console.print(f"The project {samples.PROJECT} has {samples.TURN_COUNT} sample traces.")
    console.print("Loading the bundled judge. Its model is downloaded the first time.")
    try:
        await started.workspace.judges.prepare(JudgeSpec(model="local"))
    except NotReady as error:
        console.print(f"{error}\nThe samples are judged once that is mended.", markup=False)
    else:
        with console.status("Judging on this machine"):
            while not await database.read(_is_judged, project_id):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        console.print(await database.read(_answers, project_id))
    print(lines_to_paste(started.url, key))
    landing = f"/ui/projects/{project_id}/runs"
    print(await invitation(started, landing))
    print("Still serving. Press Ctrl-C to stop.", flush=True)
    if _is_at_a_desktop():
        # A link of its own, so that the printed one still works.
        link = await one_time_link(started.workspace, started.url, landing)
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _is_at_a_desktop() -> bool:
    """With no display, `webbrowser` would take over the terminal with a text browser."""
    has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return sys.stdin.isatty() and sys.stdout.isatty() and bool(has_display)


def _set_up(url: str, key: str) -> str:
    """Returns the project's id. A second demo finds the first one's project, and adds nothing."""
    client = Client(api_url=url, api_key=key)
    project_id = str(client.create_project(samples.PROJECT, upsert=True).id)
    if not client.read_project(project_id=project_id, include_stats=True).run_count:
        with Langsmith(base_url=url, api_key=key) as api:
            if not api.evaluators.list_v2(project_id=project_id).items:
                api.evaluators.create_decision_model(session_id=project_id, **samples.EVALUATOR)
        samples.send(client)
    return project_id


def _is_judged(connection: Connection, project_id: str) -> bool:
    rules = rule_store.search(connection, project_id=project_id)
    if not rules or rules[0].stopped_because:
        return True
    counts = logs.activity(connection, rules[0].pk).counts
    return sum(counts.values()) - counts.get("queued", 0) >= samples.TURN_COUNT


def _answers(connection: Connection, project_id: str) -> Table:
    table = Table("The customer wrote", box=None, padding=(0, 1), title=" ")
    table.add_column("shares_contact\n[dim]0 no, 1 yes", justify="right")
    table.add_column("topic\n[dim]one of five")
    table.add_column("mood\n[dim]0 angry, 2 happy", justify="right")
    query = RunQuery(project_ids=[project_id], is_root=True, oldest_first=True)
    for run in runs.search(connection, query, samples.TURN_COUNT):
        shown = {
            entry.key: entry.value if entry.score is None else f"{entry.score:.2f}"
            for entry in feedback.search(connection, run_ids=[run.id])
        }
        message = Text(str((run.payload.inputs or {}).get("message")))
        table.add_row(message, *(shown.get(key, "none") for key in samples.EVALUATOR["questions"]))
    return table
