"""The `tracejudge` command. Each subcommand imports what it needs when it runs."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tracejudge.cli.attach import attach
from tracejudge.cli.backups import backup, move, replace_key, restore
from tracejudge.cli.demo import demo
from tracejudge.cli.doctor import doctor
from tracejudge.cli.importing import import_files
from tracejudge.cli.judge import judge
from tracejudge.cli.manifests import apply, export, schema, templates
from tracejudge.cli.output import Status, print_json
from tracejudge.cli.serve import serve
from tracejudge.cli.worker import worker
from tracejudge.domain.errors import UserError

app = typer.Typer(
    help="Online evaluation of LLM applications with decision models.",
    epilog="Exit codes: 0 done, 1 failed or refused, 2 a mistake on the command line, "
    "3 `apply --check` found a difference or `import` left rows out, 4 no server accepts the key.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run the server": (serve, worker, demo, doctor),
    "Look after its data": (backup, restore, move, replace_key),
    "With a running server": (import_files, attach, apply, export),
    "With no server": (judge, templates, schema),
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command("import" if command is import_files else None, rich_help_panel=panel)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"tracejudge {version('tracejudge')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(50_000)  # imports and runs make many objects, and hardly any cycles
    try:
        app()
    except Exception as error:
        if (message := _as_users_mistake(error)) is None:
            raise
        from tracejudge.cli.client import NoService

        if "--json" in sys.argv:
            print_json({"error": message})
        else:
            typer.echo(f"tracejudge: {message}", err=True)
        sys.exit(Status.NO_SERVICE if isinstance(error, NoService) else Status.REJECTED)


def _as_users_mistake(error: Exception) -> str | None:
    from pydantic import ValidationError

    from tracejudge.domain.validation import describe

    match error:
        case ExceptionGroup(exceptions=[only]):
            return _as_users_mistake(only)
        case ValidationError() if error.title.endswith("Settings"):
            return f"A setting is wrong. {describe(error.errors())} See `tracejudge doctor`."
        case ValidationError():
            return describe(error.errors())
        case FileExistsError(filename=str() as name):
            return f"{name} is a file, where a folder is needed."
        case OSError(filename=str() as name, strerror=str() as reason):
            return f"{name}: {reason}."
        case UserError() | OSError():
            return str(error)
    return None
