"""The `tracejudge` command. Each subcommand imports what it needs when it runs."""

import sys

import typer

from tracejudge.cli.attach import attach
from tracejudge.cli.demo import demo
from tracejudge.cli.importing import import_files
from tracejudge.cli.judge import judge
from tracejudge.cli.manifests import apply, export, schema, templates
from tracejudge.cli.serve import serve
from tracejudge.domain.errors import UserError

app = typer.Typer(
    help="Online evaluation of LLM applications with decision models.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    serve,
    demo,
    judge,
    attach,
    apply,
    export,
    schema,
    templates,
):
    app.command()(command)
app.command("import")(import_files)


def main() -> None:
    try:
        app()
    except Exception as error:
        if (message := _as_users_mistake(error)) is None:
            raise
        sys.exit(f"tracejudge: {message}")


def _as_users_mistake(error: Exception) -> str | None:
    from pydantic import ValidationError

    from tracejudge.domain.validation import describe

    match error:
        case ExceptionGroup(exceptions=[only]):
            return _as_users_mistake(only)
        case ValidationError():
            return describe(error.errors())
        case UserError() | OSError():
            return str(error)
    return None
