"""The site builder that `install` names in a project: GX's own, with our pages and a link."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from great_expectations.render.renderer import site_builder

from ge_spatial.core.record import Run
from ge_spatial.plugin.project import open_store
from ge_spatial.plugin.running import current
from ge_spatial.plugin.site_index import LinkedIndex
from ge_spatial.report.site import Site
from ge_spatial.report.templates import Templates
from ge_spatial.store import Store

OVERRIDES = Path("custom_data_docs", "ge_spatial")
"""Where a user's templates go, in the project's plugins folder."""


class SiteBuilder(site_builder.SiteBuilder):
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
        if not isinstance(self.site_index_builder, LinkedIndex):
            self.site_index_builder = LinkedIndex(self.site_index_builder, templates)
        # To GX an empty list means everything.
        built = super().build([None] if resources == [] else resources, index)
        Site(self.folder, store, templates).update(runs, everything=resources is None)
        return built
