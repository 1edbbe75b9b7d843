"""Ground that a layer's polygons enclose and do not cover.

An edge that two neighbours share runs one way in one and the other way in the other. Once such
pairs are struck out, what is left outlines the layer, its gaps and its overlaps: in a sound
coverage, a small part of all the edges.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ge_spatial.core.compiling import kernel
from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.arrays import (
    POINT,
    POLYGON,
    Shapes,
    each_slice,
    firsts,
    grown,
    local_union,
    parts,
    repaired,
    threaded,
)
from ge_spatial.core.topology.boxes import Boxes, boxes_round, index, next_box
from ge_spatial.core.topology.edges import closest, nearby, point_labels, rings_of
from ge_spatial.core.topology.ground import greatest_scale, noise, noise_margin, wide_parts, wider
from ge_spatial.core.topology.seam import settled, unwrapped

Integers = NDArray[np.signedinteger[Any]]


class Outline(NamedTuple):
    points: Floats
    starts: Integers
    ends: Integers
    weights: Integers
    """How many more polygons lie on an edge's left than on its right."""


def find_gaps(shapes: Shapes, broken: Shapes, crs: Crs, tolerance: float) -> Shapes:
    """Those that are somewhere wider than the tolerance.

    A broken polygon covers its repaired shape, and its convex hull too where a gap runs along it:
    a bow tie leaves two triangles bare that are no fault of the coverage.
    """
    polygons = unwrapped(parts(broken, POLYGON)[0], crs.period)
    mended = settled(repaired(polygons), crs.period)
    hulls = settled(repaired(shapely.convex_hull(polygons)), crs.period)
    gaps = _uncovered(np.concatenate([shapes, mended]), crs, tolerance)
    outlines = shapely.STRtree(np.where(shapely.is_empty(mended), hulls, mended))
    along = outlines.query(gaps, "dwithin", noise_margin(crs, gaps))
    return _remainder(gaps, hulls, along, crs, tolerance)


def _uncovered(shapes: Shapes, crs: Crs, tolerance: float) -> Shapes:
    outline = _outline(shapes)
    if not len(outline.starts):
        return shapes[:0]
    snap = min(tolerance, noise(crs)) / greatest_scale(crs, outline.points)
    x, seam = outline.points[:, 0], crs.period / 2
    astride = bool(seam and x.min() <= snap - seam and x.max() >= seam - snap)
    if astride:
        outline = _twice_round(outline, crs.period)
    points, first, last, weights = _split(_snapped(outline, snap), snap)
    starts, ends = points[first], points[last]
    lines = shapely.linestrings(np.stack([starts, ends], axis=1))
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(lines)]))
    if astride:
        faces = faces[np.abs(shapely.bounds(faces)[:, 0] - snap) <= seam]
    found, depths = index(boxes_round(starts, ends)), np.zeros(len(faces), np.intp)
    inside = shapely.get_coordinates(threaded(shapely.point_on_surface, faces))
    each_slice(lambda some, out: _depths(found, starts, ends, weights, some, out), inside, depths)
    gaps = faces[depths <= 0]
    return settled(gaps[wider(gaps, crs, tolerance)[0]], crs.period)


def neighbours(gaps: Shapes, shapes: Shapes) -> Index:
    """For each gap, a shape that borders it."""
    if not len(gaps):
        return np.empty(0, np.intp)
    rims = shapely.get_exterior_ring(shapely.get_geometry(gaps, 0))
    middles = shapely.line_interpolate_point(rims, 0.37, normalized=True)  # seldom a corner
    return np.asarray(shapely.STRtree(shapes).query_nearest(middles, all_matches=False)[1])


def without_allowed(gaps: Shapes, allowed: Shapes, crs: Crs, tolerance: float) -> Shapes:
    """A point allows the gap that it lies in, and a polygon allows the ground that it covers."""
    marked = shapely.STRtree(gaps).query(parts(allowed, POINT)[0], "intersects")[1]
    gaps, areas = np.delete(gaps, marked), parts(allowed, POLYGON)[0]
    return _remainder(gaps, areas, shapely.STRtree(areas).query(gaps, "intersects"), crs, tolerance)


def _remainder(gaps: Shapes, covers: Shapes, pairs: Index, crs: Crs, tolerance: float) -> Shapes:
    """The gaps that are still wider than the tolerance without the covers paired with them."""
    met, gaps = np.unique(pairs[0]), gaps.copy()
    margin = noise_margin(crs, gaps)
    cover = grown(local_union(gaps, covers, pairs, margin)[met], margin)
    gaps[met] = wide_parts(threaded(shapely.difference, gaps[met], cover), crs, tolerance)[0]
    return np.asarray(gaps[shapely.is_geometry(gaps)])


def _outline(shapes: Shapes) -> Outline:
    points, sides, _, _ = rings_of(shapes)
    same, edges = firsts(point_labels(points)), np.flatnonzero(sides)
    return _struck_out(Outline(points, same[edges], same[edges + 1], sides[edges]))


def _struck_out(outline: Outline) -> Outline:
    """With each edge once, those that cancel left out, and only the points still in use."""
    points, starts, ends, weights = outline
    low, high = np.minimum(starts, ends), np.maximum(starts, ends)
    same = firsts(low.astype(np.uint64) << np.uint64(32) | high.astype(np.uint64))
    net = np.bincount(same, weights * np.sign(ends - starts), len(same)).astype(np.intp)
    left = np.flatnonzero(net)
    used = np.zeros(len(points), np.bool_)
    used[low[left]] = used[high[left]] = True
    number = np.cumsum(used) - 1
    return Outline(points[used], number[low[left]], number[high[left]], net[left])


def _twice_round(outline: Outline, period: float) -> Outline:
    """Beside a copy of itself, so that a gap astride the antimeridian is closed."""
    points, starts, ends, weights = outline
    return Outline(
        np.concatenate([points, points + np.array([period, 0])]),
        np.concatenate([starts, starts + len(points)]),
        np.concatenate([ends, ends + len(points)]),
        np.tile(weights, 2),
    )


def _snapped(outline: Outline, snap: float) -> Outline:
    """With points that differ only by noise made one."""
    points, starts, ends, weights = outline
    point, other = nearby(points, points, points, np.full(2, snap / 2))
    first = np.arange(len(points))
    np.minimum.at(first, point, other)
    return _struck_out(Outline(points, first[starts], first[ends], weights))


def _split(outline: Outline, snap: float) -> Outline:
    """With each edge broken where another ends on it, as at a T-junction."""
    points, starts, ends, weights = outline
    edge, point = nearby(points, points[starts], points[ends], np.full(2, snap))
    foreign = (point != starts[edge]) & (point != ends[edge])
    edge, point = edge[foreign], point[foreign]
    away, share = closest(points[starts[edge]] - points[point], points[ends[edge]] - points[point])
    on = (away <= snap) & (share > 0) & (share < 1)
    every = np.arange(len(starts))
    edge = np.concatenate([every, edge[on], every])
    order = np.lexsort((np.concatenate([0 * every, share[on], 0 * every + 1]), edge))
    edge, point = edge[order], np.concatenate([starts, point[on], ends])[order]
    piece = np.flatnonzero(edge[1:] == edge[:-1])
    return _struck_out(Outline(points, point[piece], point[piece + 1], weights[edge[piece]]))


@kernel
def _depths(found: Boxes, starts: Any, ends: Any, weights: Any, points: Any, depths: Any) -> None:
    """How many polygons cover each point, from the edges that lie straight above it."""
    order, boxes, (runs, levels) = found
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        place = next_box(boxes, runs, levels, 0, (x, y, x, np.inf))
        while place < len(boxes):
            i = order[place]
            x0, y0, x1, y1 = starts[i, 0] - x, starts[i, 1] - y, ends[i, 0] - x, ends[i, 1] - y
            if (x0 > 0) != (x1 > 0) and (x0 * y1 > x1 * y0) == (x0 > 0):
                depths[row] += weights[i] if x0 > 0 else -weights[i]
            place = next_box(boxes, runs, levels, place + 1, (x, y, x, np.inf))
