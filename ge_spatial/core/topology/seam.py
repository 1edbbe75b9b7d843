"""The antimeridian. Shapes are cut along it, so that plane geometry holds for all of them."""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.arrays import Shapes, collected, dissolved, moved, parts, repaired

_SLACK = 1e-12
"""A share of the way round the globe: 0.04 mm."""
_LONGEST_EDGE = 0.75
"""A longer edge goes the short way round instead, unless it runs from seam to seam."""


def settled(shapes: Shapes, period: float) -> Shapes:
    """With every x between -period / 2 and period / 2. Most layers are that already."""
    if not period:
        return shapes
    west, _, east, _ = shapely.bounds(shapes).T
    astray = np.maximum(-west, east) > period * (0.5 + _SLACK)
    chosen = np.flatnonzero(astray | (east - west > period * _LONGEST_EDGE))
    if len(chosen):
        shapes = shapes.copy()
        shapes[chosen] = _cut(shapes[chosen], period)
    return shapes


def wrapped(x: Floats, period: float) -> Floats:
    """As `settled`, for points."""
    if not period:
        return x
    return np.where(np.abs(x) > period * (0.5 + _SLACK), x - period * np.round(x / period), x)


def shifted(shapes: Shapes, by: Floats) -> Shapes:
    return moved(shapes, lambda points, of: points + by[of, None] * [1, 0])


def beyond(west: Floats, east: Floats, period: float, reach: float) -> tuple[Index, Floats]:
    """The things within reach of the seam, and the shifts that put them on its other side."""
    near = [west < reach - period / 2, east > period / 2 - reach]
    places = [np.flatnonzero(side & (period > 0)) for side in near]
    return np.concatenate(places), np.repeat([period, -period], [len(side) for side in places])


def _cut(shapes: Shapes, period: float) -> Shapes:
    pieces, owners = parts(shapes)
    pieces = repaired(unwrapped(pieces, period))
    west, south, east, north = shapely.bounds(pieces).T
    first = np.floor(west / period + 0.5 + _SLACK)
    last = np.ceil(east / period - 0.5 - _SLACK)
    first = np.where(np.maximum(-west, east) <= period * (0.5 + _SLACK), 0, first)
    across = np.flatnonzero(last > first)
    strip = shapely.box(-period / 2, south[across] - 1, period / 2, north[across] + 1)
    rest = shapely.intersection(shifted(pieces[across], -period * (first[across] + 1)), strip)
    pieces = shifted(pieces, -period * first)
    pieces[across] = shapely.intersection(pieces[across], strip)
    owners = np.concatenate([owners, owners[across]])
    order = np.argsort(owners, kind="stable")
    whole = collected(np.concatenate([pieces, rest])[order], owners[order], len(shapes))
    areas = shapely.get_dimensions(whole) == 2
    whole[areas] = dissolved(whole[areas])
    return whole


def unwrapped(pieces: Shapes, period: float) -> Shapes:
    """Single geometries, with x running on past the seam where an edge crosses it."""
    if not period:
        return pieces
    points, owners = shapely.get_coordinates(pieces, return_index=True)
    steps = np.diff(points[:, 0], prepend=0) / period
    crosses = (np.abs(steps) > _LONGEST_EDGE) & (np.abs(np.abs(steps) - 1) > _SLACK)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    turns = np.cumsum(np.where(crosses, -np.round(steps), 0))
    turns -= turns[starts][owners]
    # A ring that does not come back goes round a pole, and is left as it is drawn.
    polygons = np.flatnonzero(shapely.get_dimensions(pieces) == 2)
    rings, of = shapely.get_rings(pieces[polygons], return_index=True)
    sizes = shapely.get_num_coordinates(rings)
    places = np.flatnonzero(np.isin(owners, polygons))
    ends = np.cumsum(sizes)
    polar = polygons[of[turns[places[ends - 1]] != turns[places[ends - sizes]]]]
    turns[np.isin(owners, polar)] = 0
    points[:, 0] += turns * period
    return moved(pieces, lambda *_: points)
