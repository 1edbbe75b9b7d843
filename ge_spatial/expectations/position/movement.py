"""Features that are somewhere else than in the reference, together or each on its own."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ge_spatial.core.changes import Changes
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features
from ge_spatial.core.record import Gauge
from ge_spatial.core.translation import translation
from ge_spatial.core.verdict import Code, Observation, labelled
from ge_spatial.core.wording import counted, length, percent
from ge_spatial.expectations.crs import MOVEMENT, UNMATCHED

FEATURES_SHIFTED = Code("features_shifted", "fail", rank=50, explains=MOVEMENT)
FEATURES_MOVED = Code("features_moved", "warn", rank=170, explains=("bulk_change",))

COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


def judge_movement(
    delivery: Delivery, changes: Changes, max_moved: float | None
) -> Iterator[Observation]:
    counts = changes.counts
    retained = max(counts.retained, 1)
    usual = delivery.history.baseline(
        lambda run: run.changes.moved / max(run.changes.retained, 1) if run.changes else None
    )
    limit = max_moved
    if limit is None:
        limit = max(2 / retained, 0.1 * delivery.history.gap, 3 * (usual or 0))
    share = counts.moved / retained
    yield Gauge(
        label="Features moved", value=share, high=limit, unit="share", high_setting="max_moved"
    )
    moved = changes.moved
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
