"""An index of bounding boxes that kernels can search, with no geometry objects.

A tree over a list of boxes holds one box round each run of 8, one round each run of 64, and so
on. It is quick whenever neighbours in the list are neighbours on the ground: as the edges of a
ring are by nature, and as other boxes are once sorted along a Z curve.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index

_BITS = 3


class Tree(NamedTuple):
    runs: Floats
    levels: Index
    """Where the runs of 8, of 64 and so on start in `runs`."""


class Boxes(NamedTuple):
    order: Index
    boxes: Floats
    """Rows of xmin, ymin, xmax and ymax, in that order."""
    tree: Tree


def tree_over(starts: Floats, ends: Floats) -> Tree:
    """Over boxes that are each given by two opposite corners."""
    levels = [_enclosing(starts, ends)]
    while len(levels[-1]) > 1 << _BITS:
        levels.append(_enclosing(levels[-1][:, :2], levels[-1][:, 2:]))
    return Tree(np.concatenate(levels), np.cumsum([0, *map(len, levels[:-1])]))


def index(boxes: Floats) -> Boxes:
    order = z_order(boxes[:, :2] + boxes[:, 2:])
    boxes = boxes[order]
    return Boxes(order, boxes, tree_over(boxes[:, :2], boxes[:, 2:]))


def z_order(points: Floats) -> Index:
    """An order in which points that follow each other are mostly close."""
    codes = np.zeros(len(points), np.intp)
    _z_codes(np.ascontiguousarray(points), codes)
    return np.argsort(codes)


def boxes_round(starts: Floats, ends: Floats, margin: Floats | float = 0.0) -> Floats:
    return np.hstack([np.minimum(starts, ends) - margin, np.maximum(starts, ends) + margin])


@step
def meets(boxes: Any, row: Any, window: Any) -> Any:
    return (
        (boxes[row, 0] <= window[2])
        & (boxes[row, 2] >= window[0])
        & (boxes[row, 1] <= window[3])
        & (boxes[row, 3] >= window[1])
    )


@step
def skip(runs: Any, levels: Any, place: Any, stop: Any, window: Any) -> Any:
    """The first place from here on that is not in a run known to miss the window."""
    while place < stop and place & ((1 << _BITS) - 1) == 0:
        level = 1
        while level < len(levels) and place & ((1 << _BITS * (level + 1)) - 1) == 0:
            level += 1
        while level and meets(runs, levels[level - 1] + (place >> _BITS * level), window):
            level -= 1
        if not level:
            break
        place += 1 << _BITS * level
    return place


@step
def next_box(boxes: Any, runs: Any, levels: Any, place: Any, window: Any) -> Any:
    """The first place from here on whose box meets the window, or one past the end."""
    while True:
        place = skip(runs, levels, place, len(boxes), window)
        if place >= len(boxes) or meets(boxes, place, window):
            return place
        place += 1


def meeting(found: Boxes, windows: Floats) -> Index:
    """Two rows: each window, and a box that it meets."""
    pairs = np.empty((2, 4 * len(windows)), np.intp)
    while (count := _meeting(found, windows, pairs)) > pairs.shape[1]:
        pairs = np.empty((2, count), np.intp)
    return pairs[:, :count]


@kernel
def _meeting(found: Boxes, windows: Floats, pairs: Index) -> int:
    """Counts them all, and writes as many as there is room for."""
    order, boxes, (runs, levels) = found
    count = 0
    for row in range(len(windows)):
        window = (windows[row, 0], windows[row, 1], windows[row, 2], windows[row, 3])
        place = next_box(boxes, runs, levels, 0, window)
        while place < len(boxes):
            if count < pairs.shape[1]:
                pairs[0, count], pairs[1, count] = row, order[place]
            count += 1
            place = next_box(boxes, runs, levels, place + 1, window)
    return count


def _enclosing(starts: Floats, ends: Floats) -> Floats:
    runs = np.empty(((len(starts) + (1 << _BITS) - 1) >> _BITS, 4))
    _enclose(starts, ends, runs)
    return runs


@kernel
def _enclose(starts: Any, ends: Any, runs: Floats) -> None:
    for row in range(len(starts)):
        run, first = row >> _BITS, row & ((1 << _BITS) - 1) == 0
        for axis in range(2):
            a, b = starts[row, axis], ends[row, axis]
            runs[run, axis] = min(a, b, a if first else runs[run, axis])
            runs[run, axis + 2] = max(a, b, a if first else runs[run, axis + 2])


@kernel
def _z_codes(points: Floats, codes: Index) -> None:
    """Fine enough that one stray on the far side of the world leaves the others apart."""
    low, high = np.inf, -np.inf
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        low, high = min(low, x, y), max(high, x, y)
    scale = (2.0**31 - 1) / max(high - low, 1e-200)
    for row in range(len(points)):
        for axis in range(2):
            bits = int((points[row, axis] - low) * scale)
            bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
            bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
            bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
            bits = (bits | bits << 2) & 0x3333333333333333
            codes[row] |= ((bits | bits << 1) & 0x5555555555555555) << axis
