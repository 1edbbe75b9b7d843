"""GEOS's verdicts on shapes, with its reasons in a form that a steward can use."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import wkb
from ge_spatial.core.geometry.curves import outline_of, shapes_of
from ge_spatial.core.geometry.seams import Unwrapped
from ge_spatial.core.geometry.wkb import Outline

FAULT = pa.schema(
    [
        ("index", pa.int64()),
        ("reason", pa.string()),
        ("fault_x", pa.float64()),
        ("fault_y", pa.float64()),
        ("wkb", pa.large_binary()),
    ]
)
VALID = "Valid Geometry"
_VERDICT = r"^(?P<reason>[^\[]*)(?:\[(?P<x>\S+) (?P<y>[^\s\]]+))?"
ASTRIDE = ", probably because it crosses the antimeridian without being cut there"


def judge(
    given: Outline, plain: Outline, rows: Array, unwrapped: Unwrapped | None
) -> tuple[pa.Table, Array]:
    """The faults among these rows, and the rows that cannot be read at all."""
    if not len(rows):
        return FAULT.empty_table(), rows
    shapes = shapes_of(plain, rows)
    verdicts = verdicts_on(shapes)
    faulty = verdicts != VALID
    surfaces = faulty & given.holds(wkb.SURFACES)[rows] & ~shapely.is_missing(shapes)
    if surfaces.any():
        faulty[surfaces] = ~_faces_are_valid(shapes[surfaces])
    rows, unreadable = rows[faulty], shapely.is_missing(shapes[faulty])

    parts = pc.extract_regex(pa.array(verdicts[faulty], pa.string()), _VERDICT)
    reasons = pc.struct_field(parts, "reason").to_numpy(zero_copy_only=False)
    x, y = (_numbers(pc.struct_field(parts, axis)) for axis in "xy")
    reasons[unreadable], x[unreadable], y[unreadable] = _why_unreadable(plain, rows[unreadable])
    if unwrapped:
        _, here, there = np.intersect1d(rows, unwrapped.rows, return_indices=True)
        reasons[here[verdicts_on(shapes_of(unwrapped.outline, there)) == VALID]] += ASTRIDE
    return pa.table([rows, reasons, x, y, given.wkb.take(rows)], schema=FAULT), rows[unreadable]


def verdicts_on(shapes: Array) -> Array:
    """GEOS's reasons. A shape that makes it raise is not valid."""
    failed = np.array(["Too degenerate for GEOS to judge"], object)
    return by_halving(shapely.is_valid_reason, shapes, failed)


def by_halving(work: Callable[[Array], Array], shapes: Array, failed: Array) -> Array:
    """`work` gives a column for each shape. One that makes GEOS raise gets `failed` instead."""
    try:
        return np.asarray(work(shapes))
    except shapely.errors.GEOSException:
        if len(shapes) == 1:
            return failed
        return np.hstack([by_halving(work, half, failed) for half in np.array_split(shapes, 2)])


def _numbers(text: pa.Array) -> Array:
    numbers = pc.if_else(pc.match_substring_regex(text, r"^-?\d"), text, None).cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def _faces_are_valid(surfaces: Array) -> Array:
    """A wall has no area from above, so a face may be valid from the front or the side instead."""
    faces, owner = surfaces, np.arange(len(surfaces))
    while np.any(shapely.get_type_id(faces) == shapely.GeometryType.GEOMETRYCOLLECTION):
        faces, index = shapely.get_parts(faces, return_index=True)
        owner = owner[index]
    points = shapely.get_coordinates(faces, include_z=True)
    points[:, 2] = np.nan_to_num(points[:, 2])
    paths = outline_of(faces).paths()
    last, ring = np.cumsum(paths["count"]) - 1, paths["role"] != wkb.WHOLE
    points[last[ring]] = points[(last + 1 - paths["count"])[ring]]  # closed in height too
    valid = verdicts_on(faces) == VALID
    for axes in ([0, 2], [1, 2]):
        valid |= verdicts_on(shapely.set_coordinates(faces.copy(), points[:, axes])) == VALID
    return np.equal(np.bincount(owner, ~valid, len(surfaces)), 0)


def _why_unreadable(plain: Outline, rows: Array) -> tuple[Array, Array, Array]:
    """The parser's reason, or else the first path that GEOS cannot build, and where it starts."""
    reasons = np.array(wkb.PROBLEMS, object)[plain.heads["problem"][rows]]
    x, y = np.full((2, len(rows)), np.nan)
    faulty = Outline.of(plain.wkb.take(rows))
    index = np.flatnonzero((faulty.nodes["kind"] == wkb.LINE) & (faulty.nodes["count"] > 0))
    paths = faulty.nodes[index]
    ring, count = paths["role"] != wkb.WHOLE, paths["count"]
    start = _vertices(faulty, paths, paths["at"])
    end = _vertices(faulty, paths, paths["at"] + (count - 1) * paths["stride"])
    causes = {
        "Invalid Coordinate": ring & ~np.isfinite(start).all(axis=1),
        "Ring is not closed": ring & (start != end).any(axis=1),
        "Too few points in geometry component": count < 2 + ring,
    }
    cause = np.select(list(causes.values()), list(causes), "")
    broken = np.flatnonzero(cause != "")
    owners = np.searchsorted(faulty.heads["stop"], index[broken], "right")
    owners, first = np.unique(owners, return_index=True)
    reasons[owners] = cause[broken[first]]
    x[owners], y[owners] = start[broken[first]].T
    return reasons, x, y


def _vertices(outline: Outline, paths: Array, places: Array) -> Array:
    raw = outline.data[places[:, None] + np.arange(16)]
    return np.where(paths["big_endian"][:, None], raw.view(">f8"), raw.view("<f8"))
