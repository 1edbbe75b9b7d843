"""Where a layer lies, from the mean place and the count of each of its cells."""

from __future__ import annotations

import math

import numpy as np

from ge_spatial.core import globe
from ge_spatial.core.crs import Crs
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.profile import Density, Position, Spread

NEARBY = 5566
"""Metres that are too few to make a stray of anything: 0.05° at the equator."""
_MAX_DENSITY_CELLS = 1024


class Places:
    """Weighted positions. Those that are nowhere on the globe are left out."""

    def __init__(self, crs: Crs, x: Array, y: Array, counts: Array) -> None:
        lon, lat = crs.positions(x, y)
        somewhere = np.isfinite(lon) & np.isfinite(lat)
        self._crs = crs
        self._lon, self._lat, self._counts = lon[somewhere], lat[somewhere], counts[somewhere]

    def spread(self) -> Spread | None:
        if not len(self._counts):
            return None
        on_globe = self._crs.unit == "m"
        points = (globe.to_vectors if on_globe else lambda *axes: np.array(axes))(
            self._lon, self._lat
        )
        median = np.array([self._quantile(axis, 0.5) for axis in points])
        apart = np.linalg.norm(points - median[:, None], axis=0)
        near = apart <= 3 * self._quantile(apart, 0.95) + (NEARBY / globe.RADIUS if on_globe else 0)
        mean = np.average(points[:, near], axis=1, weights=self._counts[near])
        centre: Position = globe.from_vector(mean) if on_globe else (mean[0], mean[1])
        distances = self._crs.distances(centre, self._lon, self._lat)
        return Spread(
            centre=centre,
            rms=math.sqrt(np.average(distances[near] ** 2, weights=self._counts[near])),
            r95=self._quantile(distances, 0.95),
            r99=self._quantile(distances, 0.99),
        )

    def density(self, spread: Spread) -> Density:
        """About 32 cells across the bulk of the layer, or fewer if outliers take too many."""
        reach = math.degrees(spread.r95 / globe.RADIUS) if self._crs.unit == "m" else spread.r95
        cell = 2.0 ** math.ceil(math.log2(max(reach / 20, 1e-6)))
        while True:
            places = np.floor(self._lon / cell) + 1j * np.floor(self._lat / cell)
            filled, which = np.unique(places, return_inverse=True)
            if len(filled) <= _MAX_DENSITY_CELLS:
                cells = np.column_stack(
                    [filled.real, filled.imag, np.bincount(which, self._counts)]
                )
                return Density(cell=cell, cells=cells.astype(np.int64).tolist())
            cell *= 2

    def _quantile(self, values: Array, share: float) -> float:
        order = np.argsort(values)
        below = np.cumsum(self._counts[order])
        return float(values[order[np.searchsorted(below, share * below[-1])]])
