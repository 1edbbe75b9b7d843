from typing import Annotated

import typer

from ge_spatial.cli import options as o

Name = Annotated[str | None, typer.Argument(metavar="NAME", help="Default: every layer.")]
MapsOlderThan = Annotated[
    int | None,
    typer.Option(metavar="DAYS", min=0, max=36_500, help="Also take the map out of older runs."),
]
Quarantine = Annotated[
    str | None, typer.Option(metavar="DEST", help="Clear old rows from this quarantine instead.")
]
OlderThan = Annotated[
    int, typer.Option(metavar="DAYS", min=0, max=36_500, help="When a quarantined row is old.")
]


def command(
    name: Name = None,
    maps_older_than: MapsOlderThan = None,
    quarantine: Quarantine = None,
    older_than: OlderThan = 90,
    project: o.Project = None,
    store: o.Store = None,
) -> None:
    """Delete what no later run needs from the store.

    Verdicts, findings, thresholds, acceptances and the audit always stay.
    """
    from ge_spatial.core.wording import counted
    from ge_spatial.workflows.prune import prune, prune_quarantine

    if quarantine:
        gone = prune_quarantine(quarantine, name, older_than=older_than)
        typer.echo(f"Deleted {counted(gone, 'quarantined row')}.")
        return
    pruned = prune(project, name, maps_older_than=maps_older_than, store=store)
    for each in pruned:
        typer.echo(
            f"{each.name}: deleted {counted(each.snapshots, 'snapshot')}, "
            f"{counted(each.fault_lists, 'working list')} and {counted(each.maps, 'map')}."
        )
    if not pruned:
        typer.echo("The store is empty.")
