"""The site builder that `install` names in a project: GX's own, with our pages and their links."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from great_expectations.render.renderer import site_builder

from ge_spatial.core.record import Run
from ge_spatial.plugin.project import open_store
from ge_spatial.plugin.running import current
from ge_spatial.plugin.stock_pages import LinkedIndex, LinkedValidation, RememberedResults
from ge_spatial.report import paths
from ge_spatial.report.site import Site
from ge_spatial.report.templates import Templates
from ge_spatial.store import Store

OVERRIDES = Path("custom_data_docs", "ge_spatial")
"""Where a user's templates go, in the project's plugins folder."""


class SiteBuilder(site_builder.SiteBuilder):
    """GX makes a new one for each build."""

    @property
    def folder(self) -> Path:
        return Path(self.target_store.store_backends["static_assets"].full_base_directory)

    def build(self, resource_identifiers: Any = None, build_index: bool = True) -> Any:
        context = self.data_context
        store = open_store(context, current().options.store)
        unstored = getattr(context.validation_results_store, "read_only_runs", ())
        return self.publish(store, list(unstored), resource_identifiers or None, build_index)

    def publish(
        self, store: Store, runs: Sequence[Run], resources: list[Any] | None, index: bool = True
    ) -> Any:
        """Build GX's pages for those resources, or with None for all of them, and then ours."""
        plugins = self.data_context.plugins_directory
        templates = Templates(Path(plugins, OVERRIDES) if plugins else None)
        built = self._stock_pages(templates, resources, index)
        Site(self.folder, store, templates).update(runs, everything=resources is None)
        return built

    def _stock_pages(self, templates: Templates, resources: list[Any] | None, index: bool) -> Any:
        if section := self.site_section_builders.get("validations"):
            stock = section.renderer_class
            section.renderer_class = LinkedValidation(stock, templates, self.data_context)
        remembered = self.folder / paths.FOLDER / "gx-results.json"
        lister = self.site_index_builder
        lister.renderer_class = LinkedIndex(lister.renderer_class, templates)
        lister.data_context = RememberedResults(self.data_context, remembered, resources)
        if resources == []:  # which GX would take to mean everything
            self.site_section_builders.clear()
        built = super().build(resources, index)
        lister.data_context.save()
        return built
