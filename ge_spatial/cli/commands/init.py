import shlex
from typing import Annotated

import typer

from ge_spatial.cli import options as o


def command(
    source: Annotated[str, typer.Argument(help="A file, a folder or a database URL.")],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Default: NAME.yml.")
    ] = None,
    layer: o.Layer = None,
    column: o.Column = None,
    name: o.Name = None,
    id: o.Id = None,
    suite: o.Suite = None,
) -> None:
    """Write a checkpoint file for a layer, to edit."""
    from ge_spatial.workflows.init import init

    path = init(source, output, layer=layer, column=column, name=name, id=id or (), suite=suite)
    typer.echo(f"Wrote {path}. Look it over, then run: ge-spatial run {shlex.quote(str(path))}")
