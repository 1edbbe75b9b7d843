"""Which features of a register a delivery has, going by where they lie."""

from __future__ import annotations

import math

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.labels import Index, Mask
from ge_spatial.core.topology.arrays import Shapes, least
from ge_spatial.core.topology.distance import between
from ge_spatial.core.topology.ground import reach, scales

Z_95 = 1.959964


def found_by_place(
    spots: Shapes, dimensions: Index, shapes: Shapes, crs: Crs, distance: float
) -> Mask:
    """`spots` are points on the register's features, which have those `dimensions`.

    A point stands for only one point of the register, and a polygon for only one polygon, so that
    a neighbour does not hide what is missing. Lines are split differently by everyone.
    """
    found = np.zeros(len(spots), np.bool_)
    placed = np.flatnonzero(shapely.get_num_coordinates(spots))
    if not len(placed) or not len(shapes):
        return found
    radius = 1.1 * reach(scales(crs, shapely.get_coordinates(spots)), distance).max()
    spot, shape = shapely.STRtree(shapes).query(spots[placed], "dwithin", radius)
    if not len(spot):
        return found
    away = between(spots[placed[spot]], shapes[shape], crs)
    near = away <= distance
    spot, shape, away = placed[spot[near]], shape[near], away[near]
    single = (dimensions[spot] == shapely.get_dimensions(shapes)[shape]) & (dimensions[spot] != 1)
    found[spot[~single]] = True
    taken = np.zeros(len(shapes), np.bool_)
    while (free := ~found[spot] & ~taken[shape]).any():
        spot, shape, away = spot[free], shape[free], away[free]
        mutual = np.intersect1d(least(spot, away), least(shape, away))
        found[spot[mutual]] = taken[shape[mutual]] = True
    return found


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% confidence interval of a share that was seen in a sample."""
    middle = (count + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(0, middle - half), min(1, middle + half)
