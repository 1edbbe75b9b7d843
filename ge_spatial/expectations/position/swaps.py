"""Features whose x and y have changed places."""

from __future__ import annotations

import numpy as np

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features
from ge_spatial.core.profile import Spread
from ge_spatial.core.verdict import Code
from ge_spatial.expectations.crs import MOVEMENT, UNMATCHED, swap_would_mend
from ge_spatial.expectations.position.centre import apart, nearby
from ge_spatial.expectations.position.strays import at_zero, beyond

AXES_SWAPPED = Code("axes_swapped", "fail", rank=20, explains=("wrong_crs", *MOVEMENT, *UNMATCHED))

PARTLY = 0.02
"""Fewer features than this with x and y exchanged are strays."""


def count_swapped(delivery: Delivery) -> int:
    """How many features have x and y exchanged."""
    profile, before, crs = delivery.profile, delivery.before, delivery.measurement.crs
    if delivery.changes:
        moved = delivery.changes.moved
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
        as_given = apart(crs, home, profile.spread.centre)
        exchanged = apart(crs, home, profile.swapped_centre)
        if as_given > max(10 * exchanged, before.spread.rms / 2, nearby(crs, before.spread)):
            return profile.shapes
    return 0


def count_mirrored(delivery: Delivery, home: Spread, strays: Features) -> int:
    """How many strays would be back home with x and y exchanged, if that is many."""
    crs = delivery.measurement.crs
    count = int((~beyond(crs, home, strays, "y", "x") & ~at_zero(crs, strays)).sum())
    return count if count > max(2, PARTLY * delivery.profile.shapes, strays.total / 2) else 0
