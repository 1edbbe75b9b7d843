"""What can be wrong with one polygon that is valid."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.arrays import POLYGON, Shapes, parts, threaded
from ge_spatial.core.topology.ground import flattened
from ge_spatial.core.topology.seam import unwrapped


class Slivers(NamedTuple):
    polygon: Index
    shape: Shapes
    area: Floats
    thinness: Floats


def find_slivers(shapes: Shapes, crs: Crs, max_area: float | None, thinness: float) -> Slivers:
    """The parts that are small and thin. Thinness is 4π × area / perimeter², 1 for a circle."""

    def measure(polygons: Shapes) -> Floats:
        flat = flattened(unwrapped(polygons, crs.period), crs)
        areas = shapely.area(flat)
        return np.array([areas, 4 * np.pi * areas / shapely.length(flat) ** 2])

    polygons, owners = parts(shapes, POLYGON)
    areas, ratios = threaded(measure, polygons)
    found = (ratios < thinness) & (areas <= (np.inf if max_area is None else max_area))
    return Slivers(owners[found], polygons[found], areas[found], ratios[found])


def wound_backwards(shapes: Shapes, crs: Crs) -> tuple[Index, Shapes]:
    """The outer rings that run clockwise and the holes that do not, with their shapes' places."""
    polygons, owners = parts(shapes, POLYGON)
    rings, of = shapely.get_rings(unwrapped(polygons, crs.period), return_index=True)
    wrong = shapely.is_ccw(rings) != (np.diff(of, prepend=-1) != 0)
    return owners[of[wrong]], rings[wrong]
