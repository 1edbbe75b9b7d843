"""Our pages in a project's Data Docs sites."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from great_expectations.data_context import AbstractDataContext
from great_expectations.data_context.types.resource_identifiers import (
    ExpectationSuiteIdentifier,
    ValidationResultIdentifier,
)

from ge_spatial.core.errors import CheckError
from ge_spatial.core.record import Run
from ge_spatial.report import paths
from ge_spatial.store import Store

BUILDER = {"module_name": "ge_spatial.plugin.site_builder", "class_name": "SiteBuilder"}
_STOCK = "great_expectations."


def add_pages(context: AbstractDataContext) -> None:
    """Have the project's sites build our pages too. One with a builder of its own is left alone."""
    for name, site in dict(context.config.data_docs_sites or {}).items():
        if site.get("module_name", _STOCK).startswith(_STOCK):
            context.update_data_docs_site(name, cast(Any, {**site, **BUILDER}))


def update_site(project: AbstractDataContext, store: Store, runs: Sequence[Run] = ()) -> None:
    """Add those runs' pages and whatever else the store has gained. Saves no configuration."""
    results = [ValidationResultIdentifier.from_tuple(run.provenance.validation) for run in runs]
    suites = [ExpectationSuiteIdentifier(run.provenance.suite) for run in runs]
    for builder in _builders(project):
        builder.publish(store, runs, [*results, *suites])


def rebuild_site(project: AbstractDataContext, store: Store) -> Path:
    """Write every page anew, and give the path of the one that lists all layers."""
    builders = _builders(project)
    if not builders:
        raise CheckError(
            "This project has no Data Docs site. Add one under data_docs_sites in "
            "great_expectations.yml."
        )
    for builder in builders:
        builder.publish(store, [], None)
    return Path(builders[0].folder, paths.FOLDER, paths.INDEX)


def run_page(project: AbstractDataContext, run: Run) -> Path | None:
    """The run's page in the project's first site, whether or not it is written yet."""
    page = paths.run_path(run.name, run.run, run.provenance.validation)
    return next((Path(each.folder, paths.FOLDER, page) for each in _builders(project)), None)


def _builders(project: AbstractDataContext) -> list[Any]:
    return [
        project._init_site_builder_for_data_docs_site_creation(name, {**site, **BUILDER})
        for name, site in (project.variables.data_docs_sites or {}).items()
    ]
