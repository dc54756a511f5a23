"""`tracejudge judge`: answers for a file of rows, with no server."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracejudge.cli.output import Status

if TYPE_CHECKING:
    from rich.progress import Progress

    from tracejudge.domain.judges import JudgeSpec
    from tracejudge.scripting import Batch

_ENDPOINT = "Your own endpoint"
_LABELS = "Labels"


def judge(
    rows: Annotated[
        Path, typer.Argument(help="JSON Lines or CSV with `id` and `state`; - is standard input.")
    ],
    questions: Annotated[
        Path, typer.Option(help="JSON: a System One `questions` object, or one bare question.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            help="local (the default), semif, jev-latest, semif-qwen3.5-4b, gpt-6-luna, or an "
            "endpoint's own model."
        ),
    ] = None,
    learn_from: Annotated[
        Path | None,
        typer.Option(
            help="Labelled rows to fit a correction to. It is used if it beats the plain judge.",
            rich_help_panel=_LABELS,
        ),
    ] = None,
    min_agreement: Annotated[
        float | None,
        typer.Option(
            help="Exit with 1 if a question agrees with less than this share of its labels.",
            min=0,
            max=1,
            rich_help_panel=_LABELS,
        ),
    ] = None,
    precision: Annotated[
        float,
        typer.Option(
            help="The precision that the report card finds a threshold for.",
            min=0.01,
            max=1,
            rich_help_panel=_LABELS,
        ),
    ] = 0.95,
    preset: Annotated[
        str | None,
        typer.Option(help="Such as openrouter, ollama or vllm-semif.", rich_help_panel=_ENDPOINT),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="Where it listens.", rich_help_panel=_ENDPOINT)
    ] = None,
    provider: Annotated[
        str | None,
        typer.Option(
            help="Its wire format, if not System One: openai_logprobs, openai_decisions or "
            "azure_openai_decisions.",
            rich_help_panel=_ENDPOINT,
        ),
    ] = None,
    secret_name: Annotated[
        str | None,
        typer.Option(
            help="The variable that holds its key. Tie it to the host in TRACEJUDGE_SECRET_HOSTS.",
            rich_help_panel=_ENDPOINT,
        ),
    ] = None,
) -> None:
    """Ask questions about each row of a file, and print one line of JSON for each, in order.

    If rows have a `label`, a report card follows on standard error.
    """
    from tracejudge.cli import report_cards
    from tracejudge.domain import jsontext
    from tracejudge.domain.errors import Invalid
    from tracejudge.ingest.rows import rows_in
    from tracejudge.judges.remote.presets import spec_from
    from tracejudge.learning.grades import Grades

    given = {"model": model, "base_url": base_url, "provider": provider, "secret_name": secret_name}
    spec = spec_from(preset, **{name: value for name, value in given.items() if value})
    if str(rows) == str(learn_from) == "-":
        raise Invalid("Only one of the rows and --learn-from can be standard input.")
    batch = _batch(rows, questions, spec, learn_from)
    grades = Grades(batch.questions, batch.learned)
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)  # type: ignore[union-attr]
    answered = partly = failed = 0
    with _progress_bar() as bar:
        task = bar.add_task("Judging", total=None)
        if not bar.disable and rows.is_file():
            bar.update(task, total=sum(1 for _ in rows_in(rows)))
        for result in batch.lines(grades):
            print(jsontext.dumps(result))
            answered += "answers" in result
            partly += "failures" in result
            failed += "error" in result
            bar.advance(task)
    cards = grades.cards(precision)
    report_cards.show(grades, cards)
    in_part = f" ({partly:,} only in part)" if partly else ""
    typer.echo(f"Rows answered: {answered:,}{in_part}. Rows failed: {failed:,}.", err=True)
    shortfalls = [] if min_agreement is None else grades.shortfalls(cards, min_agreement)
    for shortfall in shortfalls:
        typer.echo(f"Failed: {shortfall}", err=True)
    if shortfalls or (failed and not answered):
        raise typer.Exit(Status.REJECTED)


def _batch(rows: Path, questions: Path, spec: "JudgeSpec", learn_from: Path | None) -> "Batch":
    from tracejudge.scripting import Batch

    bar = _progress_bar()
    task = bar.add_task("Judging the labelled rows")

    def on_learning(done: int, total: int) -> None:
        if not bar.disable:
            bar.start()  # not before, or it would fight with a model's download for the line
        bar.update(task, completed=done, total=total)
        if done == total:
            bar.update(task, description="Fitting")

    try:
        batch = Batch(rows, questions, spec, learn_from, on_learning)
    finally:
        if bar.live.is_started:
            bar.stop()
    for name, fit in batch.learned.fits.items() if batch.learned else ():
        if fit.offered:  # one that is not has been warned of
            typer.echo(f"{name}: using a correction ({fit.kind}). {fit.reason}", err=True)
    return batch


def _progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    return Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True, soft_wrap=True),
        disable=not sys.stderr.isatty(),
        # On one terminal the answers scroll above the bar; piped, they must stay on stdout.
        redirect_stdout=sys.stdout.isatty(),
    )
