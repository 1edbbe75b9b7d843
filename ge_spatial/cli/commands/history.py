import json
from typing import Annotated

import typer

from ge_spatial.cli import options as o

Name = Annotated[
    str | None, typer.Argument(metavar="NAME", help="The layer. Leave it out to list them all.")
]
Last = Annotated[
    int | None, typer.Option(min=1, help="How many runs to show. Default: 50, or all as JSON.")
]


def command(
    name: Name = None,
    last: Last = None,
    project: o.Project = None,
    store: o.Store = None,
    format: o.OutputFormat = None,
) -> None:
    """Show a layer's runs, acceptances and threshold changes."""
    from ge_spatial.core.audit import ThresholdChange
    from ge_spatial.report.history import audit_lines, history_table
    from ge_spatial.workflows.history import history_row
    from ge_spatial.workflows.projects import find_store

    opened = find_store(project, store)
    if name is None:
        ledgers, last = {layer: opened.ledger(layer) for layer in opened.layers()}, 1
    else:
        opened.require(name)
        ledgers = {name: opened.ledger(name)}
    most = last or (0 if format == o.Format.json else 50)
    rows = [
        {"name": layer, **history_row(entry, ledger)}
        for layer, ledger in ledgers.items()
        for entry in ledger.entries[-most:]
    ]
    if format == o.Format.json:
        for row in rows:
            typer.echo(json.dumps(row, default=lambda time: time.isoformat()))
        return
    typer.echo("\n".join(history_table(rows, with_names=name is None)) or "The store is empty.")
    if name is not None:
        for line in audit_lines(ledgers[name].acceptances, opened.events(name, ThresholdChange)):
            typer.echo(line)
