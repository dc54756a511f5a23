"""Deliveries: what was sent, what waits and what failed."""

from typing import Literal

from fastapi import Request, Response

from tracejudge.domain.deliveries import Status
from tracejudge.store.deliveries import deliveries, destinations
from tracejudge.web.pages import redirect, render
from tracejudge.web.paging import Window
from tracejudge.web.routing import EDITORS, PageNumber, TheDatabase, new_router

PATH = "/ui/settings/deliveries"

router = new_router()


@router.get("/settings/deliveries", dependencies=EDITORS)
async def list_deliveries(
    request: Request,
    database: TheDatabase,
    destination: str = "",
    source: str = "",
    status: Literal[Status, ""] = "",
    page: PageNumber = 1,
) -> Response:
    window = Window(page)
    found = await database.read(
        deliveries.search,
        destination_id=destination,
        source_id=source,
        status=status or None,
        limit=window.limit,
        offset=window.offset,
    )
    return render(
        request,
        "deliveries/log.html",
        page=window.page(found),
        destinations=await database.read(destinations.search),
        destination=destination,
        source=source,
        shown_status=status,
    )


@router.get("/settings/deliveries/{id}", dependencies=EDITORS)
async def show_delivery(request: Request, database: TheDatabase, id: str) -> Response:
    delivery, payload = await database.read(deliveries.with_payload, id)
    destination = await database.read(destinations.get, delivery.destination_id)
    return render(
        request,
        "deliveries/delivery.html",
        delivery=delivery,
        payload=payload,
        destination=destination,
    )


@router.get("/settings/deliveries/{id}/standing", dependencies=EDITORS)
async def show_standing(request: Request, database: TheDatabase, id: str) -> Response:
    delivery = await database.read(deliveries.get, id)
    destination = await database.read(destinations.get, delivery.destination_id)
    return render(request, "deliveries/standing.html", delivery=delivery, destination=destination)


@router.post("/settings/deliveries/{id}/resend", dependencies=EDITORS)
async def resend(request: Request, database: TheDatabase, id: str) -> Response:
    await database.write(deliveries.resend, id)
    return redirect(request, f"{PATH}/{id}", "Queued to be sent")


@router.post("/settings/destinations/{id}/resend-failed", dependencies=EDITORS)
async def resend_failed(request: Request, database: TheDatabase, id: str) -> Response:
    count = await database.write(deliveries.resend_failed, id)
    return redirect(request, f"{PATH}?destination={id}", f"Queued {count:,} to be sent")
