import typer

from ge_spatial.cli import options as o


def command(project: o.Project = None, store: o.Store = None) -> None:
    """Rebuild Data Docs from the store, and print the path of the page that lists all layers."""
    from ge_spatial.core.errors import CheckError
    from ge_spatial.plugin.site import rebuild_site
    from ge_spatial.workflows.projects import find_store, open_project

    opened = find_store(project, store)
    if not opened.layers():
        raise CheckError(
            f"The store {opened.database.shown} has no runs to show. Check a delivery first, or "
            "give another --project or --store."
        )
    typer.echo(rebuild_site(open_project(project), opened))
