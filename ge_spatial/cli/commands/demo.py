from typing import Annotated

import typer

Folder = Annotated[
    str | None, typer.Option(metavar="DIR", help="Where to make it. Default: ./ge-spatial-demo.")
]


def command(project: Folder = None) -> None:
    """Make a small history with a few faults, and check it."""
    from ge_spatial.cli.output import print_run, progress
    from ge_spatial.plugin.running import running
    from ge_spatial.plugin.site import run_page
    from ge_spatial.report.checked import Checked
    from ge_spatial.workflows.demo import demo
    from ge_spatial.workflows.projects import open_project

    def each(checked: Checked) -> None:
        print_run(checked, most=1 if checked.status == "pass" else None, brief=True)

    with running(progress=progress):
        folder, deliveries = demo(project, each)
    page = run_page(open_project(folder), deliveries[-1].run)
    typer.echo(
        f"\nThe deliveries and their history are in {folder}. Open the last run's Data Docs:"
    )
    typer.echo(page)
