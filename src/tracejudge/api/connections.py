from tracejudge.api.routing import new_router

router = new_router("connections")
