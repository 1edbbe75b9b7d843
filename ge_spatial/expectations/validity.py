"""Geometries that are broken, or not there."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Fact, Faults, Observation
from ge_spatial.core.wording import agree, counted, listed, percent
from ge_spatial.expectations.crs import UNMATCHED
from ge_spatial.plugin.expectation import Field, SpatialExpectation

INVALID_GEOMETRY = Code(
    "invalid_geometry", "fail", rank=80, refuses=False, measure="26: invalid self-intersections"
)
GEOMETRY_MISSING = Code("geometry_missing", "warn", rank=90, explains=("bulk_change",))
MISSING_FLOOR = 0.05
"""A rise in the share of features with no geometry that fails, whatever the threshold."""


class ExpectGeometryToBeValid(SpatialExpectation):
    """Expect every geometry to be readable, and valid as GEOS judges it."""

    mostly: float = Field(default=1.0, ge=0, le=1)
    """The share of geometries that must be valid, or known faults."""

    uses_history = False
    standard = True

    def sentence(self) -> str:
        which = "Every geometry" if self.mostly == 1 else f"{percent(self.mostly)} of geometries"
        return f"{which} must be valid."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        invalid = delivery.measurement.invalid
        keys = [invalid.column("shape_a"), invalid.column("shape_b")]
        faults = delivery.faults(INVALID_GEOMETRY, invalid, keys)
        allowed = int((1 - self.mostly) * delivery.profile.shapes + 1e-6)
        if delivery.excused and faults.open.total > allowed:
            allowed = faults.open.total
            yield Fact("left to the quarantine", allowed)
        yield Gauge(label="Invalid geometries", value=faults.open.total, high=allowed)
        yield faults
        if faults.open.total > allowed:
            yield faults.alert(_describe(faults))


class ExpectGeometryToBePresent(SpatialExpectation):
    """Expect no more null or empty geometries than the layer usually has."""

    max_rise: float = Field(default=0.02, ge=0, le=1)
    """How far their share may rise above the reference's."""

    standard = guards_history = True

    def sentence(self) -> str:
        return (
            f"The share of features with no geometry may rise by {percent(self.max_rise)} at most."
        )

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        now, before, missing = delivery.profile, delivery.before, delivery.measurement.missing
        usual = 1 - before.shapes / before.rows if before and before.rows else 0
        rise = (missing.total / now.rows if now.rows else 1) - usual
        chance = 0.0
        if delivery.feed and before and now.rows:
            # Every row of a slice is new, so the share differs from the last by chance alone.
            chance = 4 * math.sqrt(usual * (1 - usual) * (1 / now.rows + 1 / max(before.rows, 1)))
        excused = rise if delivery.excused else 0
        limit, floor = (max(least, chance, excused) for least in (self.max_rise, MISSING_FLOOR))
        yield Gauge(
            label="Rise in features with no geometry",
            value=rise,
            high=limit,
            hard=floor if before else None,
            unit="share",
            high_setting="max_rise",
        )
        if not now.shapes:
            what = f"None of the {counted(now.rows)} has a geometry"
            yield GEOMETRY_MISSING(
                f"{what if now.rows else 'The delivery has no features at all'}. "
                "Ask the supplier to export the layer again.",
                missing,
                level="fail",
            )
        elif rise > min(limit, floor if before else 1) + 1e-9:
            was = f", against {before.rows - before.shapes:,} before" if before else ""
            yield _missing(delivery, rise * now.rows)(
                f"{missing.total:,} of {counted(now.rows)} {agree(missing.total, 'has', 'have')} "
                f"no geometry{was}. Ask the supplier whether a join or geocoding step failed.",
                missing,
                level="fail" if before and rise > floor + 1e-9 else "warn",
            )


def _missing(delivery: Delivery, more: float) -> Code:
    """Without ids, a feature that loses its geometry may seem to have been dropped."""
    counts = delivery.changes.counts if delivery.changes else None
    if counts and counts.matched_by == "proximity" and more > counts.unexplained / 2 > 0:
        return replace(GEOMETRY_MISSING, rank=59, explains=("bulk_change", *UNMATCHED))
    return GEOMETRY_MISSING


def _describe(faults: Faults) -> str:
    """Where some are new, their causes are the ones to tell."""
    total, table = faults.open.total, faults.open.table
    told = (table.filter(table["new"]) if faults.new else table)["reason"][:10_000].to_pylist()
    reasons = [reason.rstrip(".") for reason, _ in Counter(told).most_common()]
    causes = listed([re.sub(r"\b[A-Z](?=[a-z]+\b)", lambda m: m[0].lower(), r) for r in reasons], 3)
    return (
        f"{counted(total, 'geometry', 'geometries')} {agree(total, 'is', 'are')} invalid"
        f"{faults.age}: {causes}. Have {agree(total, 'it', 'them')} repaired at the source."
    )
