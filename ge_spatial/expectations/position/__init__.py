"""Where the layer and its features lie."""

from __future__ import annotations

from collections.abc import Iterator

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.verdict import Fact, Observation
from ge_spatial.core.wording import counted
from ge_spatial.expectations.crs import ExpectCrsToBeRight
from ge_spatial.expectations.position.centre import CENTRE_MOVED, judge_centre
from ge_spatial.expectations.position.movement import (
    FEATURES_MOVED,
    FEATURES_SHIFTED,
    judge_movement,
)
from ge_spatial.expectations.position.strays import STRAY_FEATURES, find_strays, judge_strays
from ge_spatial.expectations.position.swaps import AXES_SWAPPED, count_mirrored, count_swapped
from ge_spatial.plugin.expectation import Field, SpatialExpectation


class ExpectCentroidToBeStable(SpatialExpectation):
    """Expect the layer, and each feature in it, to stay where it was."""

    max_distance: float | None = Field(default=None, gt=0)
    """How far the centre may lie from its baseline, in metres. Default: from the layer's spread."""
    max_moved: float | None = Field(default=None, ge=0, le=1)
    """The share of retained features that may move. Default: from the layer's history."""

    standard = True
    guards = (ExpectCrsToBeRight,)

    def sentence(self) -> str:
        return "The layer and its features must stay where they were."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        spread, before, changes = delivery.profile.spread, delivery.before, delivery.changes
        home = before.spread if before and before.unit == delivery.profile.unit else None
        strays = find_strays(delivery, home) if home else None
        if swapped := count_swapped(delivery) or (
            home and strays and count_mirrored(delivery, home, strays)
        ):
            yield AXES_SWAPPED(
                f"x and y are swapped in {counted(swapped)}. Ask the supplier to export with "
                "longitude or easting first.",
                swapped,
            )
        elif spread is None and delivery.profile.shapes and not delivery.profile.out_of_range:
            yield CENTRE_MOVED(
                "No feature has usable coordinates, so the layer has no centre. Ask the supplier "
                "to export it again.",
                delivery.profile.shapes,
                level="fail",
            )
        if spread:
            yield from judge_centre(delivery, spread, self.max_distance)
        if changes:
            yield from judge_movement(delivery, changes, self.max_moved)
        elif not delivery.feed:
            yield from delivery.needs_reference(FEATURES_SHIFTED, FEATURES_MOVED)
        if home and strays:
            yield from judge_strays(delivery, home, strays)
        else:
            yield from delivery.needs_history(1, STRAY_FEATURES)
            if delivery.feed and spread:
                yield Fact("strays", find_strays(delivery, spread).total)
