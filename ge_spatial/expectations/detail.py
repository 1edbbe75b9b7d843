"""How finely the shapes are drawn."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from great_expectations.compatibility import pydantic

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.profile import Profile
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.plugin.expectation import Field, SpatialExpectation

REDRAWN = ("features_moved", "feature_reshaped", "bulk_change")
MORE_DETAIL = Code("more_detail", "warn", rank=130, explains=REDRAWN)
LESS_DETAIL = Code("less_detail", "warn", rank=130, explains=REDRAWN)


class ExpectVertexRatioToBeBetween(SpatialExpectation):
    """Expect about as many vertices for each feature as before.

    The ratio must leave the band against both the reference and the baseline, so that a layer
    which is redrawn once warns once.
    """

    min_value: float = Field(default=0.5, ge=0)
    max_value: float = Field(default=2.0, gt=0)

    standard = True

    @pydantic.validator("max_value", always=True)
    def _above_the_minimum(cls, value: float, values: dict[str, Any]) -> float:
        if value < values.get("min_value", 0):
            raise ValueError("must not be less than min_value")
        return value

    def sentence(self) -> str:
        return (
            f"Vertices per feature must stay between {self.min_value:g} and {self.max_value:g} "
            "times the usual number."
        )

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        now, last = _detail(delivery.profile), delivery.before and _detail(delivery.before)
        if now is None or not last:
            yield from delivery.needs_history(1, MORE_DETAIL, LESS_DETAIL)
            return
        usual = delivery.history.baseline(lambda run: _detail(run.profile)) or last
        ratios = sorted([now / last, now / usual])
        ratio = min(max(ratios[0], 1), ratios[1])  # the nearer to 1, or 1 if they lie either side
        yield Gauge(
            label="Vertices per feature against the usual",
            value=ratio,
            low=self.min_value,
            high=self.max_value,
            unit="ratio",
            low_setting="min_value",
            high_setting="max_value",
        )
        seen = f"Features now have {now:,.1f} vertices each, against {last:,.1f} before."
        if ratio > self.max_value:
            advice = "Ask the supplier whether the shapes were densified or surveyed anew."
            yield MORE_DETAIL(f"{seen} {advice}", delivery.profile.shapes)
        elif ratio < self.min_value:
            advice = "Ask the supplier whether a simplified version was sent."
            yield LESS_DETAIL(f"{seen} {advice}", delivery.profile.shapes)


def _detail(profile: Profile) -> float | None:
    readable = profile.shapes - profile.unreadable_geometries
    return profile.vertices / readable if readable else None
