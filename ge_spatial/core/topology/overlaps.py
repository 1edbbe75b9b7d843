"""Polygons that cover the same ground."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import shapely

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, Mask
from ge_spatial.core.topology.arrays import Shapes, threaded
from ge_spatial.core.topology.boxes import Boxes, index, next_box, skip
from ge_spatial.core.topology.edges import Rings, rings_of
from ge_spatial.core.topology.ground import greatest_scale, wide_parts

MOST_PARTNERS = 64
"""A polygon with more suspects than this is crowded, and only one of its overlaps is listed."""
_MOST_EDGE_PAIRS = 4_000_000
_MOST_SUSPECTS = 1_000_000
_ROUNDING = 2e-15


class Overlaps(NamedTuple):
    """An overlap is listed twice, once for each polygon, unless one of them is crowded."""

    polygon: Index
    partner: Index
    shape: Shapes
    area: Floats
    crowded: Mask


def find_overlaps(shapes: Shapes, crs: Crs, tolerance: float) -> Overlaps:
    """Those that are somewhere wider than the tolerance, in order of polygon."""
    rings, boxes = rings_of(shapes), index(shapely.bounds(shapes))
    least_area = np.pi / 4 * (tolerance / greatest_scale(crs, boxes.boxes[:, :2])) ** 2
    suspects = np.zeros(len(shapes), np.intp)

    longest = np.diff(rings.starts).max()

    def search(places: Index, first: int, stop: int, most: int) -> Index:
        """Each polygon's suspects from `first` up to `stop`, unless it has over `most`."""

        def some(places: Index) -> Index:
            pairs = np.empty((len(places) * (stop - first), 2), np.intp)
            room = np.empty((2, longest, 5))
            count = _suspects(rings, boxes, places, least_area, first, stop, suspects, room, pairs)
            return pairs[:count][suspects[pairs[:count, 0]] <= most].T

        return threaded(some, places)

    def confirmed(pairs: Index, crowded: bool) -> Overlaps:
        once, same = np.unique(pairs.min(0) * len(shapes) + pairs.max(0), return_inverse=True)
        shared = threaded(shapely.intersection, *shapes[np.array(np.divmod(once, len(shapes)))])
        shared, areas = wide_parts(shared, crs, tolerance)
        real = np.flatnonzero(areas[same] > 0)
        if crowded:
            real = real[np.unique(pairs[0, real], return_index=True)[1]]
        flags = np.full(len(real), crowded)
        polygon, partner = pairs[:, real]
        return Overlaps(polygon, partner, shared[same[real]], areas[same[real]], flags)

    found = [confirmed(search(np.arange(len(shapes)), 0, MOST_PARTNERS, MOST_PARTNERS), False)]
    waiting, first, stop = np.flatnonzero(suspects[boxes.order] > MOST_PARTNERS), 0, 1
    while len(waiting):
        found.append(confirmed(search(waiting, first, stop, len(shapes)), True))
        polygons = boxes.order[waiting]
        waiting = waiting[(suspects[polygons] > stop) & ~np.isin(polygons, found[-1].polygon)]
        first, stop = stop, stop + min(7 * stop, _MOST_SUSPECTS // (len(waiting) + 1) + 1)
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = np.lexsort((-columns[3], columns[0]))
    return Overlaps(*(column[order] for column in columns))


@kernel
def _suspects(
    rings: Rings,
    found: Boxes,
    places: Index,
    least: float,
    first: int,
    stop: int,
    counts: Index,
    room: Floats,
    pairs: Index,
) -> int:
    """For the polygons at these places in the index, the others that may share so much area.

    Lists those numbered from `first` up to `stop`, and counts them as far as `stop` + 1.
    """
    order, boxes, (runs, levels) = found
    points, sides, starts, (edge_runs, edge_levels) = rings
    ours, theirs, listed = room[0], room[1], 0
    for place in places:
        a, count = order[place], 0
        own = (boxes[place, 0], boxes[place, 1], boxes[place, 2], boxes[place, 3])
        other = next_box(boxes, runs, levels, 0, own)
        while other < len(boxes) and count <= stop:
            b = order[other]
            west, south = max(own[0], boxes[other, 0]), max(own[1], boxes[other, 1])
            east, north = min(own[2], boxes[other, 2]), min(own[3], boxes[other, 3])
            if a != b and (east - west) * (north - south) > least:
                above = (west, south, east, np.inf)
                n = _gather(points, sides, edge_runs, edge_levels, starts, a, above, ours)
                m = _gather(points, sides, edge_runs, edge_levels, starts, b, above, theirs)
                if n * m > _MOST_EDGE_PAIRS or _most_shared(ours, n, theirs, m) > least:
                    if first <= count < stop:
                        pairs[listed, 0], pairs[listed, 1] = a, b
                        listed += 1
                    count += 1
            other = next_box(boxes, runs, levels, other + 1, own)
        counts[a] = count
    return listed


@step
def _gather(
    points: Any, sides: Any, runs: Any, levels: Any, starts: Any, shape: Any, window: Any, out: Any
) -> int:
    """A shape's edges in the window, cut to its width, with y measured from its foot.

    Each is written as its least and greatest x, its y at the least, its slope, and 1 if the inside
    is below it or else -1.
    """
    west, south, east, _ = window
    count, i, stop = 0, starts[shape], starts[shape + 1] - 1
    while i < stop:
        x0, y0, x1, y1 = points[i, 0], points[i, 1], points[i + 1, 0], points[i + 1, 1]
        low, high = max(min(x0, x1), west), min(max(x0, x1), east)
        if sides[i] and low < high and max(y0, y1) > south:
            slope = (y1 - y0) / (x1 - x0)
            out[count, 0], out[count, 1] = low, high
            out[count, 2], out[count, 3] = y0 - south + slope * (low - x0), slope
            out[count, 4] = sides[i] if x1 < x0 else -sides[i]
            count += 1
        i = skip(runs, levels, i + 1, stop, window)
    return count


@step
def _most_shared(ours: Any, n: int, theirs: Any, m: int) -> float:
    """The area that two polygons share, plus what rounding may have taken off it.

    A polygon is the signed sum of the strips under its edges, so the shared area is the signed
    sum of what each pair of strips shares. Edges that touch or coincide are no special case.
    """
    total = scale = 0.0
    for i in range(n):
        for j in range(m):
            low, high = max(ours[i, 0], theirs[j, 0]), min(ours[i, 1], theirs[j, 1])
            if low >= high:
                continue
            a0 = ours[i, 2] + ours[i, 3] * (low - ours[i, 0])
            a1 = ours[i, 2] + ours[i, 3] * (high - ours[i, 0])
            b0 = theirs[j, 2] + theirs[j, 3] * (low - theirs[j, 0])
            b1 = theirs[j, 2] + theirs[j, 3] * (high - theirs[j, 0])
            start, end = min(a0, b0), min(a1, b1)
            if (a0 - b0) * (a1 - b1) < 0:
                share = (a0 - b0) / ((a0 - b0) - (a1 - b1))
                middle = a0 + share * (a1 - a0)
                height = share * _above(start, middle) + (1 - share) * _above(middle, end)
            else:
                height = _above(start, end)
            total += ours[i, 4] * theirs[j, 4] * height * (high - low)
            scale += (abs(a0) + abs(a1) + abs(b0) + abs(b1)) * (high - low)
    return total + _ROUNDING * scale


@step
def _above(start: float, end: float) -> float:
    """The mean height above zero of a straight line."""
    low, high = min(start, end), max(start, end)
    if low >= 0:
        return (low + high) / 2
    return high * high / (high - low) / 2 if high > 0 else 0.0
