from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Argument, Option

from ge_spatial.cli.commands import check
from ge_spatial.cli.options import given

Checkpoint = Annotated[
    str, Argument(help="A checkpoint file, or the name of a checkpoint in the GX project.")
]
Source = Annotated[
    list[str] | None, Option(metavar="SOURCE", help="The delivery, in place of the file's.")
]


def command(checkpoint: Checkpoint, source: Source = None, **others: Any) -> None:
    """Run a checkpoint. Options given here win over the file's."""
    from ge_spatial.cli.output import show
    from ge_spatial.workflows.run import options_for, run_with

    options = options_for(checkpoint, given({"source": source, **others}))
    show(options, lambda each: run_with(checkpoint, options, each))


# It takes every option of `check`.
_own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
_, *_shared = signature(check.command).parameters.values()
command.__signature__ = signature(command).replace(parameters=[*_own, *_shared])  # type: ignore[attr-defined]
command.__annotations__ = check.command.__annotations__ | command.__annotations__
