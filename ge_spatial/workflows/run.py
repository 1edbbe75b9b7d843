"""Running a checkpoint file, or a checkpoint that is saved in the GX project."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from great_expectations.exceptions import GreatExpectationsError

from ge_spatial.core.errors import CheckError, suggestion, validated
from ge_spatial.core.options import RunOptions
from ge_spatial.core.urls import without_password
from ge_spatial.plugin.borrowing import recording_in
from ge_spatial.plugin.project import open_store
from ge_spatial.plugin.running import running
from ge_spatial.report.checked import Checked
from ge_spatial.workflows.check import check_with
from ge_spatial.workflows.checkpoint_file import read_checkpoint
from ge_spatial.workflows.options import CheckOptions
from ge_spatial.workflows.projects import exists, open_project
from ge_spatial.workflows.reporting import Report, Reporter, location_of, reading_options

_FOR_ANY_CHECKPOINT = {
    *RunOptions.model_fields,
    *("project", "fail_on", "format", "no_docs", "junit", "markdown"),
}


def run(checkpoint: str | Path, **options: Any) -> Report:
    """Run a checkpoint, as `ge-spatial run` does. The options win over the file's."""
    given = {name: value for name, value in options.items() if value is not None}
    return run_with(str(checkpoint), options_for(str(checkpoint), given))


def options_for(checkpoint: str, overrides: Mapping[str, Any]) -> CheckOptions:
    with reading_options(overrides):
        return _options(checkpoint, overrides)


def _options(checkpoint: str, overrides: Mapping[str, Any]) -> CheckOptions:
    path = Path(checkpoint)
    if path.is_file():
        return read_checkpoint(path, overrides)
    if path.suffix.lower() in (".yml", ".yaml") or not exists(overrides.get("project")):
        raise CheckError(
            f"There is no checkpoint file {checkpoint}. Check the path, or write one with "
            "`ge-spatial init`. For a checkpoint saved in a GX project, give --project."
        )
    if unfit := sorted(set(overrides) - _FOR_ANY_CHECKPOINT):
        raise CheckError(
            f"--{unfit[0].replace('_', '-')} does not apply to a checkpoint that is saved in the "
            "project. Set it in the suite, or use a checkpoint file."
        )
    return validated(CheckOptions, overrides)


def run_with(
    checkpoint: str, options: CheckOptions, each: Callable[[Checked], None] = lambda _: None
) -> Report:
    if options.source:
        return check_with(options, each)
    with Reporter(options, each) as reporter:
        _run_saved(checkpoint, options, reporter)
    return reporter.report


def _run_saved(checkpoint: str, options: CheckOptions, reporter: Reporter) -> None:
    project = open_project(options.project)
    store = open_store(project, options.store)
    with (
        recording_in(project, scratch=False),
        running(options=options.for_runs(), strict=True, location=location_of(options)),
    ):
        names = [key.to_tuple()[-1] for key in project.checkpoint_store.list_keys()]
        if checkpoint not in names:
            others = suggestion(checkpoint, names) if names else "It has none."
            raise CheckError(f"The project has no checkpoint {checkpoint!r}. {others}")
        try:
            reporter.add(project.checkpoints.get(checkpoint).run(), project, store)
        except GreatExpectationsError as error:
            cause = without_password(str(error).strip()).rstrip(".")
            raise CheckError(f"GX could not run the checkpoint {checkpoint}: {cause}.") from None
