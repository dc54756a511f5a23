"""`tracejudge apply`, `export`, `schema` and `templates`."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from tracejudge.cli.output import AsJson, Status, inert, print_json

_ROUTE = "/api/v1/manifest"
_COLOURS = {"+": "green", "-": "red"}


def apply(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A manifest in YAML; - is stdin.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="A dry run that exits with 3 if there is a difference.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what its sections leave out.")
    ] = False,
    env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Send this environment variable, for ${NAME} in secrets."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make the server's evaluators, rules, alerts and so on match a file: all of it, or none."""
    from tracejudge.cli.client import Client

    if unset := [name for name in env or () if not os.environ.get(name)]:
        raise typer.BadParameter(f"{unset[0].partition('=')[0]} is not set.", param_hint="--env")
    variables = urlencode({name: os.environ[name] for name in env or ()})
    headers = {"Content-Type": "application/yaml", "X-Variables": variables}
    with _failing_clearly(as_json, getattr(file, "name", "<stdin>")):
        options = {"dry_run": dry_run or check, "prune": prune}
        report = json.loads(Client().send("POST", _ROUTE, file.read(), headers, **options))
    if as_json:
        print_json(report)
    else:
        for change in report["changes"]:
            _print_change(change)
        typer.echo(_summary(report))
    if check and report["changes"]:
        raise typer.Exit(Status.DIFFERENT)


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the server's evaluators, rules, alerts and so on as a file for `apply`."""
    from tracejudge.cli.client import Client

    with _failing_clearly(as_json=False):
        content = Client().send("GET", _ROUTE, format="json" if as_json else "yaml")
    if output:
        output.write_bytes(content)
    else:
        typer.echo(content, nl=as_json)


def schema() -> None:
    """Print the JSON Schema of the file that `apply` takes, for an editor."""
    from tracejudge.manifests.loading import json_schema

    print_json(json_schema())


def templates(
    name: Annotated[str | None, typer.Argument(help="Print this one as a file to edit.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the bundled evaluators, with their accuracy on the `local` judge."""
    from tracejudge.manifests import templates as bundled
    from tracejudge.manifests.writing import evaluator_fields, to_file

    chosen = [bundled.get(name)] if name else bundled.catalogue()
    if as_json:
        print_json([template.to_json() for template in chosen])
    elif name:
        typer.echo(f"# {chosen[0].summary}\n# Accuracy: {chosen[0].accuracy}")
        fields = evaluator_fields(chosen[0].definition, {})
        typer.echo(to_file({"evaluators": {name: fields}}), nl=False)
    else:
        for template in chosen:
            unit = "threads" if template.threads else "runs"
            typer.echo(f"{typer.style(template.name, bold=True)} (for {unit})")
            typer.echo(f"  {template.summary}\n  Accuracy: {template.accuracy}")


@contextmanager
def _failing_clearly(as_json: bool, file_name: str = "") -> Iterator[None]:
    from tracejudge.cli.client import NoService, Rejected

    try:
        yield
    except (NoService, Rejected) as error:
        problems = error.reply.get("problems", []) if isinstance(error, Rejected) else []
        if as_json:
            print_json({"error": str(error), "problems": problems})
        elif problems:
            for each in problems:
                place = f"{file_name}:{each['line']}:{each['column']}"
                typer.echo(f"{place}: {inert(each['message'])}", err=True)
            typer.echo("Nothing was changed.", err=True)
        else:
            typer.echo(f"tracejudge: {error}", err=True)
        is_rejected = isinstance(error, Rejected)
        raise typer.Exit(Status.REJECTED if is_rejected else Status.NO_SERVICE) from None


def _print_change(change: dict[str, Any]) -> None:
    where = "".join(f" in the {kind} {name!r}" for kind, name in (change["place"] or {}).items())
    typer.secho(f"{change['action']} {change['kind']} {change['name']!r}{where}", bold=True)
    for line in change["diff"]:
        typer.secho(f"  {line}", fg=_COLOURS.get(line[0]))
    for note in change["notes"]:
        typer.secho(f"  Note: {inert(note)}", fg="yellow")
    typer.echo()


def _summary(report: dict[str, Any]) -> str:
    actions = Counter(change["action"] for change in report["changes"])
    if not actions:
        summary = "Nothing to change."
    elif report["dry_run"]:
        counts = ", ".join(f"{count} to {action}" for action, count in actions.items())
        summary = f"{counts}. This was a dry run: nothing was changed."
    else:
        summary = ", ".join(f"{count} {action}d" for action, count in actions.items()) + "."
    others = [
        f"{count} {kind.removesuffix('s') if count == 1 else kind}"
        for kind, count in report["left_alone"].items()
        if count
    ]
    return summary + (f"\nNot in the file, and left alone: {' and '.join(others)}." * bool(others))
