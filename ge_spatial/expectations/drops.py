"""Features that disappeared, beyond those known to be retired."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ge_spatial.core.changes import Changes
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.history import ENOUGH, History
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Fact, Observation
from ge_spatial.core.wording import counted, percent
from ge_spatial.expectations.crs import MOVEMENT, UNMATCHED
from ge_spatial.expectations.ids import ExpectIdsToBeUnique
from ge_spatial.plugin.expectation import Field, SpatialExpectation

OMISSION = "6: missing items"
FEWER = ("shrinking", "centre_moved", "extent_changed", "register_shortfall", "values_shifted")
IDS_RENUMBERED = Code("ids_renumbered", "fail", rank=40, explains=(*MOVEMENT, *UNMATCHED))
MASS_WITHDRAWAL = Code(
    "mass_withdrawal", "fail", rank=60, explains=FEWER, floor=True, measure=OMISSION
)
UNEXPLAINED_DROPS = Code("unexplained_drops", "warn", rank=140, explains=FEWER, measure=OMISSION)

FLOOR = 0.05
"""The share of features whose unexplained loss always fails."""


class ExpectDropRateResidueToBeLow(SpatialExpectation):
    """Expect few features to disappear that were not known to be retired."""

    retirements: str | list[Any] | None = None
    """A file of retired ids, or the ids themselves."""
    max_rate: float | None = Field(default=None, ge=0, le=1)
    """The share of features that may go unexplained. Default: from the layer's history."""

    standard = True
    guards = (ExpectIdsToBeUnique,)

    def sentence(self) -> str:
        few = "Few features" if self.max_rate is None else f"At most {percent(self.max_rate)}"
        return f"{few} may disappear with no retirement on record."

    def scan_settings(self) -> dict[str, Any]:
        ids = self.retirements
        if isinstance(ids, list):
            return {"retirements": tuple(tuple(i) if isinstance(i, list) else i for i in ids)}
        return {"retirements": ids}

    def thresholds(self) -> dict[str, Any]:
        # Retirements are this delivery's data, and no threshold.
        return {name: v for name, v in super().thresholds().items() if name != "retirements"}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        changes = delivery.changes
        if delivery.retirements is not None:
            yield Fact("retirements listed", len(delivery.retirements))
        if changes is None:
            yield from delivery.needs_reference(UNEXPLAINED_DROPS, MASS_WITHDRAWAL, IDS_RENUMBERED)
            return
        counts = changes.counts
        before, lost = max(counts.retained + counts.dropped, 1), counts.unexplained
        limit = self.max_rate
        if limit is None:
            limit = _usual_limit(delivery, before) / before
        yield Gauge(
            label="Unexplained drops",
            value=lost / before,
            high=limit,
            unit="share",
            high_setting="max_rate",
        )
        if changes.renumbered.total > max(2, FLOOR * before):
            yield IDS_RENUMBERED(
                f"{counted(changes.renumbered.total)} stayed in place under another id. Ask the "
                "supplier to keep ids stable, or name a column that is.",
                changes.renumbered,
            )
        dropped = changes.dropped.where(~changes.dropped.column("retired"))
        if is_mass_withdrawal(lost, before):
            yield MASS_WITHDRAWAL(
                f"{lost:,} of {counted(before)} ({percent(lost / before)}) disappeared with no "
                f"retirement on record. {_likely_cause(changes)}",
                dropped,
            )
        elif lost / before > limit:
            yield UNEXPLAINED_DROPS(
                f"{counted(lost)} disappeared with no retirement on record; up to "
                f"{int(limit * before):,} would be normal. Ask the supplier to confirm them.",
                dropped,
            )


def is_mass_withdrawal(lost: int, before: int) -> bool:
    return lost > FLOOR * before and (lost >= 5 or lost > before / 2)


def _usual_limit(delivery: Delivery, before: int) -> float:
    rate = _usual_rate(delivery.history)
    if rate is not None:
        return 3 * rate * delivery.history.gap * before + 4
    return 0 if delivery.retirements is not None else 0.025 * before + 4


def _usual_rate(history: History) -> float | None:
    matched = [run.changes for run in history.recent if run.changes]
    if len(history.recent) < ENOUGH or not matched:
        return None
    return sum(c.unexplained for c in matched) / max(sum(c.retained + c.dropped for c in matched), 1)


def _likely_cause(changes: Changes) -> str:
    counts = changes.counts
    if counts.added > counts.unexplained / 2:
        return (
            f"{counted(counts.added, 'new one')} came in their place, so this may be another "
            "layer, or the same one redrawn. Check what was sent."
        )
    return "The delivery may be cut short or filtered. Ask the supplier for a complete one."
