"""Finding the geometry among plain columns: WKB, WKT, or a pair of coordinates."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.crs import first_known
from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import find_column, require_column
from ge_spatial.core.source import Source
from ge_spatial.sources.wkb import EWKT_PREFIX, HEX, wkb_from_blobs, wkb_from_wkt, wkb_from_xy

DEFAULT_COLUMN = "geometry"
"""The name that also stands for a layer's only geometry column, whatever that is called."""

SAMPLED_ROWS = 2_000
"""How many rows are enough to tell which column holds the geometry."""

ROW_NUMBERS = ("fid", "ogc_fid", "gid", "id", "oid", "objectid", "objectid_1")
"""The usual names of a key that a file numbers itself. A key of any other name is a field."""

_SAMPLED_VALUES = 1000
_USUAL_NAMES = {"geometry", "geom", "the_geom", "wkb_geometry", "shape", "wkt", "wkb"}
_LONGITUDE = r"longitude|long|lon|lng"
_PAIRS = [(_LONGITUDE, r"latitude|lat"), (r"x", r"y"), (r"easting", r"northing")]
_AFFIXES = r"(?:(?:decimal|point|coord|geo)[ _.]?)?(?:{})(?:[ _.]?(?:coord|coordinate|dd|deg))?"
_WKT = (
    r"(?i)^\s*(SRID=\d+\s*;\s*)?((MULTI)?(POINT|LINESTRING|POLYGON|CURVE|SURFACE)"
    r"|GEOMETRYCOLLECTION|CIRCULARSTRING|COMPOUNDCURVE|CURVEPOLYGON|POLYHEDRALSURFACE|TIN|TRIANGLE)"
    r"\s*Z?M?\s*(EMPTY|\([-+.\d\s(]|\([A-Z]+\s*Z?M?\s*\()"
)
_WKB = r"(?s)^(GP\x00|\x01..\x00[\x00\x20\x40\x60\x80\xa0\xc0\xe0].{4}|\x00.\x00.{6})"


@dataclass(frozen=True)
class PlainGeometry:
    """The column, or the pair of columns, that holds a table's geometry."""

    columns: tuple[str, ...]
    name: str
    """What the column of WKB is called."""
    crs: str | None
    """What the columns imply: the SRID of EWKT or EWKB, or WGS 84 for longitude and latitude."""

    def convert(self, batch: pa.RecordBatch, wanted: Sequence[str] = ()) -> pa.RecordBatch:
        """`batch` with WKB in place of the columns. Coordinates stay only if they are `wanted`."""
        arrays = [batch.column(name) for name in self.columns]
        if len(arrays) == 1:
            wkb = wkb_from_wkt(arrays[0]) if _is_text(arrays[0]) else wkb_from_blobs(arrays[0])
            return batch.set_column(batch.schema.get_field_index(self.name), self.name, wkb)
        spent = [name for name in self.columns if find_column(name, wanted) is None]
        return batch.append_column(self.name, wkb_from_xy(*arrays)).drop_columns(spent)


def with_geometry(
    table: Source, sample: pa.RecordBatch, *, column: str | None, wanted: Sequence[str] = ()
) -> Source:
    """A layer for a `table` of plain columns, whose `geometry` is not yet set.

    `sample` holds some of its rows. The table's own CRS, if any, outranks the one implied.
    """
    geometry = find_geometry(sample, column=column, origin=table.origin)
    assumed = table.crs is None and geometry.crs is not None and len(geometry.columns) == 2
    note = f"{' and '.join(geometry.columns)} were read as degrees in WGS 84 (EPSG:4326)."
    return replace(
        table,
        geometry=geometry.name,
        crs=table.crs or geometry.crs,
        schema=geometry.convert(sample.slice(0, 0), wanted).schema,
        batches=lambda: (geometry.convert(batch, wanted) for batch in table.batches()),
        notes=[*table.notes, note] if assumed else table.notes,
    )


def find_geometry(sample: pa.RecordBatch, *, column: str | None, origin: str) -> PlainGeometry:
    """The geometry that `column` names ("geom" or "lon,lat"), or else the only one in `sample`."""
    names = sample.schema.names
    if column and "," in column and find_column(column, names) is None:
        parts = column.split(",", maxsplit=1)
        x, y = (require_column(part.strip(), names, "coordinate column") for part in parts)
        return _pair(x, y, names)
    if column and (column != DEFAULT_COLUMN or find_column(column, names)):
        return _single(require_column(column, names, "geometry column"), sample, origin)
    singles = [name for name in names if _holds_geometry(name, sample.column(name))]
    pairs = {f"{x},{y}": (x, y) for x, y in _coordinate_pairs(names)}
    if not singles and not pairs:
        raise CheckError(
            f"{origin} has no geometry: none of its columns ({', '.join(names)}) holds WKB or WKT, "
            "and no two are named as coordinates. Name the geometry column, or a pair of "
            'coordinates such as "lon,lat", with `column`.'
        )
    chosen = choose_column([*singles, *pairs], column=None, origin=origin)
    return _pair(*pairs[chosen], names) if chosen in pairs else _single(chosen, sample, origin)


def choose_column(candidates: Sequence[str], *, column: str | None, origin: str) -> str:
    """The one of a layer's geometry columns that `column` names, or else the only one."""
    if column and column != DEFAULT_COLUMN:
        return require_column(column, candidates, "geometry column")
    if len(candidates) == 1:
        return candidates[0]
    if found := find_column(DEFAULT_COLUMN, candidates):
        return found
    listed = ", ".join(f'"{name}"' for name in candidates)
    raise CheckError(f"{origin} has several geometry columns: {listed}. Choose one with `column`.")


def _single(name: str, sample: pa.RecordBatch, origin: str) -> PlainGeometry:
    array = sample.column(name)
    if not (_is_text(array) or _is_binary(array)):
        raise CheckError(
            f'Column "{name}" of {origin} holds {array.type}, not WKB or WKT. Name the geometry '
            'column, or a pair of coordinates such as "lon,lat", with `column`.'
        )
    values = _some_values(array)
    if len(values) and name.lower() not in _USUAL_NAMES and not _looking_the_part(values):
        raise CheckError(
            f'Column "{name}" of {origin} holds no WKB or WKT. Name the geometry column with '
            "`column`, or leave it out."
        )
    return PlainGeometry((name,), name, _commonest_srid(values))


def _pair(x: str, y: str, names: Sequence[str]) -> PlainGeometry:
    name = f"{x},{y}" if find_column(DEFAULT_COLUMN, names) else DEFAULT_COLUMN
    return PlainGeometry((x, y), name, "EPSG:4326" if _named(_LONGITUDE, [x]) else None)


def _coordinate_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    return [(x, y) for xs, ys in _PAIRS for x in _named(xs, names) for y in _named(ys, names)]


def _named(words: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if re.fullmatch(_AFFIXES.format(words), name.strip().lower())]


def _is_binary(array: pa.Array) -> bool:
    return array.type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _is_text(array: pa.Array) -> bool:
    """A column with no value at all counts too, since readers give it any type."""
    if pa.types.is_dictionary(array.type):
        return _is_text(array.dictionary)
    textual = array.type in (pa.string(), pa.large_string(), pa.string_view())
    return textual or (array.null_count == len(array) and not _is_binary(array))


def _some_values(array: pa.Array) -> pa.Array:
    values = array.cast(pa.large_binary() if _is_binary(array) else pa.large_string())
    return values.filter(pc.greater(pc.binary_length(values), 0))[:_SAMPLED_VALUES]


def _holds_geometry(name: str, array: pa.Array) -> bool:
    """Most values must look the part, or any at all under a usual name."""
    if not (_is_text(array) or _is_binary(array)):
        return False
    values = _some_values(array)
    usual = name.lower() in _USUAL_NAMES
    if not len(values):
        return usual
    return _looking_the_part(values) > (0 if usual else len(values) / 2)


def _looking_the_part(values: pa.Array) -> int:
    hex_wkb = r"^(\\x|0x)?(01[0-9a-fA-F]{4}00[02468aceACE]0|00[02468aceACE]000)"
    pattern = _WKB if _is_binary(values) else f"{hex_wkb}[0-9a-fA-F]{{30,}}$|{_WKT}"
    return int(pc.match_substring_regex(values, pattern).true_count)


def _commonest_srid(values: pa.Array) -> str | None:
    srids = Counter(filter(None, map(_srid, values.to_pylist())))
    if not srids:
        return None
    [(srid, _)] = srids.most_common(1)
    return first_known(f"EPSG:{srid}", f"ESRI:{srid}") or f"EPSG:{srid}"


def _srid(value: str | bytes) -> int | None:
    if isinstance(value, str):
        if prefix := re.match(EWKT_PREFIX, value):
            return int(prefix["srid"])
        if not re.match(HEX, value):
            return None
        value = bytes.fromhex(value.rpartition("x")[2][:18])
    if value[:1] == b"\x01" and len(value) >= 9 and value[4] & 0x20:
        return int.from_bytes(value[5:9], "little")
    if value[:1] == b"\x00" and len(value) >= 9 and value[1] & 0x20:
        return int.from_bytes(value[5:9], "big")
    return None
