"""Everything that is measured of a batch of geometries."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ge_spatial.core.crs import DEGREE_PRECISION, MILLIMETRE, Crs
from ge_spatial.core.features import Family, State
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import plane, seams, wkb
from ge_spatial.core.geometry.cells import Cells
from ge_spatial.core.geometry.curves import straightened
from ge_spatial.core.geometry.digests import exact_hashes, shape_digests
from ge_spatial.core.geometry.ground import Ground
from ge_spatial.core.geometry.proof import prove
from ge_spatial.core.geometry.tally import MAX_SRIDS, GeometryTally
from ge_spatial.core.geometry.validity import ASTRIDE, judge
from ge_spatial.core.geometry.wkb import Outline
from ge_spatial.core.labels import Lookup
from ge_spatial.core.settings import ScanSettings

_FAMILIES = np.full(wkb.TRIANGLE + 1, Family.POLYGON, np.uint8)
_FAMILIES[[wkb.POINT, wkb.MULTIPOINT]] = Family.POINT
_FAMILIES[[wkb.LINE, wkb.MULTILINE, wkb.ARCS, wkb.COMPOUND, wkb.MULTICURVE]] = Family.LINE
_FAMILIES[[0, wkb.COLLECTION]] = Family.NONE, Family.COLLECTION


@dataclass(frozen=True)
class GeometryBatch:
    columns: dict[str, Array]
    """The `FEATURE` columns from shape_a to state, and "exact", a hash of the bytes as given.

    Null and empty geometries share the digest 0, since a Shapefile cannot tell them apart.
    """
    faults: pa.Table
    """`validity.FAULT` for each invalid or unreadable geometry, in order."""
    tally: GeometryTally


class GeometryScan:
    """Measures batches of WKB, on any number of threads at once."""

    def __init__(
        self,
        crs: Crs,
        settings: ScanSettings,
        proven: NDArray[np.uint64] | None = None,
        spherical: bool = False,
    ) -> None:
        """`proven` holds the exact hashes of shapes that are known to be valid."""
        self._crs, self._spherical = crs, spherical
        self._ground = Ground(crs)
        self._proven = None if proven is None else Lookup(proven)
        self._traits = settings.directed, settings.measures
        self._grid = settings.precision or crs.grid
        self._height_grid = self._grid * (MILLIMETRE / DEGREE_PRECISION if crs.geographic else 1)

    def empty(self) -> GeometryTally:
        return GeometryTally(self._crs)

    def measure(self, column: pa.Array) -> GeometryBatch:
        with np.errstate(all="ignore"):  # any coordinate may be NaN, infinite or huge
            return self._measure(Outline.of(column))

    def digests(self, column: pa.Array) -> tuple[Array, Array]:
        """Only shape_b, and which geometries are null or empty. Much quicker than `measure`."""
        given = Outline.of(column)
        _, shape_b = self._digests(given, straightened(given), exact_hashes(given))
        return shape_b, shape_b == 0

    def _measure(self, given: Outline) -> GeometryBatch:
        plain = straightened(given)
        figures, exact = plane.figures_of(plain), exact_hashes(given)
        unwrapped = seams.unwrap(plain, figures, self._crs)
        present = figures[plane.VERTICES] > 0

        new = np.flatnonzero(present & (self._proven.find(exact) < 0) if self._proven else present)
        doubtful = plain.heads["problem"] != 0
        doubtful[new] = ~prove(plain, new, figures[plane.VERTICES])
        faults, unreadable = judge(given, plain, np.flatnonzero(doubtful), unwrapped)
        if self._spherical:  # such edges cross the antimeridian, and go round a pole, by right
            faults = faults.filter(pc.invert(pc.ends_with(faults["reason"], ASTRIDE)))
        state = np.full(len(exact), State.VALID, np.uint8)
        state[~present] = State.EMPTY
        state[given.heads["kind"] == 0] = State.NULL
        state[faults["index"].to_numpy()] = State.INVALID
        state[unreadable] = State.UNREADABLE
        figures[:, unreadable] = np.nan
        figures[plane.AREA :, unreadable] = 0

        size, measure, span = self._place(plain, figures, unwrapped)
        size[unreadable] = measure[unreadable] = 0
        shape_a, shape_b = self._digests(given, plain, exact)
        columns = {
            "shape_a": shape_a,
            "shape_b": shape_b,
            "x": figures[plane.X].copy(),
            "y": figures[plane.Y].copy(),
            "xmin": _rounded(figures[plane.XMIN], -1),
            "ymin": _rounded(figures[plane.YMIN], -1),
            "xmax": _rounded(figures[plane.XMAX], 1),
            "ymax": _rounded(figures[plane.YMAX], 1),
            "size": size,
            "measure": measure,
            "vertices": figures[plane.VERTICES].astype(np.uint32),
            "family": _FAMILIES[given.heads["kind"]] * present,
            "state": state,
            "exact": exact,
        }
        return GeometryBatch(columns, faults, self._tally(given, columns, figures, span))

    def _digests(self, given: Outline, plain: Outline, exact: Array) -> Array:
        """An arc is hashed by its given points, which rounding treats as it does any vertex."""
        arcs = given.holds(wkb.bits(wkb.ARCS))
        outline = straightened(given, math.inf) if arcs.any() else plain
        digests = shape_digests(outline, self._grid, self._height_grid, *self._traits)
        digests[:, np.flatnonzero(arcs)] *= np.uint64(3)
        broken = np.flatnonzero(plain.heads["problem"])
        digests[:, broken] = exact[broken]
        return digests

    def _place(
        self, plain: Outline, figures: Array, unwrapped: seams.Unwrapped | None
    ) -> tuple[Array, Array, Array]:
        """Size, measure and unbroken range of x. Mends the centroids that a seam has torn."""
        size, measure = np.zeros((2, figures.shape[1]), np.float32)
        span = figures[[plane.XMIN, plane.XMAX]]
        if plain.holds(~wkb.bits(wkb.POINT)).any():
            stretch = self._ground.stretch(figures[plane.X], figures[plane.Y])
            size[:], measure[:] = _on_ground(plain, figures, stretch)
        if unwrapped:
            rows, polar, period = unwrapped.rows, unwrapped.poles != 0, self._crs.period
            flat = plane.figures_of(unwrapped.outline)
            x, y = figures[: plane.XMIN, rows] = seams.centroids(unwrapped, flat, period)
            stretch = self._ground.stretch(x, y)
            stretch[0, polar] = stretch[2, polar]
            size[rows], measure[rows] = _on_ground(unwrapped.outline, flat, stretch)
            span[:, rows] = flat[[plane.XMIN, plane.XMAX]]
            span[:, rows[polar]] = [[0], [period]]
        return size, measure, span

    def _tally(
        self, given: Outline, columns: dict[str, Array], figures: Array, span: Array
    ) -> GeometryTally:
        x, y, readable = columns["x"], columns["y"], columns["vertices"] > 0
        if not (placed := np.isfinite(x)).all():
            x, y = x[placed], y[placed]
        counts = {
            **{state.name: np.count_nonzero(columns["state"] == state.value) for state in State},
            **{kind.name: np.count_nonzero(columns["family"] == kind.value) for kind in Family},
            "vertices": columns["vertices"].sum(dtype=np.int64),
            "z": np.count_nonzero(given.heads["z"] & readable),
            "m": np.count_nonzero(given.heads["m"] & readable),
            "arcs": np.count_nonzero(given.holds(wkb.bits(wkb.ARCS)) & readable),
            "surfaces": np.count_nonzero(given.holds(wkb.SURFACES) & readable),
            "outside": self._ground.count_outside(x, y),
            "outside swapped": self._ground.count_outside(y, x),
        }
        srids = given.heads["srid"]
        codes, totals = np.unique(srids[(srids > 0) & readable], return_counts=True)
        west, east = span + self._crs.period * (span[0] < 0)
        lows = figures[plane.XMIN], figures[plane.YMIN], west
        highs = figures[plane.XMAX], figures[plane.YMAX], east
        return GeometryTally(
            self._crs,
            Counter({name: int(count) for name, count in counts.items()}),
            Counter(dict(zip(codes[:MAX_SRIDS].tolist(), totals.tolist(), strict=False))),
            np.array([np.fmin.reduce(side, initial=np.inf) for side in lows]),
            np.array([np.fmax.reduce(side, initial=-np.inf) for side in highs]),
            Cells.of(x, y),
        )


def _on_ground(outline: Outline, figures: Array, stretch: Array) -> tuple[Array, Array]:
    """The diagonal of each shape's bounds, and its area or else its length. NaN becomes 0."""
    xx, xy, yy = stretch
    width, height = figures[plane.XMAX : plane.AREA] - figures[plane.XMIN : plane.XMAX]
    measure = figures[plane.AREA] * np.sqrt(xx * yy - xy * xy)
    if not np.all(figures[plane.AREA]):
        measure = np.where(figures[plane.AREA], measure, plane.lengths_of(outline, stretch))
    return np.fmax(np.sqrt(xx * width**2 + yy * height**2), 0), np.fmax(measure, 0)


def _rounded(values: Array, direction: int) -> Array:
    """The nearest float32 on the given side."""
    single = values.astype(np.float32)
    short = single < values if direction > 0 else single > values
    bits = single.view(np.int32)
    bits += (bits >> 31 | 1) * (direction * short.view(np.int8))
    return single
