"""GeoArrow: a field's metadata, and the native encodings (lists of coordinates) as WKB."""

from __future__ import annotations

import json
import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.fields.arrays import Array, binary_from

ENCODINGS = ("point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon")
"""In the order of their WKB codes."""
_NOTHING = pa.scalar(b"", pa.large_binary())


def is_wkb(field: pa.Field) -> bool:
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", extension)).endswith(".wkb")


def crs_of(field: pa.Field) -> str | None:
    crs = json.loads((field.metadata or {}).get(b"ARROW:extension:metadata") or "{}").get("crs")
    return json.dumps(crs) if isinstance(crs, dict) else crs


def wkb_from_native(column: pa.Array, encoding: str) -> pa.Array:
    position = column.type
    while pa.types.is_list(position) or pa.types.is_large_list(position):
        position = position.value_type
    if pa.types.is_struct(position):
        axes = "".join(axis for axis in "xyzm" if axis in position.names)
    else:
        axes = "xym" if position.value_field.name == "xym" else "xyzm"[: position.list_size]
    return _geometries(column, ENCODINGS.index(encoding) + 1, axes)


def _geometries(column: pa.Array, code: int, axes: str) -> pa.Array:
    if code > 3:
        body = _counted(column, _geometries(column.flatten(), code - 3, axes))
    else:
        body = _bodies(column, code - 1, axes)
    header = struct.pack("<BI", 1, code + 1000 * ("z" in axes) + 2000 * ("m" in axes))
    wkb = pc.binary_join_element_wise(pa.scalar(header, pa.large_binary()), body, _NOTHING)
    return pc.if_else(column.is_valid(), wkb, None) if column.null_count else wkb


def _bodies(column: pa.Array, depth: int, axes: str) -> pa.Array:
    """The bytes of positions at depth 0, of lines at 1, and of polygons at 2."""
    if depth > 1:
        return _counted(column, _bodies(column.flatten(), depth - 1, axes))
    positions = _positions(column.flatten() if depth else column, axes)
    offsets = _offsets(column) if depth else np.arange(len(column) + 1)
    cut = binary_from(offsets * 8 * len(axes), positions)
    return _with_counts(offsets, cut) if depth else cut


def _positions(column: pa.Array, axes: str) -> Array:
    if pa.types.is_struct(column.type):
        values = [column.field(axis) for axis in axes]
    else:
        values = [pc.list_element(column, place) for place in range(len(axes))]
    return np.column_stack([v.to_numpy(zero_copy_only=False) for v in values]).astype("<f8")


def _offsets(lists: pa.Array) -> Array:
    return np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0), dtype=np.int64))


def _counted(lists: pa.Array, items: pa.Array) -> pa.Array:
    """For each list, its length and then the bytes of its items."""
    offsets = _offsets(lists)
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, items.fill_null(b"")), _NOTHING)
    return _with_counts(offsets, joined)


def _with_counts(offsets: Array, bodies: pa.Array) -> pa.Array:
    counts = binary_from(np.arange(len(offsets)) * 4, np.diff(offsets).astype("<u4"))
    return pc.binary_join_element_wise(counts, bodies, _NOTHING)
