from collections.abc import Sequence
from typing import Annotated

import typer

from ge_spatial.cli import options as o

Write = Annotated[
    str | None,
    typer.Option(
        metavar="TARGET",
        help="Write them to a checkpoint file, a suite's JSON file or a suite in the project.",
    ),
]
Only = Annotated[
    list[str] | None, typer.Option(metavar="SETTING", help="Keep to this one, such as max_rate.")
]


def command(
    name: o.LayerName,
    write: Write = None,
    only: Only = None,
    by: o.By = None,
    project: o.Project = None,
    store: o.Store = None,
    format: o.OutputFormat = None,
) -> None:
    """Propose thresholds from a layer's history.

    Each lies beyond the worst clean run, and comes with the past runs that it would have alerted
    on. No threshold lifts a hard floor.
    """
    from ge_spatial.core.wording import listed
    from ge_spatial.report.history import setting
    from ge_spatial.workflows.tune import tune

    def runs(numbers: Sequence[int]) -> str:
        return (
            f"run{'s' * (len(numbers) > 1)} {listed([str(n) for n in numbers], 8)}"
            if numbers
            else "no run"
        )

    proposals = tune(project, name, write=write, only=only or (), by=by, store=store)
    for each in proposals:
        if format == o.Format.json:
            typer.echo(each.model_dump_json())
            continue
        way = "looser" if each.loosens else "tighter"
        change = f"{setting(each.current)} -> {each.proposed:g} ({way})"
        if each.current == each.proposed:
            change = f"stays {each.proposed:g}"
        typer.echo(
            f"{each.expectation}, {each.setting}: {change}\n"
            f"  The worst of {each.clean_runs} clean runs was {each.worst:.3g}. It would have "
            f"alerted on {runs(each.would_alert)}; "
            f"the limits in force did on {runs(each.alerted)}."
        )
    done = (
        f"Written to {write}." if write else "Nothing was written. To do so, add --write FILE.yml."
    )
    typer.echo(done, err=format == o.Format.json)
