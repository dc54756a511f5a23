"""What all commands share in how they end and what they print."""

import json
from enum import IntEnum
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a program to read.")]


class Status(IntEnum):
    """Exit codes. 2 is a mistake on the command line, and 130 is Ctrl-C."""

    REJECTED = 1
    DIFFERENT = 3
    SOME_ROWS_LEFT_OUT = 3
    NO_SERVICE = 4


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def inert(text: str) -> str:
    """A name in a message must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
