"""Files of traces."""

from fastapi import Request

from tracejudge.api.replies import sources as replies
from tracejudge.api.route import Described
from tracejudge.api.routing import A_FILE, SENDERS, TheDatabase, new_router
from tracejudge.ingest.files import DateOrder
from tracejudge.ingest.importing import import_file

router = new_router("imports")


@router.post("/v1/imports", dependencies=SENDERS)
@Described(takes=A_FILE)
async def import_traces(
    request: Request,
    database: TheDatabase,
    project: str,
    judge: bool = False,
    dates: DateOrder | None = None,
) -> replies.Imported:
    """The body is the file, of any size. What the project has already is left as it is."""
    receipt = await import_file(database, request.stream(), project, judge=judge, dates=dates)
    return replies.Imported.of(receipt)
