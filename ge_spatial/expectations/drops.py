"""Features that disappeared, beyond those known to be retired."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ge_spatial.core.changes import Changes
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features
from ge_spatial.core.fields import differ_in_zeros
from ge_spatial.core.history import WINDOW, History, ceiling, runner_up
from ge_spatial.core.labels import Labels
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Fact, Observation, labelled
from ge_spatial.core.wording import agree, counted, percent
from ge_spatial.expectations.crs import MOVEMENT, UNMATCHED
from ge_spatial.expectations.ids import ExpectIdsToBeUnique
from ge_spatial.plugin.expectation import Field, SpatialExpectation

OMISSION = "6: missing items"
FEWER = (
    "shrinking",
    "centre_moved",
    "extent_changed",
    "register_shortfall",
    "fill_rate_fell",
    "values_shifted",
)
"""What may follow when part of a layer goes."""
IDS_RENUMBERED = Code(
    "ids_renumbered", "fail", rank=40, explains=(*MOVEMENT, *UNMATCHED, "fill_rate_fell")
)
MASS_WITHDRAWAL = Code(
    "mass_withdrawal", "fail", rank=60, explains=FEWER, floor=True, measure=OMISSION
)
UNEXPLAINED_DROPS = Code(
    "unexplained_drops",
    "warn",
    rank=140,
    explains=("shrinking", "extent_changed"),
    measure=OMISSION,
)

FLOOR = 0.05
"""The share of features whose unexplained loss always fails."""


class ExpectDropRateResidueToBeLow(SpatialExpectation):
    """Expect few features to disappear that were not known to be retired."""

    retirements: str | list[Any] | None = None
    """A file of retired ids, or the ids themselves."""
    max_rate: float | None = Field(default=None, ge=0, le=1)
    """The share of features that may go unexplained. Default: from the layer's history."""

    standard = True
    path_arguments = ("retirements",)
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
            hard=FLOOR,
        )
        if changes.renumbered.total > max(2, FLOOR * before):
            yield IDS_RENUMBERED(
                f"{counted(changes.renumbered.total)} stayed in place under another id. Ask the "
                "supplier to keep ids stable, or name a column that is.",
                changes.renumbered.with_reasons(
                    labelled("was ", changes.renumbered.table["old_id"])
                ),
            )
        dropped = changes.dropped.where(~changes.dropped.column("retired"))
        dropped = dropped.with_reasons("no retirement on record")
        zeros = _without_zeros(dropped, delivery.retirements)
        if is_mass_withdrawal(lost - _lost_meanwhile(delivery.history, lost, before), before):
            yield MASS_WITHDRAWAL(
                f"{lost:,} of {counted(before)} ({percent(lost / before)}) disappeared with no "
                f"retirement on record. {zeros or _likely_cause(changes)}",
                dropped,
                explains=("*",) if lost > before / 2 else FEWER,
            )
        elif lost / before > limit + 1e-12:
            normal = f"; up to {int(limit * before):,} would be normal" * (limit * before >= 1)
            yield UNEXPLAINED_DROPS(
                f"{counted(lost)} disappeared with no retirement on record{normal}. "
                f"{zeros or 'Ask the supplier to confirm the withdrawal.'}",
                dropped,
            )


def is_mass_withdrawal(lost: int, before: int) -> bool:
    return lost > FLOOR * before and (lost >= 5 or lost > before / 2)


def _without_zeros(missing: Features, keys: Labels | None) -> str:
    """Advice, if ids differ from those of `keys` only as a spreadsheet would have changed them."""
    if keys is None or not missing.total:
        return ""
    count = int(differ_in_zeros(missing.table["id"].combine_chunks(), keys).sum())
    return (
        f"{count:,} of them {agree(count, 'is', 'are')} in the retirement list without the "
        "leading zeros, which a spreadsheet removes: export the ids as text."
    ) * bool(count)


def _usual_drops(history: History, before: int) -> list[float]:
    """The unexplained drops of past deliveries, scaled to today's layer."""
    rates = history.rates(lambda entry: entry.series.get("unexplained"))
    return [rate * before for rate in rates]


def _usual_limit(delivery: Delivery, before: int) -> float:
    drops, gap = _usual_drops(delivery.history, before), delivery.history.gap
    meanwhile = (gap - 1) * float(np.mean(drops or [0]))
    if not drops or not delivery.history.settled:
        return 0 if delivery.retirements is not None else 0.025 * before + 4 + meanwhile
    return max(3 * float(np.mean(drops[-WINDOW:])) * gap + 4 * gap**0.5, ceiling(drops) + meanwhile)


def _lost_meanwhile(history: History, lost: int, before: int) -> int:
    """The ordinary drops of the deliveries that were refused, which the floor does not count.

    A withdrawal that was refused gets none of this until its features start to come back.
    """
    drops, refused = _usual_drops(history, before), history.placement.refused
    if not drops or not refused:
        return 0
    last = refused[-1]
    if (
        MASS_WITHDRAWAL.name in last.codes
        and lost > last.series["unexplained"] - FLOOR * before / 2
    ):
        return 0
    return round((history.gap - 1) * float(np.mean(np.minimum(drops, runner_up(drops)))))


def _likely_cause(changes: Changes) -> str:
    counts = changes.counts
    if counts.added > counts.unexplained / 2:
        return (
            f"{counted(counts.added, 'new one')} came in their place, so this may be another "
            "layer, or the same one redrawn. Check what was sent."
        )
    return "The delivery may be cut short or filtered. Ask the supplier for a complete one."
