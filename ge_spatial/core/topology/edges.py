"""Lines and polygons as bare edges, and the questions that edges answer without GEOS."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ge_spatial.core.compiling import kernel
from ge_spatial.core.fields.hashing import mix
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, Labels, combine
from ge_spatial.core.streams import on_threads
from ge_spatial.core.topology.arrays import POLYGON, Shapes, parts, slices, threaded
from ge_spatial.core.topology.boxes import Tree, boxes_round, index, meeting, tree_over


class Rings(NamedTuple):
    """Edge i runs from point i to point i + 1."""

    points: Floats
    sides: NDArray[np.int8]
    """1 where the inside is on an edge's left, -1 on its right, and 0 where a ring has ended."""
    starts: Index
    """Each shape's first point, and then the number of points."""
    tree: Tree


def rings_of(shapes: Shapes) -> Rings:
    """Of the polygons among the shapes."""
    done = on_threads(lambda part: _flatten(shapes[part]), slices(len(shapes)))
    points, sides, sizes = map(np.concatenate, zip(*done, strict=True))
    starts = np.concatenate([[0], np.cumsum(sizes)])
    # The step from one ring to the next is no edge, and would only widen its run.
    return Rings(points, sides, starts, tree_over(points, _ends(points, sides)))


def _flatten(shapes: Shapes) -> tuple[Floats, NDArray[np.int8], Index]:
    polygons, owners = parts(shapes, POLYGON)
    sizes = shapely.get_num_coordinates(polygons)
    holed = np.flatnonzero(shapely.get_num_interior_rings(polygons))
    rings = shapely.get_rings(polygons[holed])
    counts = np.ones(len(polygons), np.intp)
    counts[holed] += shapely.get_num_interior_rings(polygons[holed])
    ring_sizes = np.repeat(sizes, counts)
    ring_sizes[np.repeat(counts > 1, counts)] = shapely.get_num_coordinates(rings)
    outer = np.zeros(len(ring_sizes), np.bool_)
    outer[np.cumsum(counts) - counts] = True
    points = shapely.get_coordinates(polygons)
    totals = np.bincount(owners, sizes, len(shapes)).astype(np.intp)
    sides = np.zeros(len(points), np.int8)
    _sides(points, ring_sizes, outer, sides)
    return points, sides, totals


def _ends(points: Floats, sides: NDArray[np.int8]) -> Floats:
    return np.where(sides[:, None] != 0, np.roll(points, -1, axis=0), points)


@kernel
def _sides(points: Floats, sizes: Index, outer: Any, sides: Any) -> None:
    start = 0
    for ring in range(len(sizes)):
        area = 0.0
        for i in range(start, start + sizes[ring] - 1):
            height = (points[i, 1] - points[start, 1]) + (points[i + 1, 1] - points[start, 1])
            area += (points[i, 0] - points[i + 1, 0]) * height
        for i in range(start, start + sizes[ring] - 1):
            sides[i] = 1 if (area > 0) == outer[ring] else -1
        start += sizes[ring]


def nearby(points: Floats, starts: Floats, ends: Floats, reach: Floats) -> Index:
    """Two rows: each edge, and a point that lies within `reach` (an x and a y) of its box."""
    found = index(np.hstack([points, points]))

    def search(edges: Index) -> Index:
        pairs = meeting(found, boxes_round(starts[edges], ends[edges], reach))
        pairs[0] = edges[pairs[0]]
        return pairs

    return threaded(search, np.arange(len(starts)))


def closest(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """How far each edge passes from (0, 0), and at what share of its length."""
    along = ends - starts
    squares = (along * along).sum(axis=1)
    share = np.clip(-(starts * along).sum(axis=1) / np.where(squares > 0, squares, 1), 0, 1)
    return np.hypot(*(starts + share[:, None] * along).T), share


def point_labels(points: Floats) -> Labels:
    """Equal for points that are exactly equal."""
    x, y = (points + 0.0).view(np.uint64).T  # adding zero makes -0.0 plain
    return combine(mix(x), mix(y))
