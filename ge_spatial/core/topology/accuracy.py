"""How far features lie from the surveyed points that they should be on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.arrays import Shapes, least, spans
from ge_spatial.core.topology.edges import nearby
from ge_spatial.core.topology.ground import reach, scales
from ge_spatial.core.topology.seam import beyond


class Errors(NamedTuple):
    """A row for each control point that has a feature: from the point to its nearest vertex."""

    control: Index
    feature: Index
    vertex: Floats
    east: Floats
    north: Floats

    @property
    def distance(self) -> Floats:
        return np.hypot(self.east, self.north)


def errors_of_pairs(controls: Floats, shapes: Shapes, pairs: Index, crs: Crs) -> Errors:
    """`pairs` has two rows: a control point, and a shape that it may belong to."""
    vertices, owners = shapely.get_coordinates(shapes, return_index=True)
    pair, vertex = spans(np.searchsorted(owners, pairs[1]), np.searchsorted(owners, pairs[1] + 1))
    return _closest(controls, pairs[0, pair], vertices[vertex], owners[vertex], crs)


def errors_by_place(controls: Floats, shapes: Shapes, crs: Crs, search: float) -> Errors:
    """Each control point belongs to the nearest vertex, if one is within the search distance."""
    vertices, owners = shapely.get_coordinates(shapes, return_index=True)
    margin, x = 1.1 * reach(scales(crs, controls), search), controls[:, 0]
    again, shifts = beyond(x, x, crs.period, margin[0])
    spots = np.concatenate([controls, controls[again] + shifts[:, None] * [1, 0]])
    spot, vertex = nearby(vertices, spots, spots, margin)
    control = np.concatenate([np.arange(len(controls)), again])[spot]
    errors = _closest(controls, control, vertices[vertex], owners[vertex], crs)
    return Errors._make(column[errors.distance <= search] for column in errors)


def _closest(controls: Floats, control: Index, vertices: Floats, owners: Index, crs: Crs) -> Errors:
    east, north = crs.offsets(*controls[control].T, *vertices.T)
    best = least(control, np.hypot(east, north))
    best = best[np.isfinite(east[best])]
    return Errors(control[best], owners[best], vertices[best], east[best], north[best])
