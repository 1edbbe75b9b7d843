"""How each shape lies to the shapes of another layer.

Shapes are compared only with others of the same key; where nothing is paired by key, all the keys
are equal. Each function gives the places of the shapes at fault, and the faulty part of each.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, Labels
from ge_spatial.core.topology.arrays import (
    POLYGON,
    Shapes,
    clipped,
    grown,
    joined_on,
    least,
    local_union,
    threaded,
)
from ge_spatial.core.topology.distance import between, to_nearest

Strays = tuple[Index, Shapes]


@dataclass(frozen=True)
class Keyed:
    shapes: Shapes
    keys: Labels

    @classmethod
    def alike(cls, shapes: Shapes) -> Keyed:
        return cls(shapes, np.ones(len(shapes), np.uint64))

    def __getitem__(self, places: Index) -> Keyed:
        return Keyed(self.shapes[places], self.keys[places])


def not_within(ours: Keyed, others: Keyed, margin: float) -> Strays:
    """Not inside any single one. To stick out by less than the margin is to be inside."""
    places = _without(ours, others, "contains")
    shapes = ours.shapes[places]
    shape, other = _pairs(ours[places], others, "intersects")
    near = clipped(others.shapes[other], shapes[shape], margin)
    outside = threaded(shapely.difference, shapes[shape], grown(near, margin))
    inside = shapely.is_empty(outside) & shapely.intersects(shapes[shape], grown(near, -margin))
    best = least(
        shape, np.where(shapely.area(outside), shapely.area(outside), shapely.length(outside))
    )
    best = best[~shapely.is_empty(outside[best])]
    shapes[shape[best]] = outside[best]
    return np.delete(places, shape[inside]), np.delete(shapes, shape[inside])


def not_covered(ours: Keyed, others: Keyed, margin: float) -> Strays:
    """With a part further than the margin outside all the others together."""
    places = _without(ours, others, "covers")
    shapes = ours.shapes[places]
    pairs = _pairs(ours[places], others, "dwithin", margin)
    met = np.unique(pairs[0])
    cover = grown(local_union(shapes, others.shapes, pairs, margin)[met], margin)
    shapes[met] = threaded(shapely.difference, shapes[met], cover)
    left = ~shapely.is_empty(shapes)
    return places[left], shapes[left]


def not_intersecting(ours: Keyed, others: Keyed) -> Strays:
    places = _without(ours, others, "intersects")
    return places, ours.shapes[places]


def not_disjoint(ours: Keyed, others: Keyed, margin: float | None) -> Strays:
    """With a margin, shapes may touch, and may reach that far into a polygon."""
    inside = np.unique(_pairs(ours, others, "contains_properly")[0])
    rest = np.delete(np.arange(len(ours.shapes)), inside)
    shape, other = _pairs(ours[rest], others, "intersects")
    shape = rest[shape]
    if margin is not None:
        shapes, theirs = ours.shapes[shape], others.shapes[other]
        deep = ~threaded(shapely.touches, shapes, theirs)
        areas = np.flatnonzero(deep & (shapely.get_dimensions(theirs) == POLYGON))
        cores = grown(clipped(theirs[areas], shapes[areas], margin), -margin)
        deep[areas] = shapely.intersects(shapes[areas], cores)
        shape, other = shape[deep], other[deep]
    shape, first = np.unique(shape, return_index=True)
    shared = threaded(shapely.intersection, ours.shapes[shape], others.shapes[other[first]])
    return np.concatenate([inside, shape]), np.concatenate([ours.shapes[inside], shared])


def too_far(
    ours: Keyed, others: Keyed, crs: Crs, distance: float, by_key: bool
) -> tuple[Index, Floats]:
    """Gives how far they are instead of a shape. That is infinite where nothing is near."""
    places = _without(ours, others, "intersects")
    if by_key:
        away = np.full(len(places), np.inf)
        shape, other = joined_on(ours.keys[places], others.keys)
        np.minimum.at(away, shape, between(ours.shapes[places[shape]], others.shapes[other], crs))
    else:
        away = to_nearest(ours.shapes[places], others.shapes, crs, distance)
    return places[away > distance], away[away > distance]


def _pairs(ours: Keyed, others: Keyed, predicate: str, distance: float | None = None) -> Index:
    """Two rows: a shape, and another for which `predicate(other, shape)` holds.

    It is asked that way round because GEOS prepares the first, and the others are often large.
    """
    tree = shapely.STRtree(ours.shapes)

    def search(places: Index) -> Index:
        other, shape = tree.query(others.shapes[places], predicate, distance)
        return np.array([shape, places[other]])[:, ours.keys[shape] == others.keys[places[other]]]

    return threaded(search, np.arange(len(others.shapes) if len(ours.shapes) else 0))


def _without(ours: Keyed, others: Keyed, predicate: str) -> Index:
    return np.delete(np.arange(len(ours.shapes)), _pairs(ours, others, predicate)[0])
