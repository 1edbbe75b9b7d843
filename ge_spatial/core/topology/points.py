"""Points in polygons, from bare coordinates."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Labels
from ge_spatial.core.topology.arrays import Shapes, each_slice, parts
from ge_spatial.core.topology.boxes import Boxes, index, next_box, skip, z_order
from ge_spatial.core.topology.edges import Rings, rings_of

OUTSIDE, UNSURE, INSIDE = range(3)


def locate(
    points: Floats, keys: Labels, shapes: Shapes, shape_keys: Labels, margin: float
) -> NDArray[np.int8]:
    """Whether each point is well inside a polygon with its key, or well clear of all such shapes.

    It is UNSURE within the margin of an outline, or of the box round a line or a point.
    """
    pieces, owners = parts(shapes)
    rings, boxes = rings_of(pieces), index(shapely.bounds(pieces))
    piece_keys, order = shape_keys[owners], z_order(points)
    seen, places = np.zeros((2, len(points)), np.int8)
    search = partial(_locate, rings, boxes, piece_keys, margin)
    each_slice(search, points.take(order, axis=0), keys[order], seen)
    places[order] = seen
    return np.asarray(places)


@kernel
def _locate(
    rings: Rings, found: Boxes, shape_keys: Any, margin: float, spots: Any, keys: Any, places: Any
) -> None:
    order, boxes, (runs, levels) = found
    points, sides, starts, (edge_runs, edge_levels) = rings
    last = 0
    for row in range(len(spots)):
        x, y = spots[row, 0], spots[row, 1]
        window = (x - margin, y - margin, x + margin, y + margin)
        # The points come in Z order, so the last one's polygon is the first to try.
        place, searching = last, False
        while place < len(boxes):
            shape = order[place]
            if shape_keys[shape] == keys[row]:
                start, stop = starts[shape], starts[shape + 1] - 1
                if start < stop:
                    seen = _ray(points, sides, edge_runs, edge_levels, start, stop, x, y, margin)
                else:
                    seen = UNSURE if searching else OUTSIDE
                places[row] = max(places[row], seen)
                if seen == INSIDE:
                    last = place
                    break
            place = next_box(boxes, runs, levels, place + 1 if searching else 0, window)
            searching = True


@step
def _ray(
    points: Any, sides: Any, runs: Any, levels: Any, i: int, stop: int, x: Any, y: Any, margin: Any
) -> int:
    """Counts the edges of one polygon that lie straight above the point."""
    window, inside = (x - margin, y - margin, x + margin, np.inf), False
    while i < stop:
        x0, x1 = points[i, 0] - x, points[i + 1, 0] - x
        if min(x0, x1) <= margin and max(x0, x1) >= -margin and sides[i]:
            y0, y1 = points[i, 1] - y, points[i + 1, 1] - y
            turn = x0 * y1 - x1 * y0
            beside = min(y0, y1) <= margin and max(y0, y1) >= -margin
            if beside and abs(turn) <= margin * (abs(x1 - x0) + abs(y1 - y0)):
                return UNSURE
            if (x0 > 0) != (x1 > 0) and (min(y0, y1) > 0 or (beside and (turn > 0) == (x0 > 0))):
                inside = not inside
        i = skip(runs, levels, i + 1, stop, window)
    return INSIDE if inside else OUTSIDE
