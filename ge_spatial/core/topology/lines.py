"""Lines that end in nothing, and lines that cross themselves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, Mask, combine
from ge_spatial.core.topology.arrays import (
    LINE,
    Shapes,
    collected,
    dissolved,
    firsts,
    parts,
    threaded,
)
from ge_spatial.core.topology.edges import closest, nearby, point_labels
from ge_spatial.core.topology.ground import reach, scaled, scales
from ge_spatial.core.topology.seam import beyond


class Dangles(NamedTuple):
    line: Index
    point: Floats
    distance: Floats
    """To the nearest line, where that is within the distance searched; otherwise infinite."""
    ends: int
    """How many ends were looked at."""


def find_dangles(
    shapes: Shapes, others: Shapes, crs: Crs, tolerance: float, search: float = 0.0
) -> Dangles:
    """The ends of the shapes' lines that are further than the tolerance from every line.

    An end may rest on its own line, once that has left it behind, or on one of the others.
    """
    lines, owners = parts(np.concatenate([shapes, others]), LINE)
    points, line_of = shapely.get_coordinates(lines, return_index=True)
    sizes = shapely.get_num_coordinates(lines)[owners < len(shapes)]
    ends = np.column_stack([np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1]).ravel()
    same = firsts(point_labels(points[ends]))
    alone = np.flatnonzero(np.bincount(same)[same] == 1)
    loose, distances = ends[alone], np.full(len(alone), np.inf)
    if len(loose):
        matrices, radius = scales(crs, points[loose]), max(tolerance, search)
        margin, x = reach(matrices, radius), points[loose, 0]
        again, shifts = beyond(x, x, crs.period, margin[0])
        which = np.concatenate([np.arange(len(loose)), again])
        spots = np.concatenate([points[loose], points[loose[again]] + shifts[:, None] * [1, 0]])
        edges = np.flatnonzero(line_of[1:] == line_of[:-1])
        edge, spot = nearby(spots, points[edges], points[edges + 1], margin)
        edge, end = edges[edge], which[spot]
        start, stop = (scaled(matrices[end], points[edge + i] - spots[spot]) for i in (0, 1))
        away, _ = closest(start, stop)
        nearer_end = np.hypot(*np.where(alone[end, None] % 2, stop, start).T)
        foreign = line_of[edge] != line_of[loose[end]]
        counts = foreign | (nearer_end > np.where(away <= tolerance, tolerance, radius))
        counts &= away <= radius
        np.minimum.at(distances, end[counts], away[counts])
    free = distances > tolerance
    return Dangles(owners[line_of[loose[free]]], points[loose[free]], distances[free], len(ends))


class Crossings(NamedTuple):
    line: Index
    shape: Shapes
    """The points where it crosses itself, or else the whole line."""
    doubles_back: Mask


def find_crossings(shapes: Shapes) -> Crossings:
    """Lines that pass through a point twice. Merely ending on itself, as a loop does, is not so."""
    suspects = np.flatnonzero(~threaded(_plain, shapes))
    lines, owners = parts(shapes[suspects], LINE)
    whole = collected(lines, owners, len(suspects))
    noded = threaded(dissolved, whole)
    pieces, of = parts(noded, LINE)
    (nodes, node_of), (ends, end_of) = _ends(pieces, of), _ends(lines, owners)
    points, owner = np.concatenate([nodes, ends]), np.concatenate([node_of, end_of])
    same = firsts(combine(point_labels(points), owner.astype(np.uint64)))
    arms = np.bincount(same, np.repeat([1, -1], [len(nodes), len(ends)]))
    crossed = np.flatnonzero(arms >= 4)
    places = collected(shapely.points(points[crossed]), owner[crossed], len(suspects))
    retraced = shapely.is_missing(places) & (
        shapely.length(noded) < shapely.length(whole) * (1 - 1e-9)
    )
    places[retraced] = whole[retraced]
    found = shapely.is_geometry(places)
    return Crossings(suspects[found], places[found], retraced[found])


def _plain(shapes: Shapes) -> Mask:
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    return np.asarray(shapely.is_simple(np.where(mixed, np.array(None), shapes)))


def _ends(lines: Shapes, owners: Index) -> tuple[Floats, Index]:
    ends = shapely.get_point(lines[:, None], [0, -1]).ravel()
    return shapely.get_coordinates(ends), np.repeat(owners, 2)
