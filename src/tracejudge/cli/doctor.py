"""`tracejudge doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tracejudge.cli.output import AsJson, Status, inert, print_json
from tracejudge.cli.serve import DatabaseUrl, DataDir

if TYPE_CHECKING:
    from tracejudge.cli.checkup.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def doctor(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Call no judge but the one on this machine.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, database, disk, secrets, models and judges, and say what to fix.

    It changes nothing, and the server may be running. Each judge that is set up is asked one
    short question, which a paid one charges for. The exit code is 1 if there is a problem.
    """
    import asyncio

    from tracejudge.cli.checkup import examine

    given = {"data_dir": data_dir, "database_url": database_url}
    options = {name: value for name, value in given.items() if value is not None}

    async def gather() -> list["Finding"]:
        findings = []
        async for finding in examine(options, may_call=not offline, announce=_announce):
            findings.append(finding)
            if not as_json:
                _show(finding)
        return findings

    findings = asyncio.run(gather())
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        print_json({"ok": not problems, "checks": [finding._asdict() for finding in findings]})
    else:
        typer.echo(f"\n{problems or 'No'} problem{'s' * (problems != 1)}.")
    if problems:
        raise typer.Exit(Status.REJECTED)


def _announce(text: str) -> None:
    typer.secho(f"{'':9}{inert(text)}", dim=True, err=True)


def _show(finding: "Finding") -> None:
    level = typer.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
    subject = typer.style(inert(finding.subject), bold=True)
    typer.echo(f"{level} {subject}: {inert(finding.message)}")
    if finding.fix:
        typer.echo(f"{'':9}{inert(finding.fix)}")
