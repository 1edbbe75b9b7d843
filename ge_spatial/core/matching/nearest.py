"""Which centroids are each other's nearest."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.crs import Crs
from ge_spatial.core.labels import Labels, combine

Points = NDArray[np.float64]

REACH = 1.0
"""How far apart two centroids may be and still be the same place, in metres."""
ACROSS = np.array([0.5903, 0.4421, 0.6753])
"""A direction to slice space along. It is about 1 long, and parallel to no survey grid."""

_FARTHEST = 1e15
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


def meeting(old: Points, new: Points) -> tuple[Labels, Labels]:
    """Labels that are equal where two places are each other's nearest, within REACH.

    Rows at the very same point are one place, which also keeps the search from going quadratic.
    """
    from scipy.spatial import KDTree  # slow to import, and most runs have no use for it

    (old, old_labels), (new, new_labels) = _places(old), _places(new)
    old_tree, new_tree = (KDTree(p, balanced_tree=False, compact_nodes=False) for p in (old, new))
    within = {"distance_upper_bound": np.nextafter(REACH, np.inf), "workers": -1}
    asking = new_tree.indices  # neighbours follow each other, which is much quicker
    there = old_tree.query(new[asking], **within)[1]
    asking, there = asking[there < len(old)], there[there < len(old)]
    mutual = new_tree.query(old[there], **within)[1] == asking
    # One more than there are places: rows that are nowhere take the last.
    met = np.full(len(new) + 1, len(old) + 1)
    met[asking[mutual]] = there[mutual]
    return old_labels.astype(np.uint64), met[new_labels].astype(np.uint64)


def _places(points: Points) -> tuple[Points, NDArray[np.intp]]:
    """The distinct points in a fixed order, and which each row is at; past the end for none."""
    placed = (np.abs(points) < _FARTHEST).all(axis=1)
    points = points[placed]
    hashes, which = np.unique(combine(*points.view(np.uint64).T), return_inverse=True)
    distinct, labels = np.empty((len(hashes), 3)), np.full(placed.size, len(hashes))
    distinct[which], labels[placed] = points, which
    return distinct, labels
