"""One expectation's word on a delivery, put together from what its rule observed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.examples import examples
from ge_spatial.core.record import Check, Finding, Gauge, Level, NotEvaluated, Status
from ge_spatial.core.verdict import Alert, Fact, Faults, Observation, Pending, Remark
from ge_spatial.core.wording import agree, counted

MOST_IDS = 20


@dataclass
class Assessment:
    check: Check
    uses_history: bool
    findings: list[tuple[Alert, Finding]] = field(default_factory=list)
    """Each finding with the alert behind it, which has all its features."""
    known_faults: list[Finding] = field(default_factory=list)
    not_evaluated: list[NotEvaluated] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    keys: dict[str, NDArray[np.uint64]] = field(default_factory=dict)

    @property
    def refuses(self) -> bool:
        failed = (alert for alert, finding in self.findings if finding.level == "fail")
        return self.uses_history and any(alert.code.refuses for alert in failed)


def worst(levels: Iterable[str]) -> Status:
    found = set(levels)
    return "fail" if "fail" in found else "warn" if "warn" in found else "pass"


def assess(
    delivery: Delivery,
    observations: Iterable[Observation],
    *,
    expectation: str,
    sentence: str,
    thresholds: dict[str, Any],
    level: Level | None,
    uses_history: bool,
) -> Assessment:
    """`level` is the user's own severity, if they set one."""
    check = Check(expectation=expectation, sentence=sentence, status="pass", thresholds=thresholds)
    result = Assessment(check, uses_history)
    for seen in observations:
        if isinstance(seen, Gauge):
            check.gauges.append(seen)
        elif isinstance(seen, Fact):
            check.facts[seen.name] = seen.value
        elif isinstance(seen, Remark):
            result.notes.append(seen.text)
        elif isinstance(seen, Pending):
            result.not_evaluated.append(
                NotEvaluated(
                    expectation=expectation,
                    code=seen.code.name,
                    message=seen.message,
                    needs=seen.needs,
                )
            )
        elif isinstance(seen, Faults):
            result.keys[seen.code.name] = seen.keys
            if seen.known.total:
                result.known_faults.append(_finding(_known(seen), delivery, check))
        elif seen.code.name in delivery.history.placement.waived:
            result.known_faults.append(_finding(seen, delivery, check))
        else:
            if level and not seen.code.floor:
                seen = replace(seen, code=replace(seen.code, level=level))
            result.findings.append((seen, _finding(seen, delivery, check)))
    check.status = worst(finding.level for _, finding in result.findings)
    if check.status == "pass" and result.not_evaluated and not check.gauges:
        check.status = "not evaluated"
    return result


def _known(faults: Faults) -> Alert:
    total = faults.known.total
    message = f"{counted(total, 'accepted fault')} {agree(total, 'is', 'are')} still there."
    return faults.code(message, faults.known)


def _finding(alert: Alert, delivery: Delivery, check: Check) -> Finding:
    shown = []
    if alert.features:
        # Only features that were dropped, and so come from the reference, have this column.
        dropped = "retired" in alert.features.table.column_names
        crs = delivery.measurement.crs
        if dropped and delivery.before:
            crs = Crs.of(delivery.before.crs_wkt)
        shown = examples(alert.features, crs)
    return Finding(
        expectation=check.expectation,
        code=alert.code.name,
        level=alert.code.level,
        message=alert.message,
        count=alert.count,
        ids=[example.id for example in shown[:MOST_IDS]],
        examples=shown,
        thresholds=check.thresholds,
        measure=alert.code.measure,
    )
