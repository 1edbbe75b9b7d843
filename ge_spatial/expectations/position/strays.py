"""Features that lie far from the rest of the layer, or at (0, 0)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features, joined
from ge_spatial.core.history import ceiling, facts, runner_up
from ge_spatial.core.labels import Mask
from ge_spatial.core.profile import Spread
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Fact, Observation
from ge_spatial.core.wording import agree, counted, length
from ge_spatial.expectations.position.centre import nearby

STRAY_FEATURES = Code(
    "stray_features", "warn", rank=120, explains=("extent_changed", "outside_extent")
)


def find_strays(delivery: Delivery, home: Spread) -> Features:
    crs, changes = delivery.measurement.crs, delivery.changes

    def astray(rows: pa.Table) -> Mask:
        return at_zero(crs, Features.of(rows)) | beyond(crs, home, Features.of(rows))

    if changes is None:
        return delivery.measurement.snapshot.select(astray)
    # An outpost that is corrected by a few metres has not strayed.
    moved = changes.moved
    nudged = beyond(crs, home, moved, "old_x", "old_y")
    nudged &= moved.column("distance") < _reach(crs, home) / 3
    fresh = joined(changes.added, moved.where(~nudged))
    return fresh.where(astray(fresh.table))


def judge_strays(delivery: Delivery, home: Spread, strays: Features) -> Iterator[Observation]:
    crs, allowed = delivery.measurement.crs, 0.0
    if delivery.feed:  # a few bad fixes a day are the nature of some feeds
        yield Fact("strays", strays.total)
        allowed = _usual_strays(delivery)
    yield Gauge(label="Stray features", value=strays.total, high=int(allowed))
    if strays.total > allowed:
        where = f"over {length(_reach(crs, home), crs.unit)} from the centre of the layer"
        if (zero := at_zero(crs, strays)).any():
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


def _reach(crs: Crs, home: Spread) -> float:
    return 3 * home.r99 + nearby(crs, home)


def beyond(crs: Crs, home: Spread, features: Features, x: str = "x", y: str = "y") -> Mask:
    """Coordinates that are nowhere on the globe count as beyond."""
    xs, ys = features.column(x), features.column(y)
    near = crs.distances(home.centre, *crs.positions(xs, ys)) <= _reach(crs, home)
    return np.asarray(~near & np.isfinite(xs + ys))


def at_zero(crs: Crs, features: Features) -> Mask:
    return np.asarray((features.column("x") == 0) & (features.column("y") == 0) & crs.known)
