"""The hook that `install` saves in a project. Naming this module also makes GX import us."""

from __future__ import annotations

from collections import deque
from typing import Any

from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.data_context import store

from ge_spatial.core.record import Run
from ge_spatial.plugin.recording import record
from ge_spatial.plugin.results import keep_with_checkpoint, runs


class ValidationResultsStore(store.ValidationResultsStore):
    """Under any other class name, GX would quietly load an in-memory store in its place."""

    def __init__(
        self,
        store_backend: dict[str, Any] | None = None,
        runtime_environment: dict[str, Any] | None = None,
        store_name: str | None = None,
        history: str | None = None,  # read from the project's configuration by `open_store`
    ) -> None:
        super().__init__(store_backend, runtime_environment, store_name)
        self.read_only_runs: deque[Run] = deque(maxlen=20)
        """No metric store has these, and yet they get a page."""

    def store_validation_results(  # type: ignore[override]
        self,
        suite_validation_result: ExpectationSuiteValidationResult,
        suite_validation_result_identifier: Any,
        **others: Any,
    ) -> Any:
        """GX calls this for each validation of a checkpoint, before any action."""
        keep_with_checkpoint(suite_validation_result)
        record(suite_validation_result, suite_validation_result_identifier.to_tuple())
        self.read_only_runs.extend(run for run in runs(suite_validation_result) if not run.run)
        return super().store_validation_results(
            suite_validation_result, suite_validation_result_identifier, **others
        )
