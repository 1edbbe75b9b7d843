"""Where the layer and its features lie."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ge_spatial.core.changes import Changes
from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features, joined
from ge_spatial.core.geometry.spread import NEARBY
from ge_spatial.core.history import ENOUGH, ceiling, facts, runner_up
from ge_spatial.core.labels import Mask
from ge_spatial.core.profile import Position, Spread
from ge_spatial.core.record import Gauge
from ge_spatial.core.translation import translation
from ge_spatial.core.verdict import Code, Fact, Observation, labelled
from ge_spatial.core.wording import agree, counted, length, percent
from ge_spatial.expectations.crs import MOVEMENT, UNMATCHED, ExpectCrsToBeRight, swap_would_mend
from ge_spatial.expectations.extent import is_reshuffled
from ge_spatial.plugin.expectation import Field, SpatialExpectation

AXES_SWAPPED = Code("axes_swapped", "fail", rank=20, explains=("wrong_crs", *MOVEMENT, *UNMATCHED))
FEATURES_SHIFTED = Code("features_shifted", "fail", rank=50, explains=MOVEMENT)
CENTRE_MOVED = Code("centre_moved", "warn", rank=110, explains=("extent_changed", "stray_features"))
STRAY_FEATURES = Code(
    "stray_features", "warn", rank=120, explains=("extent_changed", "outside_extent")
)
FEATURES_MOVED = Code("features_moved", "warn", rank=170, explains=("bulk_change",))

PARTLY = 0.02
"""Fewer features than this with x and y exchanged are strays."""
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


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
        strays = _strays(delivery, home) if home else None
        if swapped := _swapped(delivery) or (home and strays and _mirrored(delivery, home, strays)):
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
        elif not delivery.feed:
            yield from delivery.needs_reference(FEATURES_SHIFTED, FEATURES_MOVED)
        if home and strays:
            yield from _judge_strays(delivery, home, strays)
        else:
            yield from delivery.needs_history(1, STRAY_FEATURES)
            if delivery.feed and spread:
                yield Fact("strays", _strays(delivery, spread).total)

    def _centre(self, delivery: Delivery, spread: Spread) -> Iterator[Observation]:
        profile, crs = delivery.profile, delivery.measurement.crs
        usual = _usual_centre(delivery, spread.centre)
        if usual is None:
            yield from delivery.needs_baseline(CENTRE_MOVED)
            return
        distance = _distance(crs, usual, spread.centre)
        noise = 4 * spread.rms / math.sqrt(profile.shapes)
        centres = _centres(delivery)
        if delivery.feed:  # its rows come in clusters, so the centre wanders more than chance says
            noise = max(noise, 2.5 * runner_up([_distance(crs, usual, past) for past in centres]))
        elif self.max_distance is None:
            # Steady growth to one side is no drift, and a change of coverage is told once.
            last = _distance(crs, centres[-1], spread.centre)
            distance = min(distance, last)
            noise = max(noise, 0 if is_reshuffled(delivery) else distance)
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
        counts = changes.counts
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
        steps = moved.column("distance").round(1)
        moved = moved.with_reasons(labelled("moved ", steps, f" {delivery.profile.unit}"))
        if _moved_together(changes):
            yield FEATURES_SHIFTED(
                f"{counts.moved:,} of {counted(retained)} moved {_way(delivery, moved)}. Ask the "
                "supplier about a change of datum, projection or geocoder.",
                moved,
            )
        elif step := _shift_without_ids(delivery, changes):
            yield FEATURES_SHIFTED(
                f"{counted(counts.dropped)} moved {_together(*step, delivery.profile.unit)}, too "
                "far to be matched without ids. Ask the supplier about a change of datum or "
                "projection.",
                changes.added,
                explains=(*MOVEMENT, *UNMATCHED),
            )
        elif share > limit:
            yield FEATURES_MOVED(
                f"{counted(counts.moved)} ({percent(share)}) moved {_way(delivery, moved)}. Ask "
                "the supplier whether they were surveyed or geocoded anew.",
                moved,
            )


def _swapped(delivery: Delivery) -> int:
    """How many features have x and y exchanged."""
    profile, before, crs = delivery.profile, delivery.before, delivery.measurement.crs
    if delivery.changes:
        moved = _moved(delivery.changes)
        x, y, old_x, old_y = (moved.column(name) for name in ("x", "y", "old_x", "old_y"))
        mirrored = int(
            (np.hypot(x - old_y, y - old_x) < 0.01 * np.hypot(x - old_x, y - old_y)).sum()
        )
        if mirrored > max(2, PARTLY * delivery.changes.counts.retained):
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


def _way(delivery: Delivery, moved: Features) -> str:
    """Such as "together, about 120 m to the east"."""
    profile, before, some = delivery.profile, delivery.before, Features.of(moved.table[:10_000])
    typical = float(np.median(some.column("distance")))
    far = length(typical, profile.unit)
    if before is None or before.crs != profile.crs:
        return f"by about {far}"
    ends = (some.column(name) for name in ("old_x", "old_y", "x", "y"))
    east, north = np.nanmedian(delivery.measurement.crs.offsets(*ends), axis=1)
    if not math.hypot(east, north) > 0.7 * typical:
        return f"in all directions, typically by {far}"
    return _together(east, north, profile.unit)


def _together(east: float, north: float, unit: str) -> str:
    heading = COMPASS[round(math.atan2(east, north) / (math.pi / 4)) % 8]
    return f"together, about {length(math.hypot(east, north), unit)} to the {heading}"


def _shift_without_ids(delivery: Delivery, changes: Changes) -> tuple[float, float] | None:
    counts, before = changes.counts, delivery.before
    same_crs = before is not None and before.crs == delivery.profile.crs
    if (
        counts.matched_by == "id"
        or not same_crs
        or min(counts.dropped, counts.added) < counts.retained
    ):
        return None
    return translation(changes.dropped, changes.added, delivery.measurement.crs)


def _reach(crs: Crs, home: Spread) -> float:
    return 3 * home.r99 + _nearby(crs, home)


def _beyond(crs: Crs, home: Spread, features: Features, x: str = "x", y: str = "y") -> Mask:
    """Coordinates that are nowhere on the globe count as beyond."""
    xs, ys = features.column(x), features.column(y)
    near = crs.distances(home.centre, *crs.positions(xs, ys)) <= _reach(crs, home)
    return np.asarray(~near & np.isfinite(xs + ys))


def _at_zero(crs: Crs, features: Features) -> Mask:
    return np.asarray((features.column("x") == 0) & (features.column("y") == 0) & crs.known)


def _strays(delivery: Delivery, home: Spread) -> Features:
    crs, changes = delivery.measurement.crs, delivery.changes

    def astray(rows: pa.Table) -> Mask:
        return _at_zero(crs, Features.of(rows)) | _beyond(crs, home, Features.of(rows))

    if changes is None:
        return delivery.measurement.snapshot.select(astray)
    # An outpost that is corrected by a few metres has not strayed.
    moved = _moved(changes)
    nudged = _beyond(crs, home, moved, "old_x", "old_y")
    nudged &= moved.column("distance") < _reach(crs, home) / 3
    fresh = joined(changes.added, moved.where(~nudged))
    return fresh.where(astray(fresh.table))


def _mirrored(delivery: Delivery, home: Spread, strays: Features) -> int:
    """How many strays would be back home with x and y exchanged, if that is many."""
    crs = delivery.measurement.crs
    count = int((~_beyond(crs, home, strays, "y", "x") & ~_at_zero(crs, strays)).sum())
    return count if count > max(2, PARTLY * delivery.profile.shapes, strays.total / 2) else 0


def _judge_strays(delivery: Delivery, home: Spread, strays: Features) -> Iterator[Observation]:
    crs, allowed = delivery.measurement.crs, 0.0
    if delivery.feed:  # a few bad fixes a day are the nature of some feeds
        yield Fact("strays", strays.total)
        allowed = _usual_strays(delivery)
    yield Gauge(label="Stray features", value=strays.total, high=int(allowed))
    if strays.total > allowed:
        where = f"over {length(_reach(crs, home), crs.unit)} from the centre of the layer"
        if (zero := _at_zero(crs, strays)).any():
            where = "at (0, 0)" if zero.all() else f"at (0, 0) or {where}"
        yield STRAY_FEATURES(
            f"{counted(strays.total)} {agree(strays.total, 'lies', 'lie')} {where}. "
            "Look for failed geocoding or mistyped coordinates.",
            strays.with_reasons(np.where(zero, "at (0, 0)", "far from the layer")),
        )


def _usual_strays(delivery: Delivery) -> float:
    counts = [
        count * delivery.profile.rows / max(run.profile.rows, 1)
        for run in delivery.history.recent
        for count in facts(run, "strays")
    ]
    habit = runner_up(counts) or (counts and not delivery.history.settled and counts[0])
    return max(ceiling(counts), 3 * float(np.mean(counts)) + 4) if habit else 0


def _centres(delivery: Delivery) -> list[Position]:
    past = (run.profile for run in delivery.history.recent)
    return [
        each.spread.centre for each in past if each.spread and each.unit == delivery.profile.unit
    ]


def _usual_centre(delivery: Delivery, today: Position) -> Position | None:
    """The median of the recent centres, with longitudes taken from today's side of 180°."""
    centres = np.array(_centres(delivery))
    if len(centres) < ENOUGH:
        return None
    if delivery.profile.unit == "m":
        centres[:, 0] = today[0] + (centres[:, 0] - today[0] + 180) % 360 - 180
    x, y = np.median(centres, axis=0)
    return float(x), float(y)


def _nearby(crs: Crs, spread: Spread) -> float:
    """A distance too small to mention. With no CRS, only the layer's own size gives a scale."""
    return NEARBY if crs.unit == "m" else spread.rms / 4


def _distance(crs: Crs, one: Position, other: Position) -> float:
    return float(crs.distances(one, np.array([other[0]]), np.array([other[1]]))[0])
