"""Concluding and recording the runs of a validation, once all its expectations have spoken."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult

from ge_spatial.core.assessment import Assessment, assess
from ge_spatial.core.conclusion import conclude
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.ledger import Entry, Ledger
from ge_spatial.core.record import Provenance, Run
from ge_spatial.core.verdict import Code
from ge_spatial.plugin import environment
from ge_spatial.plugin.inspection import RETIREMENTS, Inspection
from ge_spatial.plugin.project import is_temporary
from ge_spatial.plugin.results import attach, attached, exception_of, inspections, level_of
from ge_spatial.plugin.running import current

STOCK = Code("expectation_failed", "fail", rank=1000)
IN_MEMORY = (
    "This GX project lives in memory, so its history ends with the process. To keep it, use "
    'gx.get_context(mode="file"), or give gs.install a store.'
)


def record(validation: ExpectationSuiteValidationResult, key: Sequence[str]) -> None:
    """Nothing is recorded unless every spatial expectation ran."""
    found = inspections(validation)
    others = [result for result in validation.results if not attached(result)]
    for result in others:
        cause, ours = exception_of(result), _is_spatial(result)
        if cause is None or (not ours and _lost_its_column(result, found)):
            continue
        if current().strict:
            raise CheckError(cause if ours else f"{_named(result)} could not run: {cause}")
        if ours:
            return
    for inspection in found:
        stock = [_stock(result, inspection.delivery) for result in others]
        inspection.run = _record(inspection, stock, validation.suite_name, key)
    for result in validation.results:
        if pair := attached(result):
            attach(result, *pair)  # again, now that the run has its number


def _record(inspection: Inspection, stock: list[Assessment], suite: str, key: Sequence[str]) -> Run:
    delivery, assessments = inspection.delivery, [*inspection.assessments, *stock]
    provenance = _provenance(delivery, suite, key)

    def concluded(ledger: Ledger) -> tuple[Run, Entry]:
        run, entry = conclude(delivery, assessments, provenance, ledger, inspection.location)
        if not ledger.entries and inspection.store and is_temporary(inspection.store):
            run.notes.append(IN_MEMORY)
        return run, entry

    if inspection.store is None or delivery.options.read_only:
        return concluded(inspection.ledger)[0]
    keys = {
        kind: np.concatenate([each.keys[kind] for each in assessments if kind in each.keys])
        for kind in {kind for each in assessments for kind in each.keys}
    }
    if delivery.retirements is not None:
        keys[RETIREMENTS] = delivery.retirements
    store, staged = inspection.store, inspection.staged
    if not (staged or delivery.feed or delivery.history.placement.backfill):
        staged = store.stage(delivery.name, delivery.measurement.snapshot)
    with inspection.batch.engine.recording(store, delivery.name):
        return store.record(delivery.name, inspection.scope, concluded, staged, keys)


def _provenance(delivery: Delivery, suite: str, key: Sequence[str]) -> Provenance:
    options = delivery.options
    return Provenance(
        source=delivery.source.origin,
        delivery=delivery.identity.key,
        published_at=options.published_at,
        checked_at=delivery.checked_at,
        contract_version=options.contract_version,
        suite=suite,
        feed=delivery.feed,
        read_only=options.read_only,
        report_only=options.report_only,
        by=options.by or environment.user(),
        versions=environment.versions(),
        commit=environment.commit(),
        job=environment.job(),
        validation=list(key),
    )


def _stock(result: ExpectationValidationResult, delivery: Delivery) -> Assessment:
    """One of GX's own expectations counts towards the status, but never refuses a delivery."""
    assert result.expectation_config
    config = result.expectation_config.to_json_dict()
    kwargs = config["kwargs"] if isinstance(config["kwargs"], dict) else {}
    count = int(result.result.get("unexpected_count") or 0)
    seen = result.result.get("observed_value")
    if cause := exception_of(result):
        detail = f"could not run: {cause}"
    elif count:
        detail = f"was not met by {count:,} of the rows."
    else:
        detail = "was not met" + (f": it saw {seen:,}." if isinstance(seen, (int, float)) else ".")
    level = level_of(result)
    return assess(
        delivery,
        [STOCK(f"{_named(result)} {detail}", count, level=level)] if level else [],
        expectation=result.expectation_config.type,
        sentence=result.expectation_config.description or _named(result),
        thresholds={name: value for name, value in kwargs.items() if name != "batch_id"},
        level=None,
        uses_history=False,
    )


def _named(result: ExpectationValidationResult) -> str:
    assert result.expectation_config
    column = result.expectation_config.kwargs.get("column")
    return result.expectation_config.type + (f" on {column}" if column else "")


def _is_spatial(result: ExpectationValidationResult) -> bool:
    assert result.expectation_config
    return hasattr(result.expectation_config._get_expectation_impl(), "uses_history")


def _lost_its_column(result: ExpectationValidationResult, found: Sequence[Inspection]) -> bool:
    """A column that the reference had is the delivery's fault, not the suite's."""
    assert result.expectation_config
    column = result.expectation_config.kwargs.get("column")
    deliveries = [inspection.delivery for inspection in found]
    return any(
        each.before and column in each.before.fields and column not in each.profile.fields
        for each in deliveries
    )
