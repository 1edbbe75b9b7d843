"""Mending invalid shapes, where there is no doubt about what was meant."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.geometry.validity import ASTRIDE, by_halving
from ge_spatial.core.geometry.wkb import BEYOND_GEOS, Outline
from ge_spatial.core.labels import Mask
from ge_spatial.core.topology.arrays import Shapes, parts

MOST_DISAGREEMENT = 0.01
"""How far the areas that GEOS's two methods give may differ."""


def repair(
    invalid: pa.Table, grid_size: float | None, keep_single: bool
) -> tuple[pa.Array, pa.Array]:
    """For each invalid shape, why it cannot be repaired or else its repair. The other is null."""
    wkb = invalid["wkb"].combine_chunks()
    shapes = to_shapely(wkb)
    # GEOS would drop a vertex that is not a number, and mend a torn shape the long way round.
    hopeless = pc.match_substring_regex(invalid["reason"], f"Invalid Coordinate|{ASTRIDE}")
    shapes[np.asarray(hopeless)] = None
    with np.errstate(all="ignore"):
        neither = np.full((2, 1), None)
        mended, rival = by_halving(lambda some: _both_ways(some, grid_size), shapes, neither)
        area = shapely.area(rival)
        doubtful = ~(np.abs(shapely.area(mended) - area) <= MOST_DISAGREEMENT * area)
    # GEOS works in the plane: it straightens arcs, forgets M, and takes a wall for nothing.
    doubtful |= Outline.of(wkb).holds(BEYOND_GEOS) | shapely.has_m(shapes) | _stand_upright(shapes)
    if keep_single:
        doubtful |= _is_multi(mended) & ~_is_multi(shapes)
    lost = ~shapely.is_valid(mended) | shapely.is_empty(mended)
    lost |= shapely.get_dimensions(mended) != shapely.get_dimensions(shapes)
    category = pa.array(np.where(lost, "irreparable", "repair_changed_geometry"), pa.string())
    mended[lost | doubtful] = None
    repairs = pa.array(shapely.to_wkb(mended, flavor="iso"), pa.large_binary())
    return pc.if_else(lost | doubtful, category, None), repairs


def _both_ways(shapes: Shapes, grid_size: float | None) -> Shapes:
    """By structure, and by linework."""
    mended = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    mended = shapely.set_precision(mended, grid_size) if grid_size else mended
    return np.stack([mended, shapely.make_valid(shapes, method="linework")])


def _stand_upright(shapes: Shapes) -> Mask:
    """Which have a part that has height, and no length or area from above."""
    pieces, owners = parts(np.where(shapely.has_z(shapes), shapes, np.array(None)))
    points, piece = shapely.get_coordinates(pieces, include_z=True, return_index=True)
    rises = (np.diff(points[:, 2]) != 0) & (np.diff(piece) == 0)
    tall = np.unique(piece[1:][rises])
    thin = shapely.get_dimensions(shapely.convex_hull(pieces[tall])) < shapely.get_dimensions(
        pieces[tall]
    )
    return np.isin(np.arange(len(shapes)), owners[tall[thin]])


def _is_multi(shapes: Shapes) -> Mask:
    return np.asarray(shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT)
