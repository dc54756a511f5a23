"""Every route, from the applications themselves."""

import re
import uuid
from functools import cache
from unittest.mock import MagicMock

from fastapi.routing import iter_route_contexts

from tests.guards.furnished import name_of_id
from tracejudge.api import app as api
from tracejudge.web import app as pages

_WORDS = {"pk": 1, "index": 0, "version": 1, "subject": "runs", "format": "csv", "key": "upset"}


@cache
def every_route():
    """By method and path. The folder of static files has no methods, and is not among them."""
    apps = api.create_app(MagicMock()), pages.create_app(MagicMock())
    found = (route for app in apps for route in iter_route_contexts(app.routes))
    return {(method, route.path): route for route in found for method in route.methods or ()}


def filled(path, ids):
    """What `ids` does not name is an id that nothing has."""
    known = _WORDS | ids | {"id": ids.get(name_of_id(path))}

    def value(found):
        return str(given if (given := known.get(found[1])) is not None else uuid.uuid4())

    return re.sub(r"{(\w+).*?}", value, path)
