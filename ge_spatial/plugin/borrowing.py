"""Running checkpoints for a project while leaving its configuration as it is.

With our results store or our datasource saved in it, a project would no longer open for a
colleague who lacks the plugin.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import great_expectations as gx
from great_expectations.data_context import AbstractDataContext
from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.data_context.types.base import ProgressBarsConfig

from ge_spatial.plugin.results_store import ValidationResultsStore


@contextmanager
def keeping_current_project() -> Iterator[None]:
    """GX has one current project, and opening another takes its place."""
    before = project_manager._ProjectManager__project  # type: ignore[attr-defined]
    try:
        yield
    finally:
        project_manager.set_project(before)


@contextmanager
def recording_in(project: AbstractDataContext, *, scratch: bool) -> Iterator[AbstractDataContext]:
    """A current context that records history, and puts its results among the project's.

    A `scratch` one is empty and lives in memory. Otherwise it is the project itself.
    """
    with keeping_current_project():
        context = gx.get_context(mode="ephemeral") if scratch else project
        project_manager.set_project(context)
        name = context.validation_results_store_name or ""
        ours, theirs = ValidationResultsStore(store_name=name), context.stores[name]
        ours._store_backend = project.validation_results_store.store_backend
        bars: Any = context.variables.progress_bars
        context._stores[name] = ours
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        try:
            yield context
        finally:
            context._stores[name], context.variables.progress_bars = theirs, bars
