from tracejudge.web.routing import new_router

router = new_router()
