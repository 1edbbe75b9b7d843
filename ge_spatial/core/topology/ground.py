"""From a layer's own coordinates to metres on the ground, for shapes that are not huge."""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.crs import MILLIMETRE, Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Mask
from ge_spatial.core.topology.arrays import POLYGON, Shapes, collected, moved, parts, threaded

_SAMPLES = 2000
_FLATTEST = 1e-6
"""At a pole a degree of longitude has no length. It is given this share of one of latitude."""


def noise(crs: Crs, tolerance: float | None = None) -> float:
    """The tolerance, or else a millimetre; with no CRS, what would be safe even in degrees."""
    if tolerance is not None:
        return tolerance
    return MILLIMETRE if crs.unit == "m" else crs.precision


def scales(crs: Crs, points: Floats) -> Floats:
    """At each point, the 2 × 2 matrix that turns a small step into metres on a flat map."""
    xx, xy, yy = crs.stretch(*points.T)
    # Turned so that x stays x: a conformal projection then has a plain multiple of the identity.
    wide = np.sqrt(np.maximum(xx, _FLATTEST**2 * yy))
    shear = xy / wide
    matrices = np.stack([wide, shear, 0 * wide, np.sqrt(np.abs(yy - shear**2))], axis=1)
    return matrices.reshape(-1, 2, 2)


def scaled(matrices: Floats, steps: Floats) -> Floats:
    return np.asarray(np.einsum("nij,nj->ni", matrices, steps))


def greatest_scale(crs: Crs, points: Floats) -> float:
    """No fewer metres than a unit of the coordinates has anywhere among the points."""
    ends = [*points.argmin(axis=0), *points.argmax(axis=0)]
    sample = np.concatenate([points[ends], points[:: len(points) // _SAMPLES + 1]])
    return 1.02 * float(np.linalg.norm(scales(crs, sample), 2, axis=(1, 2)).max())


def noise_margin(crs: Crs, shapes: Shapes) -> float:
    """The default tolerance in the layer's own coordinates, round about these shapes."""
    corners = shapely.bounds(shapes[:: len(shapes) // _SAMPLES + 1])[:, :2]
    corners = corners[np.isfinite(corners[:, 0])]
    return noise(crs) / greatest_scale(crs, corners) if len(corners) else crs.precision


def reach(matrices: Floats, distance: float) -> Floats:
    """How far along x and y a distance on the ground can go, at any of these places."""
    return np.asarray(distance * np.linalg.norm(np.linalg.inv(matrices), axis=2).max(axis=0))


def centres(shapes: Shapes) -> Floats:
    bounds = shapely.bounds(shapes)
    return np.asarray((bounds[:, :2] + bounds[:, 2:]) / 2)


def flattened(shapes: Shapes, crs: Crs) -> Shapes:
    """Each shape on a flat map of its own, in metres from its centre."""
    middle = centres(shapes)
    matrices = scales(crs, middle)
    return moved(shapes, lambda points, of: scaled(matrices[of], points - middle[of]))


def areas_of(shapes: Shapes, crs: Crs) -> Floats:
    pieces, owners = parts(shapes, POLYGON)
    areas = threaded(lambda some: shapely.area(flattened(some, crs)), pieces)
    return np.bincount(owners, areas, len(shapes)).astype(np.float64)


def wider(polygons: Shapes, crs: Crs, width: float) -> tuple[Mask, Floats]:
    """Which polygons have room somewhere for a circle of this diameter, and their areas."""
    flat = threaded(lambda some: flattened(some, crs), polygons)
    areas = shapely.area(flat)
    wide = areas > width * shapely.length(flat)
    unsure = np.flatnonzero(~wide & (areas > np.pi * width**2 / 4))
    cores = threaded(lambda some: shapely.buffer(some, -width / 2), flat[unsure])
    wide[unsure] = ~shapely.is_empty(cores)
    return wide, areas


def wide_parts(shapes: Shapes, crs: Crs, width: float) -> tuple[Shapes, Floats]:
    """Of each shape, the polygons that are wider than this, or None, and their area."""
    polygons, owners = parts(shapes, POLYGON)
    wide, areas = wider(polygons, crs, width)
    total = np.bincount(owners[wide], areas[wide], len(shapes)).astype(np.float64)
    return collected(polygons[wide], owners[wide], len(shapes)), total
