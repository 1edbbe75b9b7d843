"""Our part of GX's validation results: writing it, and reading it back."""

from __future__ import annotations

from typing import Any

from great_expectations.checkpoint import CheckpointResult
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.expectations.metadata_types import FailureSeverity

from ge_spatial.core.assessment import Assessment, worst
from ge_spatial.core.record import Finding, Level, Run, Status
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.running import current

AnyResult = CheckpointResult | ExpectationSuiteValidationResult | ExpectationValidationResult
TREND = 30
"""How many earlier runs each result carries, for its chart."""
_ATTRIBUTE, _CHECKPOINT = "_ge_spatial", "_ge_spatial_checkpoint"


def result_of(assessment: Assessment) -> dict[str, Any]:
    """An assessment in GX's conventions."""
    check = assessment.check
    findings = [finding for _, finding in assessment.findings]
    observed: float | str | None = check.gauges[0].value if check.gauges else None
    if observed is not None and check.gauges[0].unit == "count":
        observed = int(observed)
    if check.status == "not evaluated":
        observed = f"not evaluated: {assessment.not_evaluated[0].message}"
    return {
        "success": not findings,
        "result": {
            "observed_value": observed,
            "unexpected_count": max((finding.count for finding in findings), default=0),
            "partial_unexpected_list": findings[0].ids if findings else [],
        },
    }


def attach(result: ExpectationValidationResult, inspection: Inspection, own: Assessment) -> None:
    """`meta` is stored with the result in every result format; the attribute is never stored."""
    setattr(result, _ATTRIBUTE, (inspection, own))
    details = {
        "status": own.check.status,
        "findings": [_unmapped(finding) for _, finding in own.findings],
        "known_faults": [_unmapped(finding) for finding in own.known_faults],
        "not_evaluated": [pending.model_dump(mode="json") for pending in own.not_evaluated],
        "thresholds": own.check.thresholds,
    }
    if result.result:
        result.result["details"] = details
    result.meta["ge_spatial"] = details | {
        "layer": inspection.delivery.name,
        "run": inspection.run.run if inspection.run else None,
        "outcome": inspection.run.outcome if inspection.run else None,
        "validation": inspection.run.provenance.validation if inspection.run else None,
        "check": own.check.model_dump(mode="json"),
        "trend": _trend(inspection, own),
    }
    if result.expectation_config and own.findings:
        if own.check.status == "fail":
            result.expectation_config.severity = FailureSeverity.CRITICAL
        elif result.expectation_config.severity == FailureSeverity.CRITICAL:
            result.expectation_config.severity = FailureSeverity.WARNING


def _unmapped(finding: Finding) -> dict[str, Any]:
    return finding.model_dump(mode="json", exclude={"examples"})


def _trend(inspection: Inspection, own: Assessment) -> list[dict[str, Any]]:
    """The expectation's first gauge in the runs before this one."""
    labels = [gauge.label for gauge in own.check.gauges[:1]]
    return [
        {
            "run": entry.run,
            "outcome": entry.outcome,
            "gauges": [gauge.model_dump(include={"label", "value", "low", "high", "unit"})],
        }
        for entry in inspection.ledger.entries[-TREND:]
        for gauge in entry.gauges.get(own.check.expectation, ())
        if gauge.label in labels
    ]


def attached(result: ExpectationValidationResult) -> tuple[Inspection, Assessment] | None:
    return getattr(result, _ATTRIBUTE, None)


def could_not_run(cause: str) -> dict[str, Any]:
    return {
        "success": False,
        "result": {"observed_value": f"could not run: {cause}"},
        "exception_info": {
            "raised_exception": True,
            "exception_message": cause,
            "exception_traceback": "",
        },
    }


def exception_of(result: ExpectationValidationResult) -> str | None:
    """Why an expectation could not run. GX nests that under each metric that raised."""
    info: Any = result.exception_info or {}
    for each in [info] if "raised_exception" in info else info.values():
        if each["raised_exception"]:
            return str(each["exception_message"])
    return None


def level_of(result: ExpectationValidationResult) -> Level | None:
    if result.success:
        return None
    config = result.expectation_config
    serious = config is None or config.severity == FailureSeverity.CRITICAL
    return "fail" if serious or exception_of(result) is not None else "warn"


def keep_with_checkpoint(validation: ExpectationSuiteValidationResult) -> None:
    """GX's result loses a validation to a later one of the same suite on another of its files."""
    if (now := current()).leaving:
        now.validations.append(validation)
        setattr(validation, _CHECKPOINT, now.validations)


def validations(result: CheckpointResult) -> list[ExpectationSuiteValidationResult]:
    kept = list(result.run_results.values())
    return list(getattr(kept[-1], _CHECKPOINT, kept))


def each_result(result: AnyResult) -> list[ExpectationValidationResult]:
    if isinstance(result, CheckpointResult):
        return [each for validation in validations(result) for each in validation.results]
    return result.results if isinstance(result, ExpectationSuiteValidationResult) else [result]


def inspections(result: AnyResult) -> list[Inspection]:
    return list(dict.fromkeys(pair[0] for pair in map(attached, each_result(result)) if pair))


def runs(result: AnyResult) -> list[Run]:
    """The evidence behind a checkpoint's result: a run for each layer that it checked."""
    return [inspection.run for inspection in inspections(result) if inspection.run]


def status(result: AnyResult) -> Status:
    """Whether a result is a "pass", a "warn" or a "fail". Use it in place of `result.success`.

    Stock expectations count by their severity. An expectation that could not run is a failure,
    and so is one of our actions that did not succeed.
    """
    if any(not action.ok for each in inspections(result) for action in each.actions):
        return "fail"
    return data_status(result)


def data_status(result: AnyResult) -> Status:
    return worst(filter(None, map(level_of, each_result(result))))


def could_run(result: AnyResult) -> bool:
    return all(exception_of(each) is None for each in each_result(result))


def outputs(result: AnyResult) -> dict[str, Any]:
    """What our actions give to Python, such as the merge's change feed, by action name."""
    return {name: value for each in inspections(result) for name, value in each.outputs.items()}
