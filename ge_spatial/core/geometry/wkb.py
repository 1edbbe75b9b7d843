"""The WKB parser. It alone trusts nothing; other kernels follow the outline that it draws."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.compiling import kernel
from ge_spatial.core.fields.arrays import Array, buffers
from ge_spatial.core.geometry.machine import read_count, read_float

MAX_DEPTH = 32
MAX_BYTES = 256 * 2**20

POINT, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(1, 8)
ARCS, COMPOUND, CURVEPOLYGON, MULTICURVE, MULTISURFACE = range(8, 13)
POLYHEDRON, TIN, TRIANGLE = range(15, 18)
NO_TYPE = 0xFFFF
"""What a reader gives to text that is no geometry, so that it is invalid and not missing."""
WHOLE, SHELL, HOLE, PIECE = range(4)

CUT_SHORT, NOT_WKB, WRONG_PART, TOO_DEEP, TOO_LARGE, BROKEN_CURVE = range(1, 7)
PROBLEMS = (
    "Not a geometry that can be read",
    "The geometry's bytes end too soon",
    "Not a geometry that can be read",
    "A part is of the wrong type for its geometry",
    f"Parts are nested over {MAX_DEPTH} deep, which is the limit",
    f"The geometry is over {MAX_BYTES >> 20} MiB, which is the limit",
    "A curve has an incomplete arc or a gap",
)

NODE = np.dtype(
    [
        ("at", "i8"),  # the first coordinate's place in the buffer
        ("count", "i4"),  # vertices, or parts where `stride` is 0
        ("kind", "i1"),
        ("role", "i1"),
        ("stride", "i1"),  # bytes in a vertex
        ("big_endian", "?"),
        ("z", "?"),
    ],
    align=True,
)
"""A geometry, a part or a ring. Each comes before its own parts."""
HEAD = np.dtype(
    [
        ("first", "i8"),  # its nodes; an unreadable geometry has none
        ("stop", "i8"),
        ("srid", "i4"),
        ("kinds", "i4"),  # a bit for each kind that it holds
        ("kind", "i1"),
        ("problem", "i1"),
        ("z", "?"),
        ("m", "?"),
    ],
    align=True,
)


def bits(*kinds: int) -> int:
    return sum(1 << kind for kind in kinds)


SURFACES = bits(POLYHEDRON, TIN)
BEYOND_GEOS = SURFACES | bits(ARCS, COMPOUND, CURVEPOLYGON, MULTICURVE, MULTISURFACE, TRIANGLE)

_PARTS = np.zeros(TRIANGLE + 1, np.int64)
_PARTS[[POLYGON, TRIANGLE, MULTILINE]] = bits(LINE)
_PARTS[MULTIPOINT] = bits(POINT)
_PARTS[[MULTIPOLYGON, POLYHEDRON, TIN]] = bits(POLYGON, TRIANGLE)
_PARTS[COLLECTION] = _ANY = BEYOND_GEOS | bits(*range(POINT, ARCS))
_PARTS[COMPOUND] = bits(LINE, ARCS)
_PARTS[[CURVEPOLYGON, MULTICURVE]] = bits(LINE, ARCS, COMPOUND)
_PARTS[MULTISURFACE] = bits(POLYGON, CURVEPOLYGON)


@dataclass(frozen=True)
class Outline:
    """Where the coordinates of a column of WKB lie. A null, or no bytes, has `kind` 0."""

    wkb: pa.Array
    offsets: Array
    data: Array
    heads: Array
    nodes: Array

    @classmethod
    def of(cls, wkb: pa.Array) -> Outline:
        wkb = wkb.cast(pa.large_binary())
        offsets, data = buffers(wkb.fill_null(b"") if wkb.null_count else wkb)
        offsets = offsets.view(np.int64)
        room, needed = -1, 4 * len(wkb)
        while needed > room:
            room = needed
            heads, nodes = np.zeros(len(wkb), HEAD), np.empty(room, NODE)
            needed = parse(offsets, data, heads, nodes, np.empty((MAX_DEPTH + 1, 2), np.int64))
        return cls(wkb, offsets, data, heads, nodes[:needed])

    def paths(self) -> Array:
        """The nodes that have vertices, in the order of shapely's `get_coordinates`."""
        return self.nodes[(self.nodes["stride"] > 0) & (self.nodes["count"] > 0)]

    def holds(self, kinds: int) -> NDArray[np.bool_]:
        return (self._kinds & kinds).astype(np.bool_)

    @cached_property
    def _kinds(self) -> Array:
        return np.ascontiguousarray(self.heads["kinds"])


@kernel
def parse(offsets: Array, data: Array, heads: Array, nodes: Array, stack: Array) -> int:
    """Returns how many nodes there are, and writes as many as there is room for."""
    total = 0
    for row in range(len(heads)):
        head, at, end = heads[row], offsets[row], offsets[row + 1]
        head["first"] = total
        problem = TOO_LARGE if end - at > MAX_BYTES else 0
        depth, parent, left, kinds = 0, COLLECTION, int(end > at), 0
        big_endian = z = m = opening = False
        while not problem and (left or depth):
            if not left:
                depth -= 1
                parent, left, opening = stack[depth, 0], stack[depth, 1], False
                continue
            left -= 1
            kind, role = LINE, SHELL if opening else HOLE
            if parent != POLYGON and parent != TRIANGLE:  # whose rings have no header
                if end - at < 9:
                    problem = CUT_SHORT
                    break
                big_endian = data[at] == 0
                code = read_count(data, at + 1, big_endian)
                iso, kind = (code & 0x1FFFFFFF) // 1000, (code & 0x1FFFFFFF) % 1000
                if data[at] > 1 or iso > 3 or kind > TRIANGLE or not _ANY >> kind & 1:
                    problem = NOT_WKB
                    break
                z, m = (code >> 31 | iso & 1) != 0, (code >> 30 & 1 | iso & 2) != 0
                at += 5
                if code >> 29 & 1:
                    if not depth:
                        head["srid"] = read_count(data, at, big_endian)
                    at += 4
                if parent != CURVEPOLYGON:
                    role = PIECE if parent == COMPOUND else WHOLE
                if not depth:
                    head["kind"] = kind
            count, stride = 1, 0 if _PARTS[kind] else 16 + 8 * z + 8 * m
            if kind != POINT:
                at += 4
                if at <= end:
                    count = read_count(data, at - 4, big_endian)
            if at + count * (stride if stride else 4) > end:
                problem = CUT_SHORT
            elif not _PARTS[parent] >> kind & 1:
                problem = WRONG_PART
            elif kind == ARCS and count and (count < 3 or not count & 1):
                problem = BROKEN_CURVE
            elif not stride and depth == MAX_DEPTH:
                problem = TOO_DEEP
            if problem:
                break
            if kind == POINT:
                x, y = read_float(data, at, big_endian), read_float(data, at + 8, big_endian)
                count = int(x == x or y == y)  # an empty point is written as two NaNs
            if total < len(nodes):
                node = nodes[total]
                node["at"], node["count"], node["kind"], node["role"] = at, count, kind, role
                node["stride"], node["big_endian"], node["z"] = stride, big_endian, z
            total += 1
            kinds |= 1 << kind
            head["z"] |= z
            head["m"] |= m
            at += stride if kind == POINT else count * stride
            opening = not stride
            if opening:
                stack[depth, 0], stack[depth, 1] = parent, left
                depth, parent, left = depth + 1, kind, count
        if problem:
            total, kinds = head["first"], 0
        head["stop"], head["kinds"], head["problem"] = total, kinds, problem
    return total


def srids(wkb: pa.Array) -> NDArray[np.int32]:
    """The SRID that each geometry carries as EWKB, or 0."""
    return np.asarray(np.maximum(Outline.of(wkb).heads["srid"], 0))
