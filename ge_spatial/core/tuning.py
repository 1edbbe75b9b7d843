"""Thresholds proposed from a layer's clean history."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from pydantic import BaseModel, JsonValue

from ge_spatial.core.history import ENOUGH
from ge_spatial.core.ledger import Ledger
from ge_spatial.core.record import Check, Gauge

MARGIN = 1.5
"""A proposal lies this many times as far out as the worst clean run."""
TIGHTEST = 0.5
"""But no nearer than this share of the usual limit: a few calm weeks do not show the noise."""


class Proposal(BaseModel):
    expectation: str
    setting: str
    label: str
    current: JsonValue
    """None where the rule works its own limit out."""
    proposed: float
    worst: float
    """Among the clean runs."""
    clean_runs: int
    loosens: bool
    alerted: list[int]
    """The past runs, refused ones included, that were beyond the limit then in force."""
    would_alert: list[int]
    """Those that are beyond the proposed one."""


def propose(ledger: Ledger, checks: Sequence[Check]) -> Iterator[Proposal]:
    """For each setting of `checks` that enough clean deliveries have measured.

    A run that was accepted only by report-only, or by a person, is not clean.
    """
    excused = {e.place for e in ledger.entries if e.run in ledger.vouched and not e.clean}
    clean = {entry.run for entry in ledger.accepted if entry.clean and entry.place not in excused}
    kinds = [check.expectation for check in checks]
    for check in checks:
        if kinds.count(check.expectation) > 1:  # their gauges could not be told apart
            continue
        seen: dict[tuple[str, int], dict[int, Gauge]] = defaultdict(dict)
        for entry in ledger.entries:
            for gauge in entry.gauges.get(check.expectation, ()):
                for setting, side in ((gauge.low_setting, -1), (gauge.high_setting, 1)):
                    if setting in check.thresholds and _limit(gauge, side) is not None:
                        seen[str(setting), side].setdefault(entry.run, gauge)
        for (setting, side), gauges in seen.items():
            calm = [gauge for run, gauge in gauges.items() if run in clean]
            if len(calm) >= ENOUGH - 1:  # the first delivery is compared with nothing
                yield _proposal(check, setting, side, gauges, calm)


def _proposal(
    check: Check, setting: str, side: int, gauges: dict[int, Gauge], calm: Sequence[Gauge]
) -> Proposal:
    """`side` is 1 for an upper limit and -1 for a lower one."""
    last = calm[-1]
    normal = 1 if last.unit == "ratio" else 0 if side > 0 else median(g.value for g in calm)
    worst = max((gauge.value for gauge in calm), key=lambda value: side * value)
    usual = median(_limit(gauge, side) or 0 for gauge in calm)
    reach = max(MARGIN * side * (worst - normal), TIGHTEST * side * (usual - normal), 0)
    proposed = max(round(normal + side * _rounded_up(reach), 9), 0)
    if last.unit == "share":
        proposed = min(proposed, 1)
    if last.unit == "count":
        proposed = side * math.ceil(side * proposed)
    if last.hard is not None:
        proposed = side * min(side * proposed, side * last.hard)
    current = check.thresholds[setting]
    return Proposal(
        expectation=check.expectation,
        setting=setting,
        label=last.label,
        current=current,
        proposed=proposed,
        worst=worst,
        clean_runs=len(calm),
        loosens=side * (proposed - (current if isinstance(current, (int, float)) else usual)) > 0,
        alerted=[run for run, g in gauges.items() if side * (g.value - (_limit(g, side) or 0)) > 0],
        would_alert=[run for run, g in gauges.items() if side * (g.value - proposed) > 0],
    )


def _limit(gauge: Gauge, side: int) -> float | None:
    return gauge.high if side > 0 else gauge.low


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    if value <= 0:
        return 0
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(round(value / step, 6)) * step
