"""`tracejudge attach`."""

import os
import re
import sys
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracejudge.cli.output import AsJson, inert, print_json
from tracejudge.domain.errors import Invalid

if TYPE_CHECKING:
    from tracejudge.cli.client import Client

_ROUTE = "/api/v1/connections"
_AGO = re.compile(r"(\d{1,6}) ?([mhd])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_OUTCOMES = {
    "copyable": "can be copied",
    "copied": "copied, and paused",
    "exists": "here already",
    "not_copied": "cannot be copied",
}


def _option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def attach(
    far_project: Annotated[
        str | None,
        typer.Argument(
            metavar="[PROJECT]", help="Its name or id on LangSmith. With none, show the status."
        ),
    ] = None,
    url: Annotated[
        str | None, _option("LangSmith's address, if not https://api.smith.langchain.com.")
    ] = None,
    key_env: Annotated[
        str | None,
        _option("The variable that holds its key. Otherwise it is asked for.", metavar="NAME"),
    ] = None,
    workspace: Annotated[
        str | None, _option("For a key that covers several workspaces.", metavar="ID")
    ] = None,
    project: Annotated[
        str | None, _option("The project here. By default, the same name.", metavar="NAME")
    ] = None,
    since: Annotated[
        str | None, _option("Also take earlier traces: 12h, 7d, or a date.", metavar="WHEN")
    ] = None,
    write_back: Annotated[
        bool | None, _option("Write answers to LangSmith as feedback. Off at first.")
    ] = None,
    prefix: Annotated[str | None, _option("Goes before each key that is written.")] = None,
    extend_retention: Annotated[
        bool | None, _option("Let that feedback extend a trace's retention, which costs more.")
    ] = None,
    paused: Annotated[bool | None, _option("Stop, or carry on.", "--pause/--resume")] = None,
    copy_rules: Annotated[
        bool | None, _option("Copy its decision-model rules, paused. Otherwise it is offered.")
    ] = None,
    model: Annotated[str | None, _option("A judge for the copies, such as local.")] = None,
    detach: Annotated[bool, _option("Stop following. The traces stay.", "--detach")] = False,
    as_json: AsJson = False,
) -> None:
    """Follow a project on LangSmith and judge it here. Run it again to change the settings."""
    from tracejudge.cli.client import Client

    moment = since and _moment(since)
    given = {
        "url": url,
        "workspace_id": workspace,
        "since": moment,
        "write_back": write_back,
        "prefix": prefix,
        "extend_retention": extend_retention,
        "paused": paused,
    }
    body = {name: value for name, value in given.items() if value is not None}
    if not far_project and (body or key_env or project or copy_rules or model or detach):
        raise typer.BadParameter("Name the project on LangSmith.", param_hint="PROJECT")
    client = Client()
    links = client.call("GET", _ROUTE)
    if not far_project:
        return print_json(links) if as_json else _print_all(links)

    link = _among(links, far_project, project)
    if detach:
        if not link:
            raise Invalid(f"{far_project!r} is not attached.")
        client.call("DELETE", f"{_ROUTE}/{link['id']}")
        return print_json({"detached": link["id"]}) if as_json else typer.echo("Detached.")
    if key_env or not link or url not in (None, link["url"]):
        body["api_key"] = _key(key_env)
    is_new = not link
    if link:
        if moment and datetime.fromisoformat(moment) > datetime.fromisoformat(link["since"]):
            del body["since"]  # as when a command with `--since 7d` is run again
        link = client.call("PATCH", f"{_ROUTE}/{link['id']}", body)
    else:
        link = client.call("POST", _ROUTE, body | {"far_project": far_project, "project": project})
    if not as_json:
        _print_status(link)
    if copy_rules or (is_new and copy_rules is None):
        link["rules"] = _copy(client, link, model, is_wanted=bool(copy_rules), as_json=as_json)
    return print_json(link) if as_json else None


def _among(links: list[dict[str, Any]], far_project: str, project: str | None) -> Any:
    found = [
        link
        for link in links
        if far_project in (link["far_project_name"], link["far_project_id"])
        and project in (None, link["project_name"])
    ]
    if len(found) > 1:
        raise Invalid(f"Several projects named {far_project!r} are attached. Add --project.")
    return found[0] if found else None


def _key(variable: str | None) -> str:
    """LANGSMITH_API_KEY is not taken unasked: beside tracejudge it often holds tracejudge's key."""
    if variable:
        key = os.environ.get(variable, "")
    elif sys.stdin.isatty():
        key = typer.prompt("LangSmith API key", hide_input=True, err=True)
    else:
        key = sys.stdin.readline()
    if not key.strip():
        # What was given is not quoted: it may be the key itself.
        message = "Name a variable that holds the key, or send the key on standard input."
        raise typer.BadParameter(message, param_hint="--key-env")
    return key.strip()


def _moment(text: str) -> str:
    try:
        if ago := _AGO.fullmatch(text.strip().lower()):
            return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
        return datetime.fromisoformat(text.strip()).astimezone().isoformat()
    except (ValueError, OverflowError):
        message = "Give a length of time, such as 30m, 12h or 7d, or a date such as 2027-01-31."
        raise typer.BadParameter(message, param_hint="--since") from None


def _copy(
    client: "Client", link: dict[str, Any], model: str | None, *, is_wanted: bool, as_json: bool
) -> Any:
    from tracejudge.cli.client import Rejected

    def copy(dry_run: bool) -> Any:
        body = {"model": model, "dry_run": dry_run}
        copies = client.call("POST", f"{_ROUTE}/{link['id']}/copy-rules", body)
        for each in () if as_json else copies:
            said = " ".join([f"{_OUTCOMES[each['outcome']]}.", *each["notes"]])
            typer.echo(inert(f"  Rule {each['name']!r}: {said}"))
        return copies

    try:
        copies = copy(dry_run=not is_wanted)
    except Rejected as error:
        if is_wanted:
            raise
        typer.echo(inert(f"Its rules could not be read. {error}"), err=True)
        return None
    if as_json or not any(each["outcome"] == "copyable" for each in copies):
        return copies
    if sys.stdin.isatty() and typer.confirm("Copy these rules here, paused?"):
        return copy(dry_run=False)
    typer.echo("To copy them, run this again with --copy-rules.")
    return copies


def _print_all(links: list[dict[str, Any]]) -> None:
    for link in links:
        _print_status(link)
    if not links:
        typer.echo("No project is attached. Try: tracejudge attach PROJECT")


def _print_status(link: dict[str, Any]) -> None:
    title = f"{link['project_name']} follows {link['far_project_name']} on {link['url']}"
    typer.secho(inert(title) + " (paused)" * link["paused"], bold=True)
    lag = timedelta(seconds=round(link["lag_seconds"]))
    typer.echo(f"  Runs: {link['runs_read']:,} read, {lag} behind")
    counts = ", ".join(
        f"{count:,} {name}"
        for name in ("written", "waiting", "refused", "failed")
        if (count := link[f"answers_{name}"]) or name == "written"
    )
    prefix = f" under {link['prefix']!r}" if link["prefix"] else ""
    typer.echo(f"  Write-back is {'on' + prefix if link['write_back'] else 'off'}: {counts}")
    problems = map(link.get, ("read_error", "feedback_error", "write_error", "last_failure"))
    for problem in filter(None, (*problems, *link["refused_keys"].values())):
        typer.secho(f"  {inert(problem)}", fg="yellow")
