"""Distances on the ground between shapes, in any CRS.

The nearest spot is found on a flat map that is true round about each shape, and the distance to
it is then measured on the ellipsoid.
"""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.arrays import POLYGON, Shapes, moved, parts, spans, threaded
from ge_spatial.core.topology.ground import centres, reach, scaled, scales
from ge_spatial.core.topology.seam import beyond, shifted

_BAND = 0.02
"""Shapes share a flat map while its proportions are right for them to within this."""
_MOST_EDGES = 32


def between(shapes: Shapes, others: Shapes, crs: Crs) -> Floats:
    """From each shape to its counterpart among the others."""
    middle = centres(shapes)
    if crs.period:
        turns = np.round((middle[:, 0] - centres(others)[:, 0]) / crs.period)
        round_the_back = np.flatnonzero(turns)
        direct = _between(shapes, others, middle, crs)
        turned = shifted(others[round_the_back], turns[round_the_back] * crs.period)
        back = _between(shapes[round_the_back], turned, middle[round_the_back], crs)
        direct[round_the_back] = np.minimum(direct[round_the_back], back)
        return direct
    return _between(shapes, others, middle, crs)


def _between(shapes: Shapes, others: Shapes, middle: Floats, crs: Crs) -> Floats:
    def measure(shapes: Shapes, others: Shapes, middle: Floats) -> Floats:
        matrices = scales(crs, middle)
        flat = (
            moved(s, lambda p, of: scaled(matrices[of], p - middle[of])) for s in (shapes, others)
        )
        ends = shapely.get_coordinates(shapely.shortest_line(*flat))
        back = np.asarray(np.linalg.inv(matrices), np.float64)
        start, stop = (scaled(back, ends[i::2]) + middle for i in (0, 1))
        return np.hypot(*crs.offsets(*start.T, *stop.T))

    return threaded(measure, shapes, others, middle)


def to_nearest(shapes: Shapes, others: Shapes, crs: Crs, search: float) -> Floats:
    """From each shape to the nearest outline among the others; infinite well beyond `search`."""
    distances = np.full(len(shapes), np.inf)
    if not len(shapes) or not len(others):
        return distances
    matrices, pieces = scales(crs, centres(shapes)), _chopped(others)
    west, _, east, _ = shapely.bounds(pieces).T
    again, shifts = beyond(west, east, crs.period, 2 * reach(matrices, search)[0])
    pieces = np.concatenate([pieces, shifted(pieces[again], shifts)])
    tree = shapely.STRtree(pieces)
    for band in _bands(matrices):
        margin = 2 * reach(matrices[band], search)
        window = shapely.total_bounds(shapes[band]) + np.concatenate([-margin, margin])
        near = pieces[tree.query(shapely.box(*window))]
        if len(near):
            shape, piece = _nearest(shapes[band], near, matrices[band[0]])
            distances[band[shape]] = between(shapes[band[shape]], near[piece], crs)
    return distances


def _nearest(shapes: Shapes, others: Shapes, matrix: Floats) -> Index:
    tree = shapely.STRtree(moved(others, lambda points, _: points @ matrix.T))

    def search(places: Index) -> Index:
        flat = moved(shapes[places], lambda points, _: points @ matrix.T)
        shape, other = tree.query_nearest(flat, all_matches=False)
        return np.array([places[shape], other])

    return threaded(search, np.arange(len(shapes)))


def _bands(matrices: Floats) -> list[Index]:
    """Groups of places with much the same map. A conformal projection has just one."""
    stretch = np.round(np.log(matrices[:, 0, 0] / matrices[:, 1, 1]) / _BAND)
    shear = np.round(matrices[:, 0, 1] / matrices[:, 1, 1] / _BAND)
    order = np.lexsort((stretch, shear))
    changes = (np.diff(stretch[order]) != 0) | (np.diff(shear[order]) != 0)
    return np.split(order, np.flatnonzero(changes) + 1)


def _chopped(shapes: Shapes) -> Shapes:
    """Points, and short stretches of the lines and rings, which an index can tell apart."""
    pieces, _ = parts(shapes)
    areas = shapely.get_dimensions(pieces) == POLYGON
    pieces = np.concatenate([pieces[~areas], shapely.get_rings(pieces[areas])])
    long = shapely.get_num_coordinates(pieces) > _MOST_EDGES
    sizes, points = shapely.get_num_coordinates(pieces[long]), shapely.get_coordinates(pieces[long])
    stops = np.cumsum(sizes)
    line, number = spans(0 * stops, (sizes - 2) // _MOST_EDGES + 1)
    starts = (stops - sizes)[line] + number * _MOST_EDGES
    stretch, place = spans(starts, np.minimum(starts + _MOST_EDGES + 1, stops[line]))
    stretches = shapely.linestrings(points[place], indices=stretch) if long.any() else pieces[:0]
    return np.concatenate([pieces[~long], stretches])
