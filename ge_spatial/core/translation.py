"""Whether the features that went and those that came are the same ones, shifted as one."""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.features import Features
from ge_spatial.core.globe import Floats

_OUTERMOST = 3
_SAMPLE = 100


def translation(dropped: Features, added: Features, crs: Crs) -> tuple[float, float] | None:
    """The step east and north, on the ground, that puts most dropped features onto added ones.

    The outermost features of a shifted layer are still its outermost, and give the steps to try.
    """
    old, new = _points(dropped), _points(added)
    if min(len(old), len(new)) < 2 * _OUTERMOST:
        return None
    steps = (_outermost(new)[:, None] - _outermost(old)[:, :, None]).reshape(-1, 2)
    sample = old[:: len(old) // _SAMPLE + 1]
    landed = shapely.points((steps[:, None] + sample).reshape(-1, 2))
    # Half a metre, and a little for a step on the ground differing from place to place on a map.
    slack = np.repeat(500 * crs.precision + 0.001 * np.hypot(*steps.T), len(sample))
    # But never so much that any spot at all would have a feature within it.
    tree = shapely.STRtree(shapely.points(new))
    some = tree.geometries[:: len(new) // _SAMPLE + 1]
    _, apart = tree.query_nearest(some, return_distance=True, exclusive=True)
    slack = np.minimum(slack, 0.1 * np.median(apart) if len(apart) else 0)
    hits = np.unique(tree.query(landed, "dwithin", slack)[0])
    votes = np.bincount(hits // len(sample), minlength=len(steps))
    if votes.max() <= len(sample) / 2:
        return None
    east, north = crs.offsets(*sample[0], *(sample[0] + steps[votes.argmax()]))
    return float(east[0]), float(north[0])


def _points(features: Features) -> Floats:
    points = np.column_stack([features.column("x"), features.column("y")])
    return np.asarray(points[np.isfinite(points).all(axis=1)])


def _outermost(points: Floats) -> Floats:
    """The few points furthest west, south, east and north."""
    sides = np.concatenate([points.T, -points.T])
    return points[np.argpartition(sides, _OUTERMOST, axis=1)[:, :_OUTERMOST]]
