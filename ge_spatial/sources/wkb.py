"""Columns of WKT, hex, GeoPackage blobs or coordinates, turned into columns of WKB."""

from __future__ import annotations

import struct
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyogrio
import shapely
from numpy.typing import NDArray

from ge_spatial.core.fields.arrays import binary_from, buffers, flags
from ge_spatial.core.geometry.wkb import MAX_DEPTH, NO_TYPE

HEX = r"^(\\x|0x)?0[01]([0-9a-fA-F]{2}){8,}$"
EWKT_PREFIX = r"(?i)^SRID=(?P<srid>\d{1,9})\s*;\s*"
_BEYOND_SHAPELY = r"(?i)CURVE|CIRCULAR|SURFACE|\bTIN|TRIANGLE"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SRID_FLAG = 0x20000000
_ENVELOPE_BYTES = np.array([0, 32, 48, 48, 64, 0, 0, 0])
_POINT = np.dtype([("order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])
_NIBBLES = np.zeros(256, np.uint8)
_NIBBLES[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def wkb_from_wkt(array: pa.Array) -> pa.Array:
    """WKB for WKT, EWKT or hex WKB.

    Blank is null. Text that is no geometry becomes bytes that no reader accepts, so that it is
    counted as invalid rather than as missing.
    """
    text = _trimmed(array)
    is_hex = pc.match_substring_regex(text, HEX)
    parsed = pc.if_else(
        is_hex,
        _from_hex(pc.if_else(is_hex, text, None)),
        _from_ewkt(pc.if_else(is_hex, None, text)),
    )
    return pc.coalesce(parsed, _unreadable(text))


def wkb_from_xy(x: pa.Array, y: pa.Array) -> pa.Array:
    """Points for two columns of numbers, or of text with decimal points or commas.

    A row with neither value is null. One that lacks a value, or whose value is no number, is
    unreadable.
    """
    points = np.empty(len(x), _POINT)
    points["order"] = points["type"] = 1
    points["x"], x_blank = _numbers(x)
    points["y"], y_blank = _numbers(y)
    points["type"][np.isnan(points["x"]) | np.isnan(points["y"])] = NO_TYPE
    offsets = np.arange(len(x) + 1) * _POINT.itemsize
    return pc.if_else(x_blank & y_blank, None, binary_from(offsets, points))


def wkb_from_blobs(array: pa.Array) -> pa.Array:
    """WKB for a column of WKB or of GeoPackage blobs, which put a header before it."""
    blobs = array.cast(pa.large_binary())
    headed = pc.and_(pc.starts_with(blobs, "GP"), pc.greater(pc.binary_length(blobs), 8))
    rows = np.flatnonzero(headed.fill_null(False))
    if not len(rows):
        return blobs
    offsets, data = buffers(blobs)
    offsets = offsets.view(np.int64)
    header = 8 + _ENVELOPE_BYTES[(data[offsets[rows] + 3] >> 1) & 7]
    # Cut each value in two, then keep the second halves. A blob cut short is left as it is.
    cuts = np.repeat(offsets, 2)[:-1]
    cuts[2 * rows + 1] += np.where(offsets[rows] + header < offsets[rows + 1], header, 0)
    halves = pa.array(np.arange(1, len(cuts), 2), mask=np.asarray(blobs.is_null()))
    return binary_from(cuts, data).take(halves)


def _trimmed(array: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(array.cast(pa.large_string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def _unreadable(text: pa.Array) -> pa.Array:
    """The text behind a header of no known type, so that different faults still differ."""
    mark, nothing = pa.array([struct.pack("<BI", 1, NO_TYPE), b""], pa.large_binary())
    return pc.binary_join_element_wise(mark, text.cast(pa.large_binary()), nothing)


def _numbers(array: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, with NaN for what is no number, and which of them were left blank."""
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        values = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, np.isnan(values)
    text = pc.replace_substring(_trimmed(array), ",", ".")
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False), np.asarray(text.is_null())


def _from_hex(text: pa.Array) -> pa.Array:
    digits = pc.replace_substring_regex(text, r"^(\\x|0x)", "").fill_null("")
    offsets, data = buffers(digits)
    nibbles = _NIBBLES[data[: offsets[-1]]]
    return binary_from(offsets // 2, nibbles[::2] << np.uint8(4) | nibbles[1::2])


def _from_ewkt(text: pa.Array) -> pa.Array:
    """Null where the text does not parse."""
    srids = pc.struct_field(pc.extract_regex(text, EWKT_PREFIX), "srid").cast(pa.int32())
    wkt = pc.replace_substring_regex(text, EWKT_PREFIX, "")
    curved = pc.match_substring_regex(wkt, _BEYOND_SHAPELY).fill_null(False)
    wkt = pc.if_else(_too_deep(wkt), None, wkt)
    with np.errstate(invalid="ignore"):
        plain = pc.if_else(curved, None, wkt).to_numpy(zero_copy_only=False)
        shapes = shapely.set_srid(shapely.from_wkt(plain, on_invalid="ignore"), srids.fill_null(0))
        wkb = pa.array(shapely.to_wkb(shapes, include_srid=True), pa.large_binary())
    if not curved.true_count:
        return wkb
    return pc.replace_with_mask(wkb, curved, _curves(wkt.filter(curved), srids.filter(curved)))


def _too_deep(wkt: pa.Array) -> NDArray[np.bool_]:
    """GEOS's reader recurses until the process dies."""
    deep = flags(pc.greater(pc.count_substring(wkt, "("), MAX_DEPTH)).copy()
    if deep.any():
        offsets, data = buffers(pc.replace_substring_regex(wkt.filter(deep), "[^()]+", ""))
        starts = offsets[:-1].view(np.int64)
        depths = np.cumsum(np.where(data[: offsets[-1]] == ord("("), 1, -1))
        deepest = np.maximum.reduceat(depths, starts) - np.append(0, depths)[starts]
        deep[deep] = deepest > 2 * MAX_DEPTH  # short of that, the scan gives the reason
    return deep


def _curves(wkt: pa.Array, srids: pa.Array) -> pa.Array:
    """Shapely refuses curves and surfaces. GDAL parses them, but only from a file."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Ignoring invalid WKT|Non closed ring")
        path = Path(folder, "curves.csv")
        pyarrow.csv.write_csv(pa.table({"srid": srids, "WKT": wkt}), path)
        _, table = pyogrio.read_arrow(path, columns=[], MAX_LINE_SIZE=-1)
    wkb = table.column(0).combine_chunks().cast(pa.large_binary())
    if srids.null_count == len(srids):
        return wkb
    return pa.array(map(_with_srid, wkb.to_pylist(), srids.to_pylist()), pa.large_binary())


def _with_srid(wkb: bytes | None, srid: int | None) -> bytes | None:
    if wkb is None or not srid:
        return wkb
    kind = int.from_bytes(wkb[1:5], "little") | _SRID_FLAG
    return wkb[:1] + kind.to_bytes(4, "little") + srid.to_bytes(4, "little") + wkb[5:]
