"""Writing our pages into a site's folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ge_spatial.core.record import Run
from ge_spatial.report import paths
from ge_spatial.report.templates import Templates
from ge_spatial.store import Store


class Site:
    def __init__(self, site: Path, store: Store, templates: Templates) -> None:
        self._folder, self._store, self._templates = site / paths.FOLDER, store, templates

    def update(self, runs: Sequence[Run] = (), everything: bool = False) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
