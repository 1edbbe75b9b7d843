"""How far the middle of the layer lies from where it usually does."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.geometry.spread import NEARBY
from ge_spatial.core.history import ENOUGH, runner_up
from ge_spatial.core.profile import Position, Spread
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.core.wording import length
from ge_spatial.expectations.extent import is_reshuffled

CENTRE_MOVED = Code("centre_moved", "warn", rank=110, explains=("extent_changed", "stray_features"))


def judge_centre(
    delivery: Delivery, spread: Spread, max_distance: float | None
) -> Iterator[Observation]:
    profile, crs = delivery.profile, delivery.measurement.crs
    usual = _usual_centre(delivery, spread.centre)
    if usual is None:
        yield from delivery.needs_baseline(CENTRE_MOVED)
        return
    distance = apart(crs, usual, spread.centre)
    noise = 4 * spread.rms / math.sqrt(profile.shapes)
    centres = _centres(delivery)
    if delivery.feed:  # its rows come in clusters, so the centre wanders more than chance says
        noise = max(noise, 2.5 * runner_up([apart(crs, usual, past) for past in centres]))
    elif max_distance is None:
        # Steady growth to one side is no drift, and a change of coverage is told once.
        last = apart(crs, centres[-1], spread.centre)
        distance = min(distance, last)
        noise = max(noise, 0 if is_reshuffled(delivery) else distance)
    limit = max_distance or max(nearby(crs, spread), noise)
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


def nearby(crs: Crs, spread: Spread) -> float:
    """A distance too small to mention. With no CRS, only the layer's own size gives a scale."""
    return NEARBY if crs.unit == "m" else spread.rms / 4


def apart(crs: Crs, one: Position, other: Position) -> float:
    return float(crs.distances(one, np.array([other[0]]), np.array([other[1]]))[0])
