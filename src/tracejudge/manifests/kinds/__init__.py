"""The kinds of thing that a file lists by name. A new kind is one more `Kind`."""

from typing import Any

from tracejudge.manifests.kinds.alerts import Alerts
from tracejudge.manifests.kinds.base import Kind
from tracejudge.manifests.kinds.destinations import Destinations
from tracejudge.manifests.kinds.queues import Queues
from tracejudge.manifests.kinds.rules import Automations, Rules

TARGETS: tuple[type[Kind[Any, Any]], ...] = (Destinations, Queues)
"""Others refer to these, so they are saved before evaluators, and deleted last."""
WATCHERS: tuple[type[Kind[Any, Any]], ...] = (Rules, Automations, Alerts)
"""These refer to evaluators, so they are saved after them, in this order, and deleted first."""
