"""Bringing another layer's shapes into a delivery's CRS."""

from __future__ import annotations

import numpy as np
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.globe import Floats, as_sequence
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.arrays import Shapes, moved, repaired, threaded
from ge_spatial.core.topology.seam import settled

_LONGEST_EDGE = 10_000
"""Metres. An edge that is straight in one CRS is bent in another, so longer ones are divided."""
_SURROUNDINGS = 1 / 36
"""How much of the globe is kept on each side of a regional layer: ten degrees."""


def reprojected(shapes: Shapes, source: Crs, target: Crs, extent: Floats) -> Shapes:
    """Valid shapes, cut at the antimeridian, or None for those that the target CRS cannot hold.

    `extent` is the box, in the target CRS, round the features that they will be compared with.
    """
    if source.same_as(target):
        return settled(shapes, target.period)
    try:
        transformer = Transformer.from_crs(source.whole, target.whole, always_xy=True)
    except ProjError:
        raise CheckError(
            f"There is no way from {source.label} to {target.label}, the delivery's CRS. "
            "Give the other layer in that CRS."
        ) from None
    shapes = settled(shapes, source.period)
    if source.period and not target.period:
        west, south, east, north = extent
        box = transformer.transform_bounds(west, south, east, north, direction="INVERSE")
        shapes = _near(shapes, box, source)
    longest = _LONGEST_EDGE * (
        source.period / 40e6 if source.geographic else source.precision * 1e3
    )
    long = shapely.length(shapes) > longest
    shapes = shapes.copy()
    shapes[long] = shapely.segmentize(shapes[long], longest)
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    x, y = map(as_sequence, points.T)
    points = np.column_stack(transformer.transform(x, y))
    lost = np.unique(owners[~np.isfinite(points).all(axis=1)])
    shapes[lost] = None

    def placed(_: Floats, __: Index) -> Floats:
        return np.asarray(points[~np.isin(owners, lost)])

    shapes = settled(moved(shapes, placed), target.period)
    bent = ~threaded(shapely.is_valid, shapes)
    shapes[bent] = repaired(shapes[bent])
    return shapes


def _near(shapes: Shapes, bounds: tuple[float, ...], crs: Crs) -> Shapes:
    """Cut down to the surroundings of a box: a regional projection garbles the rest."""
    if not np.isfinite(bounds).all():
        return shapes
    (west, south, east, north), margin = bounds, crs.period * _SURROUNDINGS
    east += crs.period * (east < west)
    turns = np.array([-1, 0, 1]) * crs.period
    boxes = shapely.box(
        west - margin + turns, south - margin, east + margin + turns, north + margin
    )
    window, shapes = shapely.union_all(boxes), shapes.copy()
    shapely.prepare(window)
    beyond = ~shapely.covers(window, shapes)
    shapes[beyond] = shapely.intersection(shapes[beyond], window)
    return shapes
