"""How far retained features moved, in a form that adds up across batches."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.changes import Movement
from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import RADIUS, Floats
from ge_spatial.core.labels import Mask, column
from ge_spatial.core.matching.terms import Terms

FORM_TOLERANCE = 0.01
FAR_MARGIN = 10.0


@dataclass(frozen=True)
class Histogram:
    """Values counted to about five significant digits, which bounds its size."""

    values: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, values: Floats) -> Histogram:
        bits = np.clip(values, -1e30, 1e30).astype(np.float32).view(np.uint32)
        rounded = (bits + np.uint32(0x80)) & np.uint32(0xFFFFFF00)
        return cls(*np.unique(rounded.view(np.float32), return_counts=True))

    def __add__(self, other: Histogram) -> Histogram:
        values, which = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(which, np.append(self.counts, other.counts), len(values))
        return Histogram(values, counts.astype(np.int64))

    def median(self) -> float:
        total = int(self.counts.sum())
        if not total:
            return 0.0
        middle = np.searchsorted(np.cumsum(self.counts), [(total - 1) // 2, total // 2], "right")
        return float(self.values[middle].mean())


@dataclass(frozen=True)
class MovementTally:
    compared: int = 0
    far: int = 0
    distance: Histogram = field(default_factory=Histogram)
    east: Histogram = field(default_factory=Histogram)
    north: Histogram = field(default_factory=Histogram)

    @classmethod
    def still(cls, count: int) -> MovementTally:
        """Features with a centroid, whose shape did not change."""
        zeros = Histogram(np.zeros(1, np.float32), np.array([count]))
        return cls(count, 0, zeros, zeros, zeros)

    def __add__(self, other: MovementTally) -> MovementTally:
        return MovementTally(
            self.compared + other.compared,
            self.far + other.far,
            self.distance + other.distance,
            self.east + other.east,
            self.north + other.north,
        )

    def summary(self) -> Movement:
        distance, east, north = (part.median() for part in (self.distance, self.east, self.north))
        same_form = int(self.distance.counts.sum())
        return Movement(self.compared, same_form, distance, east, north, self.far)


def has_centroid(rows: pa.RecordBatch) -> Mask:
    return np.asarray(np.isfinite(column(rows, "x")) & np.isfinite(column(rows, "y")))


def measure_moves(
    old: pa.RecordBatch, new: pa.RecordBatch, reshaped: Mask, terms: Terms
) -> tuple[Floats, MovementTally]:
    """How far each pair moved, or NaN where that cannot be said, and the tally of it."""
    east, north = np.where(has_centroid(old) & has_centroid(new), 0.0, np.full((2, 1), np.nan))
    was, now = (column(rows, "size").astype(np.float64) for rows in (old, new))
    with np.errstate(invalid="ignore", over="ignore"):
        ends = (column(rows, axis)[reshaped] for rows in (old, new) for axis in "xy")
        east[reshaped], north[reshaped] = _offsets(terms, *ends)
        distance = np.hypot(east, north)
        if not terms.same_crs:
            # A centroid is taken in the plane, so a large feature's depends on the projection.
            explained = distance < was**2 / RADIUS
            east[explained] = north[explained] = distance[explained] = 0
        compared = np.isfinite(distance)
        same_form = compared & (column(old, "vertices") == column(new, "vertices"))
        same_form &= ~(reshaped & (np.abs(now - was) > FORM_TOLERANCE * was))
    tally = MovementTally(
        int(compared.sum()),
        int((compared & (distance > was + FAR_MARGIN)).sum()),
        *(Histogram.of(part[same_form]) for part in (distance, east, north)),
    )
    return np.where(compared, distance, np.nan), tally


def _offsets(terms: Terms, *ends: Floats) -> tuple[Floats, Floats]:
    x0, y0, x1, y1 = ends
    if terms.same_crs:
        return terms.new.crs.offsets(x0, y0, x1, y1)
    if terms.old.crs.unit != "m" or terms.new.crs.unit != "m":
        return np.full(len(x0), np.nan), np.full(len(x0), np.nan)
    start, end = terms.old.crs.positions(x0, y0), terms.new.crs.positions(x1, y1)
    return Crs.of("OGC:CRS84").offsets(*start, *end)
