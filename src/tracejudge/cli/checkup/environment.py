"""The `TRACEJUDGE_*` variables, and the server that they point client commands at."""

import difflib
import os
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings

from tracejudge.cli.checkup.findings import Finding
from tracejudge.cli.client import Client, NoService
from tracejudge.connectors.pacing import AttachSettings
from tracejudge.deliveries.settings import SmtpSettings
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.semif.settings import SemifSettings
from tracejudge.judges.settings import JudgeSettings
from tracejudge.settings import Settings

_GROUPS: tuple[type[BaseSettings], ...] = (
    Settings,
    JudgeSettings,
    LocalSettings,
    SemifSettings,
    SmtpSettings,
    AttachSettings,
)


def check_settings(options: Mapping[str, Any]) -> list[Finding]:
    findings, known = [], ["TRACEJUDGE_SECRET_HOSTS"]
    for group in _GROUPS:
        prefix = group.model_config.get("env_prefix", "")
        known += (prefix + name.upper() for name in group.model_fields)
        try:
            group(**options if group is Settings else {})
        except ValidationError as error:
            for fault in error.errors():
                name = prefix + "_".join(map(str, fault["loc"][:1])).upper().removeprefix(prefix)
                reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
                fix = "Correct it or unset it. Nothing else is checked until then."
                findings.append(Finding("settings", "problem", f"{name}: {reason}.", fix))
    for name in os.environ:
        if name.startswith("TRACEJUDGE_") and name.upper() not in known:
            (nearest,) = difflib.get_close_matches(name, known, 1, 0)
            message = f"{name} is not a setting, and is ignored."
            findings.append(Finding("settings", "warning", message, f"Did you mean {nearest}?"))
    return findings or [Finding("settings", "ok", "Every TRACEJUDGE_ variable is understood.")]


def check_server() -> Finding:
    try:
        client = Client()
        version = client.call("GET", "/api/v1/info").get("tracejudge_version")
    except NoService as error:
        return Finding("server", "warning", "Client commands would fail.", str(error))
    return Finding("server", "ok", f"tracejudge {version} at {client.url} accepts the key.")
