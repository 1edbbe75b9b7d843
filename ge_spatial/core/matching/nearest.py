"""Pairing the rows of one partition by where they lie."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.crs import Crs
from ge_spatial.core.labels import Index, Labels, column, combine, groups
from ge_spatial.core.matching.pairs import Both, Pairs, joined, pair_equal, unpaired

Points = NDArray[np.float64]

REACH = 1.0
"""How far apart two centroids may be and still be the same place, in metres."""
SLAB = 100.0
FARTHEST = 1e15
AXES = ("px", "py", "pz")

_ACROSS = np.array([0.5903, 0.4421, 0.6753])  # about 1 long, and parallel to no survey grid
_RADIUS = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669438


def in_space(crs: Crs, x: Points, y: Points) -> Points:
    """Centroids as points in three dimensions, where near means near at any longitude or pole."""
    east, north = crs.positions(x, y)
    if crs.unit != "m":
        return np.column_stack([east, north, np.zeros(len(x))])
    with np.errstate(invalid="ignore"):
        east, north = np.radians(east), np.radians(north)
        up = np.sin(north)
        radius = _RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * up**2)
        out = radius * np.cos(north)
        return np.column_stack(
            [out * np.cos(east), out * np.sin(east), radius * (1 - _ECCENTRICITY_SQUARED) * up]
        )


def in_slabs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Labels each row with its `slab` of space, so that neighbours share a partition.

    A row near a border is repeated on the far side, away from `home`. Two reaches are enough to
    hold a row's nearest and everything that competes for it.
    """
    for rows in batches:
        depth = _points(rows) @ _ACROSS
        placed = np.abs(depth) < FARTHEST
        rows, depth = rows.filter(placed), depth[placed]
        home = np.floor(depth / SLAB)
        other = np.floor((depth + np.where(depth % SLAB < SLAB / 2, -2.1, 2.1) * REACH) / SLAB)
        yield _in_slab(rows, home, True)
        yield _in_slab(rows.filter(other != home), other[other != home], False)


def _in_slab(rows: pa.RecordBatch, slabs: Points, home: bool) -> pa.RecordBatch:
    labels = combine(slabs.astype(np.int64).view(np.uint64))
    at_home = np.full(rows.num_rows, home)
    return rows.append_column("slab", pa.array(labels)).append_column("home", pa.array(at_home))


def pair_nearest(old: pa.RecordBatch, new: pa.RecordBatch) -> Pairs:
    """Rows that are each other's nearest, within REACH."""
    sides = [_once(old), _once(new)]
    old_rows, new_rows = old.take(sides[0]), new.take(sides[1])
    pairs = pair_equal(old_rows, new_rows, _meeting(_points(old_rows), _points(new_rows), REACH))
    owned = column(new_rows, "home")[pairs.new]
    return Pairs(sides[0][pairs.old[owned]], sides[1][pairs.new[owned]])


def _once(rows: pa.RecordBatch) -> Index:
    """Each row once, where a partition holds the slabs on both sides of a border."""
    home_first = np.argsort(~column(rows, "home"), kind="stable")
    return home_first[groups(column(rows, "place")[home_first].astype(np.uint64))[1] == 0]


def pair_within_ids(old: pa.RecordBatch, new: pa.RecordBatch) -> Pairs:
    """As many rows with the same id as can be, the nearest to each other first."""
    keys = np.concatenate([column(old, "key"), column(new, "key")])
    points = np.concatenate([_points(old), _points(new)])
    points[~(np.abs(points) < FARTHEST).all(axis=1)] = 0
    # A fourth dimension keeps each id further from the next than any two places are.
    reach = 4 * np.abs(points).max() + 1
    points = np.column_stack([points, np.unique(keys, return_inverse=True)[1] * 2 * reach])
    near = pair_equal(old, new, _meeting(points[: old.num_rows], points[old.num_rows :], reach))
    old_left = np.flatnonzero(unpaired(old.num_rows, near.old))
    new_left = np.flatnonzero(unpaired(new.num_rows, near.new))
    left = keys[old_left], keys[new_left + old.num_rows]
    rest = pair_equal(old.take(old_left), new.take(new_left), left)
    return joined([near, Pairs(old_left[rest.old], new_left[rest.new])])


def _points(rows: pa.RecordBatch) -> Points:
    return np.column_stack([column(rows, axis) for axis in AXES])


def _meeting(old: Points, new: Points, reach: float) -> Both:
    """Labels that are equal where two places are each other's nearest.

    Rows at the very same point are one place, which also keeps the search from going quadratic.
    """
    from scipy.spatial import KDTree  # slow to import, and most runs have no use for it

    (old, old_places), (new, new_places) = _places(old), _places(new)
    bound = np.nextafter(reach, np.inf)
    _, there = KDTree(old, balanced_tree=False).query(new, distance_upper_bound=bound)
    found = np.flatnonzero(there < len(old))
    labels = np.arange(len(old), len(old) + len(new), dtype=np.uint64)
    if len(found):
        tree = KDTree(new, balanced_tree=False)
        mutual = found[tree.query(old[there[found]], distance_upper_bound=bound)[1] == found]
        labels[mutual] = there[mutual]
    return old_places, labels[new_places]


def _places(points: Points) -> tuple[Points, Labels]:
    """The distinct points in a fixed order, and which of them each row is at."""
    order = np.argsort(points @ np.resize(_ACROSS, points.shape[1]))
    points = points[order]
    fresh = np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)])
    places = np.empty(len(points), np.uint64)
    places[order] = np.cumsum(fresh) - 1
    return points[fresh], places
