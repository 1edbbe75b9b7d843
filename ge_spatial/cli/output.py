"""Results on standard output, and progress on standard error."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import typer

from ge_spatial.report.text import lines, visible

if TYPE_CHECKING:
    from ge_spatial.core.source import Source
    from ge_spatial.report.checked import Checked
    from ge_spatial.workflows.options import CheckOptions
    from ge_spatial.workflows.reporting import Report

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red"}
_INDENTS = {"": "  ", "finding": "  ", "detail": "    "}


def show(options: CheckOptions, work: Callable[[Callable[[Checked], None]], Report]) -> None:
    """Do the work, print each delivery as it is checked, and exit with the status."""
    from ge_spatial.plugin.running import running

    remaining = len(options.source)

    def each(checked: Checked) -> None:
        nonlocal remaining
        remaining -= 1
        _announce_history(checked)
        if options.format == "json":
            typer.echo(json.dumps(checked.summary()))
        else:
            print_run(checked, brief=remaining > 0)

    with running(progress=progress):
        report = work(each)
    for suite, status in report.other_suites:
        text = f"{labelled(status)}  {visible(suite)}, a suite with no spatial expectation"
        typer.echo(text, err=options.format == "json")
    for problem in report.problems:
        typer.echo(f"Error: {problem}", err=True)
    raise typer.Exit(report.exit_status)


def labelled(status: str) -> str:
    return typer.style(status.upper(), fg=_COLOURS[status], bold=True)


def print_run(checked: Checked, *, brief: bool, most: int | None = None) -> None:
    # A log is searched line by line, so only a terminal's lines are wrapped.
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    for label, text in islice(lines(checked, brief=brief), most):
        if label in _COLOURS:
            typer.echo(f"{labelled(label)}  {visible(text)}")
        elif label == "command":
            typer.echo(f"  {visible(text)}")
        else:
            indents = {"initial_indent": _INDENTS[label], "subsequent_indent": "    "}
            typer.echo(textwrap.fill(visible(text), width, break_on_hyphens=False, **indents))  # type: ignore[arg-type]


@contextmanager
def progress(source: Source) -> Iterator[Callable[[int], None] | None]:
    from ge_spatial.core.compiling import on_compiling

    with on_compiling(_announce_compiling), _bar(source) as advance:
        yield advance


@cache
def _announce_compiling() -> None:
    typer.echo("Compiling the scan for this machine. It takes a few seconds, once.", err=True)


@contextmanager
def _bar(source: Source) -> Iterator[Callable[[int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("Reading {task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f} features"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(visible(source.name), total=source.rows)
        yield lambda done: bar.update(task, completed=done)


def _announce_history(checked: Checked) -> None:
    run = checked.run
    if run.run == 1:
        typer.echo(f"Starting a new history for {run.name!r}.", err=True)
    elif run.run is None and run.reference is None:
        typer.echo(f"{run.name!r} has no history to compare with.", err=True)
