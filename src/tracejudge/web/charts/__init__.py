"""A project's Charts tab."""

from tracejudge.web.charts.routes import router

__all__ = ["router"]
