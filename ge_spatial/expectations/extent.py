"""How far the layer reaches."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation, Pending
from ge_spatial.core.wording import length
from ge_spatial.plugin.expectation import Field, SpatialExpectation

EXTENT_CHANGED = Code("extent_changed", "warn", rank=180)

FEWEST = 50
"""With fewer features, two or three decide the radius."""
RESHUFFLED = 0.02
"""The share of features that must have come, gone or changed for the coverage to be new."""


class ExpectExtentToBeStable(SpatialExpectation):
    """Expect the circle that holds 95% of the features to keep its size."""

    max_ratio: float = Field(default=1.5, ge=1)
    """How many times wider than its widest, or narrower than its narrowest, it may be."""

    standard = True

    def sentence(self) -> str:
        return "The layer must cover about as much ground as before."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        now = delivery.profile
        past = [run.profile for run in delivery.history.recent]
        radii = [each.spread.r95 for each in past if each.spread and each.unit == now.unit]
        if now.spread is None or now.shapes < FEWEST:
            yield Pending(EXTENT_CHANGED, f"the layer has fewer than {FEWEST} features")
            return
        if not delivery.history.settled or not radii:
            yield from delivery.needs_baseline(EXTENT_CHANGED)
            return
        radius = now.spread.r95
        nearest = min(max(radius, min(radii)), max(radii))
        small, large = sorted([radius, nearest])
        ratio = 1 if math.isclose(small, large) else large / max(small, large / 1e6)
        yield Gauge(
            label="Radius against its usual range",
            value=ratio,
            high=self.max_ratio,
            unit="ratio",
            high_setting="max_ratio",
        )
        if ratio > self.max_ratio and is_reshuffled(delivery):
            cause = "another area was added" if radius > nearest else "an area was left out"
            yield EXTENT_CHANGED(
                f"95% of the features now lie within {length(radius, now.unit)} of the centre, "
                f"against {length(radii[-1], now.unit)} before. Check whether {cause}.",
                now.shapes,
            )


def is_reshuffled(delivery: Delivery) -> bool:
    """Where an outpost holds about 5% of a layer, one feature can tip its radius and centre."""
    return delivery.turnover() > RESHUFFLED * delivery.profile.rows
