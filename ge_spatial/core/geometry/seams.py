"""Shapes that cross the antimeridian or go round a pole, laid out flat in one piece."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import plane, wkb
from ge_spatial.core.geometry.curves import outline_of, shapes_of
from ge_spatial.core.geometry.wkb import Outline


@dataclass(frozen=True)
class Unwrapped:
    rows: Array
    """The rows of the batch that are laid out differently here."""
    outline: Outline
    poles: Array
    """The y of the pole that a shape goes round and is drawn from above, or else 0."""


def unwrap(plain: Outline, figures: Array, crs: Crs) -> Unwrapped | None:
    """An edge takes the short way round, and a shape's parts lie as close as they can."""
    period = crs.period
    if not period:
        return None
    west, east = figures[plane.XMIN], figures[plane.XMAX]
    rows = np.flatnonzero((east - west > period / 2) & (west > -period) & (east < period * 1.01))
    shapes = shapes_of(plain, rows)
    rows, shapes = rows[~shapely.is_missing(shapes)], shapes[~shapely.is_missing(shapes)]
    if not len(rows):
        return None
    paths = outline_of(shapes).paths()
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    x, y = points.T
    counts = paths["count"]
    starts = np.cumsum(counts) - counts
    turns = _turns(x, paths, starts, period)
    circling = (turns[starts + counts - 1] != 0) & (paths["role"] != wkb.WHOLE)
    turns += np.repeat(_shifts(x + turns * period, paths, starts, owner[starts], period), counts)

    poles = np.zeros(len(rows))
    if crs.geographic:
        polar = owner[starts][circling]
        middle = figures[plane.YMIN, rows[polar]] + figures[plane.YMAX, rows[polar]]
        poles[polar] = np.copysign(period / 4, middle)
    radius, angle = np.abs(poles[owner] - y), x * (2 * np.pi / period)
    above = radius * np.array([np.cos(angle), np.sin(angle)])
    flat = np.where(poles[owner] != 0, above, [x + turns * period, y])
    torn = np.bincount(owner[starts], circling) > 0
    moved = np.where(torn, poles != 0, np.bincount(owner, turns != 0) > 0)
    moved &= np.bincount(owner, ~np.isfinite(points).all(axis=1)) == 0
    if not moved.any():
        return None
    shapes = shapely.set_coordinates(shapes[moved], flat.T[moved[owner]])
    return Unwrapped(rows[moved], outline_of(shapes), poles[moved])


def centroids(unwrapped: Unwrapped, figures: Array, period: float) -> tuple[Array, Array]:
    """The centroids of the unwrapped shapes, back in the layer's own coordinates."""
    x, y, poles = figures[plane.X], figures[plane.Y], unwrapped.poles
    return (
        np.where(poles, np.arctan2(y, x) / (2 * np.pi), (x / period + 0.5) % 1 - 0.5) * period,
        np.where(poles, poles - np.copysign(np.hypot(x, y), poles), y),
    )


def _turns(x: Array, paths: Array, starts: Array, period: float) -> Array:
    """For each vertex, the periods to add so that its path has no jump."""
    stride = np.nan_to_num(np.diff(x, prepend=x[0]) / period, posinf=0, neginf=0)
    # From -180 to 180 is the edge of the map in a ring or a lone segment, and a join in a track.
    drawn = np.repeat((paths["role"] != wkb.WHOLE) | (paths["count"] == 2), paths["count"])
    jumps = np.where(drawn & (np.abs(stride) > 1 - 1e-7), 0, -np.rint(stride))
    jumps[starts] = 0
    turns = np.cumsum(jumps)
    return np.asarray(turns - np.repeat(turns[starts], paths["count"]))


def _shifts(x: Array, paths: Array, starts: Array, owner: Array, period: float) -> Array:
    """For each path, the periods that put it on a map centred on 0° or, if narrower, on 180°."""
    west, east = np.minimum.reduceat(x, starts) / period, np.maximum.reduceat(x, starts) / period
    middle = (west + east) / 2
    shell = np.maximum.accumulate(np.arange(len(paths)) * (paths["role"] != wkb.HOLE))
    firsts = np.flatnonzero(np.diff(owner, prepend=-1))
    choices, widths = [], []
    for centre in (0, 0.5):
        shift = np.rint(centre - middle)[shell] + np.rint(middle[shell] - middle)
        choices.append(shift)
        widths.append(
            np.maximum.reduceat(east + shift, firsts) - np.minimum.reduceat(west + shift, firsts)
        )
    return np.where((widths[1] < widths[0] - 1e-9)[owner], choices[1], choices[0])
