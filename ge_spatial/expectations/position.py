"""Where the layer and its features lie."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ge_spatial.core.changes import Changes
from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features, joined
from ge_spatial.core.profile import Position, Spread
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.core.wording import agree, counted, length, percent
from ge_spatial.expectations.crs import MOVEMENT, UNMATCHED, ExpectCrsToBeRight, swap_would_mend
from ge_spatial.expectations.validity import ExpectGeometryToBePresent
from ge_spatial.plugin.expectation import Field, SpatialExpectation

AXES_SWAPPED = Code("axes_swapped", "fail", rank=20, explains=("wrong_crs", *MOVEMENT, *UNMATCHED))
FEATURES_SHIFTED = Code("features_shifted", "fail", rank=50, explains=MOVEMENT)
CENTRE_MOVED = Code("centre_moved", "warn", rank=110, explains=("extent_changed",))
STRAY_FEATURES = Code("stray_features", "warn", rank=120, explains=("extent_changed",))
FEATURES_MOVED = Code("features_moved", "warn", rank=170, explains=("bulk_change",))

NEARBY = 5566
"""0.05° at the equator, in metres."""


class ExpectCentroidToBeStable(SpatialExpectation):
    """Expect the layer, and each feature in it, to stay where it was."""

    max_distance: float | None = Field(default=None, gt=0)
    """How far the centre may lie from its baseline, in metres. Default: from the layer's spread."""
    max_moved: float | None = Field(default=None, ge=0, le=1)
    """The share of retained features that may move. Default: from the layer's history."""

    standard = True
    guards = (ExpectCrsToBeRight, ExpectGeometryToBePresent)

    def sentence(self) -> str:
        return "The layer and its features must stay where they were."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        spread, before, changes = delivery.profile.spread, delivery.before, delivery.changes
        if swapped := _swapped(delivery):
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
            yield from self._centre(delivery, spread)
        if changes:
            yield from self._movement(delivery, changes)
        else:
            yield from delivery.needs_reference(FEATURES_SHIFTED, FEATURES_MOVED)
        if before and before.spread and before.unit == delivery.profile.unit:
            yield from _strays(delivery, before.spread)
        else:
            yield from delivery.needs_history(1, STRAY_FEATURES)

    def _centre(self, delivery: Delivery, spread: Spread) -> Iterator[Observation]:
        profile, crs = delivery.profile, delivery.measurement.crs
        usual = _usual_centre(delivery)
        if usual is None:
            yield from delivery.needs_baseline(CENTRE_MOVED)
            return
        distance = _distance(crs, usual, spread.centre)
        noise = 4 * spread.rms / math.sqrt(profile.shapes)
        limit = self.max_distance or max(_nearby(crs, spread), noise)
        yield Gauge(
            label="Centre's distance from its baseline",
            value=distance,
            high=limit,
            unit=profile.unit,
            high_setting="max_distance",
        )
        if distance > limit:
            yield CENTRE_MOVED(
                f"The centre of the layer lies {length(distance, profile.unit)} from where it "
                f"usually does; up to {length(limit, profile.unit)} is normal. Check whether an "
                "area was added or left out.",
                profile.shapes,
                level="fail" if delivery.feed else "warn",
            )

    def _movement(self, delivery: Delivery, changes: Changes) -> Iterator[Observation]:
        counts, unit = changes.counts, delivery.profile.unit
        retained = max(counts.retained, 1)
        usual = delivery.history.baseline(
            lambda run: run.changes.moved / max(run.changes.retained, 1) if run.changes else None
        )
        limit = self.max_moved
        if limit is None:
            limit = max(2 / retained, 0.1 * delivery.history.gap, 3 * (usual or 0))
        share = counts.moved / retained
        yield Gauge(
            label="Features moved", value=share, high=limit, unit="share", high_setting="max_moved"
        )
        moved = _moved(changes)
        if _moved_together(changes):
            typical = length(float(np.median(moved.column("distance"))), unit)
            yield FEATURES_SHIFTED(
                f"{counts.moved:,} of {counted(retained)} moved together, typically by {typical}"
                f"{_heading(changes)}. Ask the supplier about a change of datum or projection.",
                moved,
            )
        elif share > limit:
            typical = length(float(np.median(moved.column("distance"))), unit)
            yield FEATURES_MOVED(
                f"{counted(counts.moved)} ({percent(share)}) moved, typically by {typical} and "
                "not all one way. Ask the supplier whether the layer was surveyed or geocoded anew.",
                moved,
            )


def _swapped(delivery: Delivery) -> int:
    """How many features have x and y exchanged."""
    profile, before, crs = delivery.profile, delivery.before, delivery.measurement.crs
    if delivery.changes:
        moved = _moved(delivery.changes)
        x, y, old_x, old_y = (moved.column(name) for name in ("x", "y", "old_x", "old_y"))
        mirrored = int((np.hypot(x - old_y, y - old_x) < 0.01 * np.hypot(x - old_x, y - old_y)).sum())
        if mirrored > max(2, 0.02 * delivery.changes.counts.retained):
            return mirrored
    if swap_would_mend(delivery):
        return profile.shapes
    if before and before.spread and profile.spread and profile.swapped_centre:
        home = before.spread.centre
        as_given = _distance(crs, home, profile.spread.centre)
        exchanged = _distance(crs, home, profile.swapped_centre)
        if as_given > max(10 * exchanged, before.spread.rms / 2, _nearby(crs, before.spread)):
            return profile.shapes
    return 0


def _moved(changes: Changes) -> Features:
    return changes.changed.where(changes.changed.column("moved"))


def _moved_together(changes: Changes) -> bool:
    """A simplified layer moves too, so the features must have kept their form, or gone far."""
    movement = changes.movement
    if min(movement.compared, changes.counts.moved) < 3:
        return False
    one_way = math.hypot(movement.median_east, movement.median_north) > 1
    rigid = movement.median_distance > 1 and (one_way or movement.median_distance > 10)
    half = movement.compared / 2
    return (movement.same_form >= half and rigid) or movement.far >= half


def _heading(changes: Changes) -> str:
    east, north = changes.movement.median_east, changes.movement.median_north
    if not math.hypot(east, north) > 0.7 * changes.movement.median_distance:
        return ""
    points = "north north-east east south-east south south-west west north-west".split()  # noqa: SIM905
    return f" to the {points[round(math.atan2(east, north) / (math.pi / 4)) % 8]}"


def _strays(delivery: Delivery, home: Spread) -> Iterator[Observation]:
    crs, changes = delivery.measurement.crs, delivery.changes
    reach = 3 * home.r99 + _nearby(crs, home)
    fresh = joined(changes.added, _moved(changes)) if changes else None
    fresh = fresh or delivery.measurement.snapshot.select()
    x, y = fresh.column("x"), fresh.column("y")
    at_zero = (x == 0) & (y == 0) & crs.known
    strays = fresh.where(at_zero | (crs.distances(home.centre, *crs.positions(x, y)) > reach))
    if strays.total:
        where = f"over {length(reach, crs.unit)} from the centre of the layer"
        if at_zero.any():
            where = "at (0, 0)" if at_zero.sum() == strays.total else f"at (0, 0) or {where}"
        yield STRAY_FEATURES(
            f"{counted(strays.total)} {agree(strays.total, 'lies', 'lie')} {where}. "
            "Look for failed geocoding or mistyped coordinates.",
            strays,
        )


def _usual_centre(delivery: Delivery) -> Position | None:
    """The median of the recent centres, with longitudes taken from today's side of 180°."""
    profile = delivery.profile
    assert profile.spread
    start = profile.spread.centre[0]

    def median(axis: int) -> float | None:
        return delivery.history.baseline(
            lambda run: (
                unwrapped(run.profile.spread.centre)[axis]
                if run.profile.spread and run.profile.unit == profile.unit
                else None
            )
        )

    def unwrapped(centre: Position) -> Position:
        x, y = centre
        return (start + (x - start + 180) % 360 - 180, y) if profile.unit == "m" else centre

    x, y = median(0), median(1)
    return None if x is None or y is None else (x, y)


def _nearby(crs: Crs, spread: Spread) -> float:
    """A distance too small to mention. With no CRS, only the layer's own size gives a scale."""
    return NEARBY if crs.unit == "m" else spread.rms / 4


def _distance(crs: Crs, one: Position, other: Position) -> float:
    return float(crs.distances(one, np.array([other[0]]), np.array([other[1]]))[0])
