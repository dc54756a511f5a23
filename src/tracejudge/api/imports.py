"""Files of traces."""

from dataclasses import asdict

from fastapi import Request, Response

from tracejudge.api.routing import SENDERS, TheDatabase, new_router, reply
from tracejudge.ingest.files import DateOrder
from tracejudge.ingest.importing import import_file

router = new_router("imports")


@router.post("/v1/imports", dependencies=SENDERS)
async def import_traces(
    request: Request,
    database: TheDatabase,
    project: str,
    judge: bool = False,
    dates: DateOrder | None = None,
) -> Response:
    """The body is the file, of any size. What the project has already is left as it is."""
    receipt = await import_file(database, request.stream(), project, judge=judge, dates=dates)
    return reply(asdict(receipt) | {"bad_rows": [row._asdict() for row in receipt.bad_rows]})
