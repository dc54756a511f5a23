"""What `tracejudge doctor` looks at. Nothing here changes anything, or downloads anything."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

from pydantic import SecretStr

from tracejudge.cli.checkup import environment, judges, storage
from tracejudge.cli.checkup.findings import Finding
from tracejudge.judges.registry import Judges
from tracejudge.rules.workspace import Workspace
from tracejudge.settings import Settings


async def examine(
    options: Mapping[str, Any], *, may_call: bool, announce: Callable[[str], None]
) -> AsyncIterator[Finding]:
    """Findings as they are made. `announce` is told before each call that may be charged for."""
    for finding in (about_settings := environment.check_settings(options)):
        yield finding
    if any(finding.level == "problem" for finding in about_settings):
        return
    settings = Settings(**options)
    async with AsyncExitStack() as stack:
        opened = await storage.open_database(settings)
        yield opened.finding
        yield storage.check_disk(settings)
        if opened.database:
            stack.callback(opened.database.close)
        key, about_key = await storage.check_encryption(settings, opened.database)
        if opened.finding.level != "problem":  # or it would call secrets fine that it has not seen
            yield about_key
        if "url" in settings.model_fields_set:
            yield environment.check_server()
        workspace = None
        if opened.database and opened.is_current:
            with_key = settings.model_copy(update={"encryption_key": SecretStr(key or "none")})
            workspace = Workspace(with_key, opened.database)
        registry = workspace.judges if workspace else Judges()
        stack.push_async_callback(registry.close)
        async for finding in judges.check(registry, workspace, may_call, announce):
            yield finding
