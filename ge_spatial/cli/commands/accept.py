from typing import Annotated

import typer

from ge_spatial.cli import options as o


def command(
    name: o.LayerName,
    by: Annotated[str, typer.Option(metavar="WHO", help="Who accepts it.")],
    reason: Annotated[str, typer.Option(metavar="WHY", help="Why it is as it should be.")],
    run: Annotated[int | None, typer.Option(help="Default: the latest failed run.")] = None,
    project: o.Project = None,
    store: o.Store = None,
) -> None:
    """Record that a failed run is as it should be.

    A refused run becomes the reference, and the baselines restart from it. Its invalid shapes and
    repeated ids become known faults, which no longer fail.
    """
    from ge_spatial.workflows.history import accept, evidence

    acceptance = accept(project, name, by=by, reason=reason, run=run, store=store)
    accepted = evidence(project, name, acceptance.run, store=store)
    effect = "Its faults are now known faults, and no longer fail."
    if accepted.outcome == "refused":
        effect = "It is now the reference, and the baselines restart from it."
    typer.echo(f"Run {acceptance.run} of {name} is accepted by {acceptance.by}. {effect}")
