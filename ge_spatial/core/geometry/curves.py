"""Curves and 3D surfaces, rewritten as the lines and polygons that GEOS knows."""

from __future__ import annotations

import math

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array, binary_from
from ge_spatial.core.geometry import wkb
from ge_spatial.core.geometry.machine import read_float, write_count, write_float
from ge_spatial.core.geometry.wkb import Outline

CHORD_DEGREES = 4
"""The most of a circle that one straight segment stands for."""

_PLAIN = np.arange(wkb.TRIANGLE + 1)
_PLAIN[[wkb.ARCS, wkb.COMPOUND]] = wkb.LINE
_PLAIN[[wkb.CURVEPOLYGON, wkb.TRIANGLE]] = wkb.POLYGON
_PLAIN[[wkb.MULTICURVE, wkb.MULTISURFACE]] = wkb.MULTILINE, wkb.MULTIPOLYGON
_PLAIN[[wkb.POLYHEDRON, wkb.TIN]] = wkb.COLLECTION  # a multipolygon's parts may not share edges


def to_shapely(column: pa.Array | pa.ChunkedArray) -> Array:
    """Shapely geometries, with None for what is null or unreadable. Arcs become short lines."""
    if isinstance(column, pa.ChunkedArray):
        column = column.cast(pa.large_binary()).combine_chunks()
    return shapes_of(straightened(Outline.of(column)), np.arange(len(column)))


def shapes_of(plain: Outline, rows: Array) -> Array:
    """GEOS is given only what the parser has passed, so its recursion is bounded too."""
    heads = plain.heads[rows]
    readable = plain.wkb.take(pa.array(rows, mask=heads["first"] == heads["stop"]))
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb(readable.to_numpy(zero_copy_only=False), on_invalid="ignore")
    return np.asarray(shapes)


def outline_of(shapes: Array) -> Outline:
    return Outline.of(pa.array(shapely.to_wkb(shapes), pa.large_binary()))


def straightened(outline: Outline, chord_degrees: float = CHORD_DEGREES) -> Outline:
    """The same rows in plain types. With an infinite chord, arcs keep only their given points."""
    exotic = outline.holds(wkb.BEYOND_GEOS)
    if not exotic.any():
        return outline
    heads, chord = outline.heads[exotic], math.radians(chord_degrees)
    offsets, data = np.zeros(len(heads) + 1, np.int64), np.empty(0, np.uint8)
    for _ in ("count the bytes", "write them"):
        data = np.empty(offsets[-1], np.uint8)
        _rewrite(outline.data, heads, outline.nodes, chord, offsets, data)
    rewritten = binary_from(offsets, data)
    order = np.where(exotic, len(exotic) + np.cumsum(exotic) - 1, np.arange(len(exotic)))
    plain = Outline.of(pa.concat_arrays([outline.wkb, rewritten]).take(order))
    plain.heads["problem"][exotic] = heads["problem"]
    return plain


@kernel
def _rewrite(
    data: Array, heads: Array, nodes: Array, chord: float, offsets: Array, out: Array
) -> None:
    """Only measures while `out` is empty. A geometry with a problem gets no bytes."""
    for row in range(len(heads)):
        head, at = heads[row], offsets[row]
        writing, size = len(out) > 0, 24 if head["z"] else 16
        counter, written, x0, y0, z0 = at, 0, 0.0, 0.0, 0.0
        for index in range(head["first"], head["stop"]):
            if head["problem"]:
                break
            node = nodes[index]
            kind, stride, swap = _PLAIN[node["kind"]], node["stride"], node["big_endian"]
            if node["role"] == wkb.WHOLE:
                if writing:
                    out[at] = 1
                    write_count(out, at + 1, kind + 1000 * head["z"])
                at += 5
            if node["role"] != wkb.PIECE and kind != wkb.POINT:
                counter, written, at = at, 0, at + 4
                if writing:
                    write_count(out, counter, 0 if kind == wkb.LINE else node["count"])
            cx = cy = turn = 0.0
            for vertex in range(1 if kind == wkb.POINT else node["count"] if stride else 0):
                place = node["at"] + vertex * stride
                x, y = read_float(data, place, swap), read_float(data, place + 8, swap)
                z = read_float(data, place + 16, swap) if node["z"] else math.nan
                if kind == wkb.LINE and written and not vertex:  # where two pieces meet
                    if abs(x - x0) + abs(y - y0) > 1e-12 * (abs(x) + abs(y)):
                        head["problem"] = wkb.BROKEN_CURVE
                    continue
                if node["kind"] == wkb.ARCS and vertex & 1:
                    x2 = read_float(data, place + stride, swap)
                    y2 = read_float(data, place + stride + 8, swap)
                    cx, cy, turn = _circle(x0, y0, x, y, x2, y2)
                chords, sweep, ux, uy = 1, 0.0, x0 - cx, y0 - cy
                if turn:
                    vx, vy = x - cx, y - cy
                    sweep = turn * math.atan2(ux * vy - uy * vx, ux * vx + uy * vy) % math.tau
                    if sweep < 7:  # not NaN. Round angles stay clear of a step in the count.
                        chords += int(sweep / chord + 0.0137)
                for part in range(1, chords + 1 if writing else 0):
                    px, py, pz = x, y, z
                    if part < chords:
                        angle = turn * sweep * part / chords
                        cos, sin = math.cos(angle), math.sin(angle)
                        px, py = cx + ux * cos - uy * sin, cy + ux * sin + uy * cos
                        pz = z0 + (z - z0) * part / chords
                    write_float(out, at + (part - 1) * size, px)
                    write_float(out, at + (part - 1) * size + 8, py)
                    if head["z"]:
                        write_float(out, at + (part - 1) * size + 16, pz)
                at, written, x0, y0, z0 = at + chords * size, written + chords, x, y, z
                if writing and kind == wkb.LINE:
                    write_count(out, counter, written)
            if at - offsets[row] > wkb.MAX_BYTES:
                head["problem"] = wkb.TOO_LARGE
        offsets[row + 1] = offsets[row] if head["problem"] else at


@step
def _circle(
    x0: float, y0: float, x1: float, y1: float, x2: float, y2: float
) -> tuple[float, float, float]:
    """The centre of an arc, and 1 if it runs anticlockwise, -1 if clockwise, 0 if straight."""
    ax, ay, bx, by = x0 - x1, y0 - y1, x2 - x1, y2 - y1
    if x0 == x2 and y0 == y2:
        return x1 + ax / 2, y1 + ay / 2, 1.0
    cross, a, b = ax * by - ay * bx, ax * ax + ay * ay, bx * bx + by * by
    if not cross * cross > 1e-16 * a * b:
        return 0.0, 0.0, 0.0
    cx, cy = (by * a - ay * b) / (2 * cross), (ax * b - bx * a) / (2 * cross)
    return x1 + cx, y1 + cy, -1.0 if cross > 0 else 1.0
