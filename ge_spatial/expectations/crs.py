"""Coordinates that do not mean what they used to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation, Pending
from ge_spatial.core.wording import agree, counted, listed, percent
from ge_spatial.plugin.expectation import Field, SpatialExpectation

MOVEMENT = (
    "features_shifted",
    "features_moved",
    "centre_moved",
    "stray_features",
    "extent_changed",
    "outside_extent",
    "feature_reshaped",
    "bulk_change",
)
"""What follows when every coordinate changes."""
UNMATCHED = ("mass_withdrawal", "unexplained_drops")
WRONG_CRS = Code("wrong_crs", "fail", rank=30, explains=(*MOVEMENT, *UNMATCHED))


class ExpectCrsToBeRight(SpatialExpectation):
    """Expect the declared CRS, or else the reference's, and coordinates that fit it."""

    crs: str | None = None
    """Such as "EPSG:25832". It also labels a source that has no CRS."""
    max_outside: float = Field(default=0.02, ge=0, le=1)
    """The share of features that may lie outside the range of the CRS."""

    standard = True

    def sentence(self) -> str:
        return f"The CRS must be {self.crs or 'the same as before'}, and the coordinates fit it."

    def scan_settings(self) -> dict[str, Any]:
        return {"crs": self.crs}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        profile, crs = delivery.profile, delivery.measurement.crs
        expected = Crs.of(self.crs or (delivery.before.crs_wkt if delivery.before else None))
        share = (profile.out_of_range or 0) / max(profile.shapes, 1)
        if profile.out_of_range is not None:
            yield Gauge(
                label="Features outside the range of the CRS",
                value=share,
                high=self.max_outside,
                unit="share",
                high_setting="max_outside",
            )
        was = "is declared as" if self.crs else "was"
        if expected.known and crs.known and not crs.same_as(expected):
            yield WRONG_CRS(
                f"The delivery is in {crs.label}, but the layer {was} {expected.label}. "
                f"Ask for it in {expected.label}, or reproject it.",
                profile.shapes,
            )
        elif expected.known and not crs.known and profile.shapes:
            yield WRONG_CRS(
                f"The delivery names no CRS, but the layer was {expected.label}. Ask for the "
                "missing CRS (a Shapefile's .prj), or declare it with --crs.",
                profile.shapes,
            )
        elif (foreign := sum(profile.other_srids.values())) and not delivery.excused:
            yield WRONG_CRS(
                f"{counted(foreign)} {agree(foreign, 'has', 'have')} SRID "
                f"{listed([str(srid) for srid in profile.other_srids])} in a layer that is "
                f"{crs.label or 'without a CRS'}. Transform them to the layer's CRS.",
                foreign,
            )
        elif profile.out_of_range is None:
            reason = f"{crs.label} has no known range" if crs.known else "the layer has no CRS"
            yield Pending(WRONG_CRS, reason)
        elif share > self.max_outside and not swap_would_mend(delivery):
            yield WRONG_CRS(
                f"{counted(profile.out_of_range)} ({percent(share)}) "
                f"{agree(profile.out_of_range, 'lies', 'lie')} outside the range of {crs.label}, "
                "so the coordinates are probably in another CRS. Ask the supplier which.",
                profile.out_of_range,
            )
        elif share > self.max_outside:
            yield WRONG_CRS(
                f"{counted(profile.out_of_range)} would fit {crs.label} only with x and y "
                "exchanged. Ask the supplier to check the axis order.",
                profile.out_of_range,
            )


def swap_would_mend(delivery: Delivery) -> bool:
    """Whether many features are out of range, and nearly none would be with x and y exchanged."""
    profile = delivery.profile
    outside, swapped = profile.out_of_range, profile.out_of_range_swapped
    if outside is None or swapped is None:
        return False
    return outside > 0.02 * profile.shapes and swapped <= outside / 10
