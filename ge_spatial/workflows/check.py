"""Checking deliveries, by running a real GX checkpoint on each."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import great_expectations as gx
from great_expectations.checkpoint import CheckpointResult
from great_expectations.data_context import AbstractDataContext

from ge_spatial.core.errors import CheckError, validated
from ge_spatial.core.source import Source
from ge_spatial.core.wording import listed
from ge_spatial.plugin.borrowing import recording_in
from ge_spatial.plugin.datasource import add_layer
from ge_spatial.plugin.project import STORE_VARIABLE, open_store, refuse_lost_history
from ge_spatial.plugin.running import running
from ge_spatial.report.checked import Checked
from ge_spatial.sources import open_source
from ge_spatial.store import Store
from ge_spatial.workflows import suites
from ge_spatial.workflows.options import CheckOptions
from ge_spatial.workflows.plan import Plan, plan
from ge_spatial.workflows.projects import embedded_store, exists, open_project
from ge_spatial.workflows.reporting import Report, Reporter, location_of, reading_options


def check(*sources: str | Path, **options: Any) -> Report:
    """Check successive deliveries of a layer, as `ge-spatial check` does, with the same options."""
    given = {name: value for name, value in options.items() if value is not None}
    return check_with(options_of({"source": sources, **given}))


def options_of(given: Mapping[str, Any]) -> CheckOptions:
    with reading_options(given):
        return validated(CheckOptions, given)


def check_with(options: CheckOptions, each: Callable[[Checked], None] = lambda _: None) -> Report:
    """`each` is told of every delivery as soon as it is recorded."""
    with Reporter(options, each) as reporter:
        _check(options, reporter)
    return reporter.report


def _check(options: CheckOptions, reporter: Reporter) -> None:
    if not options.source:
        raise CheckError("There is nothing to check. Give a file, a folder or a database URL.")
    project = open_project(options.project) if exists(options.project) else None
    planned = plan(options, project)
    sources = [
        open_source(location, layer=options.layer, column=planned.column, wanted=planned.ids)
        for location in options.source
    ]
    store = _store(options, project)
    if len(sources) == 1 and not options.new_history:
        refuse_lost_history(store)
    name = planned.name or _own_name(sources[0], store, options)
    project = project or open_project(options.project)
    with running(
        options=options.for_runs(store=store.database.address),
        strict=True,
        variables={**project.config_provider.get_values(), **planned.secrets},
        location=location_of(options),
    ):
        for source in sources:
            reporter.add(_run(project, planned, source, name), project, store)


def _run(
    project: AbstractDataContext, planned: Plan, source: Source, name: str
) -> CheckpointResult:
    with recording_in(project, scratch=True) as context:
        validation = gx.ValidationDefinition(
            name="delivery",
            data=add_layer(context, source, name=name),
            suite=context.suites.add(suites.built(planned.suite, planned.drafts)),
        )
        checkpoint = gx.Checkpoint(
            name="ge-spatial",
            validation_definitions=[context.validation_definitions.add(validation)],
            actions=planned.actions,
        )
        return checkpoint.run()


def _store(options: CheckOptions, project: AbstractDataContext | None) -> Store:
    if project:
        return open_store(project, options.store)
    return Store(options.store or os.environ.get(STORE_VARIABLE) or embedded_store(options.project))


def _own_name(source: Source, store: Store, options: CheckOptions) -> str:
    """parcels_0119 may be the next delivery of parcels_0112, or another layer altogether."""
    names, pattern = list(store.layers()), _without_digits(source.name)
    alike = [name for name in names if _without_digits(name) == pattern]
    from_file = not (options.layer and "://" in source.origin)
    if alike and source.name not in names and from_file and not options.new_history:
        raise CheckError(
            f"The name {source.name!r} is nearly that of {listed([repr(n) for n in alike])}, which "
            f"has a history. Say which layer this is: --name {alike[0]} to continue that history, "
            f"or --name {source.name} to start a new one."
        )
    return source.name


def _without_digits(name: str) -> str:
    return re.sub(r"[\W_]*\d[\W\d_]*", "", name).casefold()
