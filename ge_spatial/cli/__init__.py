"""The `ge-spatial` command. Each module in `commands` is one of its subcommands."""

from __future__ import annotations

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any

import typer

from ge_spatial.cli import commands
from ge_spatial.core.errors import explained

COULD_NOT_RUN = 2
INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"ge-spatial {version('ge-spatial')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Check each delivery of a vector layer against the layer's history.

    Exit status: 0 passed or only warned; 1 the data failed; 2 the check could not run; 3 the run
    was recorded, but an action failed.
    """


def _without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
        except (typer.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("GE_SPATIAL_DEBUG"):
                logging.getLogger().exception("Where it arose:")
            typer.echo(f"Error: {explained(error)}", err=True)
            raise typer.Exit(COULD_NOT_RUN) from None

    return guarded


for _module in iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    app.command(_module.name)(_without_traceback(_command))


def _interrupted(*_: object) -> None:
    """Leaves at once, which the store survives. Libraries' destructors can swallow an exception."""
    cursor = b"\x1b[?25h\n" if os.isatty(2) else b""  # the progress bar hides it
    os.write(2, cursor + b"Interrupted. The history holds only whole runs; run again.\n")
    atexit._run_exitfuncs()  # temporary folders
    os._exit(INTERRUPTED)


def main() -> None:
    signal.signal(signal.SIGINT, _interrupted)
    gc.set_threshold(100_000)  # importing GX makes a great many objects, and no garbage
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if not os.environ.get("GE_SPATIAL_DEBUG"):
        logging.getLogger().addHandler(logging.NullHandler())  # each problem is told once, by us
    try:
        app(prog_name="ge-spatial")
    finally:
        gc.freeze()  # nor need they be searched on the way out
