"""Arrays of shapely geometries: taking them apart, and working on them on threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, Labels, Places, find
from ge_spatial.core.streams import on_threads

Shapes = NDArray[np.object_]
POINT, LINE, POLYGON = range(3)
"""Dimensions."""

_MULTI = shapely.GeometryType.MULTIPOINT
_MOST_ROWS = 1 << 15
_PIECES = 16


def slices(count: int) -> list[slice]:
    """Enough to keep the threads busy, and always at least one."""
    size = min(count // _PIECES + 64, _MOST_ROWS)
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def threaded(work: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """`work(*arrays)`, a slice at a time. The results are joined along their last axis."""
    done = on_threads(lambda part: work(*(array[part] for array in arrays)), slices(len(arrays[0])))
    return np.concatenate(list(done), axis=-1)


def each_slice(work: Callable[..., None], *arrays: NDArray[Any]) -> None:
    """As `threaded`, for a kernel that writes into one of the arrays."""
    list(on_threads(lambda part: work(*(array[part] for array in arrays)), slices(len(arrays[0]))))


def parts(shapes: Shapes, dimension: int | None = None) -> tuple[Shapes, Index]:
    """The single, non-empty geometries within the shapes, and the place of each one's shape."""
    owners = np.arange(len(shapes))
    while (several := shapely.get_type_id(shapes) >= _MULTI).any():
        inner, of = shapely.get_parts(shapes[several], return_index=True)
        owners = np.concatenate([owners[~several], owners[several][of]])
        order = np.argsort(owners, kind="stable")
        shapes, owners = np.concatenate([shapes[~several], inner])[order], owners[order]
    wanted = shapely.get_num_coordinates(shapes) > 0
    if dimension is not None:
        wanted &= shapely.get_dimensions(shapes) == dimension
    return shapes[wanted], owners[wanted]


def extent_of(shapes: Shapes) -> Floats:
    """The box round them all, or NaN where there is none."""
    corners = shapely.bounds(shapes).reshape(-1, 2)
    return np.concatenate([side.reduce(corners, initial=np.nan) for side in (np.fmin, np.fmax)])


def grown(shapes: Shapes, margin: float) -> Shapes:
    return threaded(lambda some: shapely.buffer(some, margin, quad_segs=2), shapes)


def collected(pieces: Shapes, owners: Index, count: int) -> Shapes:
    """For each of `count` owners its pieces as one geometry, or None. Owners are in order."""
    whole = np.full(count, None, object)
    alone = np.bincount(owners, minlength=count)[owners] == 1
    if not alone.all():
        shapely.geometrycollections(pieces[~alone], indices=owners[~alone], out=whole)
    whole[owners[alone]] = pieces[alone]
    return whole


def dissolved(shapes: Shapes) -> Shapes:
    """Each shape's union with itself: its parts merged, and its lines split where they meet."""
    return np.asarray(shapely.union_all(shapes[:, None], axis=1))


def repaired(shapes: Shapes) -> Shapes:
    """Valid shapes of the same outline. Their coordinates must be finite."""
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))


def finite(shapes: Shapes) -> Shapes:
    """With each vertex that is no number put on the one before, or None if it is the first."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    good = np.isfinite(points).all(axis=1)
    places = np.arange(len(points))
    before = np.maximum.accumulate(np.where(good, places, 0))
    lost = owners[~good[before] | (owners[before] != owners)]
    kept = ~np.isin(owners, lost)
    shapes = shapes.copy()
    shapes[lost] = None
    return moved(shapes, lambda *_: points[before[kept]])


def clipped(others: Shapes, shapes: Shapes, margin: float) -> Shapes:
    """Each of the others, cut down to a box well round its shape: a large one is slow to use."""
    boxes = shapely.box(*(shapely.bounds(shapes) + 4 * margin * np.array([-1, -1, 1, 1])).T)
    return threaded(shapely.intersection, others, boxes)


def local_union(shapes: Shapes, others: Shapes, pairs: Index, margin: float) -> Shapes:
    """For each shape, the union of the others paired with it, as far as they lie near it."""
    shape, other = pairs[:, np.argsort(pairs[0], kind="stable")]
    near = clipped(others[other], shapes[shape], margin)
    return threaded(dissolved, collected(near, shape, len(shapes)))


def moved(shapes: Shapes, move: Callable[[Floats, Index], Floats]) -> Shapes:
    """With new coordinates. `move` is given them all, and the place of each one's shape."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    return np.asarray(shapely.set_coordinates(shapes.copy(), move(points, owners)))


def spans(starts: Index, stops: Index) -> tuple[Index, Index]:
    """Every number from each start up to its stop, after the place of the span that it is in."""
    sizes = stops - starts
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (starts + sizes - np.cumsum(sizes))[which]


def least(groups: Index, values: Floats) -> Index:
    """The place of the least value in each group, in order of group."""
    order = np.lexsort((values, groups))
    return np.asarray(order[np.diff(groups[order], prepend=-1) != 0])


def firsts(labels: Labels) -> Places:
    """For each label, the first place that has it."""
    return find(labels, labels)


def joined_on(keys: Labels, other_keys: Labels) -> Index:
    """Two rows: each place in the keys, and one in the others with the same key. 0 is no key."""
    order = np.argsort(other_keys, kind="stable")
    starts = np.searchsorted(other_keys[order], keys)
    stops = np.searchsorted(other_keys[order], keys, "right")
    place, other = spans(starts, np.where(keys == 0, starts, stops))
    return np.array([place, order[other]])
