"""Writing Arrow batches with WKB to a file that appears whole or not at all."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyogrio
import pyproj
import shapely

from ge_spatial.core.drafts import drafting
from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import flags, hex_text, plain
from ge_spatial.core.geometry.curves import shapes_of
from ge_spatial.core.geometry.wkb import BEYOND_GEOS, Outline
from ge_spatial.core.names import unused_name
from ge_spatial.core.source import traits_of
from ge_spatial.core.streams import rebatch
from ge_spatial.core.urls import without_password
from ge_spatial.core.wording import listed
from ge_spatial.sources.files.gdal.calls import calling_gdal, gdal_reads_as_typed
from ge_spatial.sources.files.places import local_path

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}
_PARQUET = (".parquet", ".geoparquet")
_GROUP_ROWS, _GROUP_BYTES = 131_072, 64 << 20
_EWKB = r"(?s)^(\x01...|\x00)[\x20\x40\x60\x80\xa0\xc0\xe0]"
_DOUBLE_DIGITS = 15


def check_destination(
    path: str | Path, *, layer: str | None = None, sources: Iterable[str | Path] = ()
) -> Path:
    """The file that `write_layer` would write, or a CheckError. Call it before long work."""
    if (target := local_path(path)) is None:
        raise CheckError(
            f"{without_password(str(path))} is not on this machine. Name a local file."
        )
    target = target.resolve()
    if target.suffix.lower() not in (*_DRIVERS, *_PARQUET):
        raise CheckError(f"{path} cannot be written. End its name in .gpkg, .parquet or .geojson.")
    places = [place for place in (target, *target.parents) if place.exists()]
    for source in sources:
        local = local_path(source)
        if local and local.exists() and any(map(local.samefile, places)):
            raise CheckError(f"Writing {path} would change the source {source}. Name another file.")
    if target.suffix.lower() in _DRIVERS and not gdal_reads_as_typed(str(target)):
        raise CheckError(f'GDAL cannot write to {target}. Choose a path with no "!" or ";".')
    if target.is_dir():
        raise CheckError(f"{path} is a folder. Name a file.")
    if target.suffix.lower() == ".gpkg" and target.is_file() and target.stat().st_size:
        _check_replaceable(target, layer or target.stem)
    return target


def write_layer(
    path: str | Path,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    *,
    geometry: str,
    crs: str | None,
    layer: str | None = None,
    sources: Iterable[str | Path] = (),
) -> None:
    """Write GeoPackage, GeoParquet or GeoJSON, by the suffix. None of `sources` is ever touched.

    GeoParquet keeps every type, and bytes that are no geometry. The others hold null for such
    bytes, and text for values that they have no type for: nested ones and very long numbers.
    """
    target = check_destination(path, layer=layer, sources=sources)
    suffix = target.suffix.lower()
    about = traits_of(schema.field(geometry))
    schema = pa.schema([pa.field(field.name, field.type) for field in schema])
    rows = (_with_iso_wkb(batch, geometry, schema) for batch in batches)
    failure = f"{path} could not be written ({{}}). Check the path and the free space."
    with calling_gdal(failure), drafting(target) as draft:
        if suffix in _PARQUET:
            about["crs"] = crs and pyproj.CRS(crs).to_json_dict()
            _write_parquet(draft, schema, rows, geometry, about)
        else:
            _write_gdal(draft, schema, rows, geometry, crs, layer or target.stem)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())


def _check_replaceable(target: Path, layer: str) -> None:
    if Path(f"{target}-wal").exists():
        raise CheckError(f"{target} is open in another program. Close it, or name another file.")
    with calling_gdal(f"{target} exists and is no GeoPackage ({{}}). Name another file."):
        others = [name for name, _ in pyogrio.list_layers(target) if name != layer]
    if others:
        raise CheckError(
            f"{target} holds other layers ({listed(others)}), which would be lost. "
            "Name another file."
        )


def _with_iso_wkb(batch: pa.RecordBatch, geometry: str, schema: pa.Schema) -> pa.RecordBatch:
    """No file format takes PostGIS's EWKB: GDAL would read its SRID as a coordinate."""
    wkb = batch.column(geometry)
    extended = flags(pc.match_substring_regex(wkb, _EWKB))
    if extended.any():
        ewkb = wkb.filter(extended)
        values, outline = ewkb.to_numpy(zero_copy_only=False), Outline.of(ewkb)
        shapes = np.full(len(values), None)
        known = np.flatnonzero(~outline.holds(BEYOND_GEOS))
        shapes[known] = shapes_of(outline, known)
        with np.errstate(invalid="ignore"):
            iso = shapely.to_wkb(shapes, flavor="iso")
        refused = np.flatnonzero(pa.array(iso, wkb.type).is_null())
        iso[refused] = [_without_srid(value) for value in values[refused]]
        wkb = pc.replace_with_mask(wkb, extended, pa.array(iso, wkb.type))
    columns = [wkb if name == geometry else batch.column(name) for name in schema.names]
    return pa.record_batch(columns, schema=schema)


def _without_srid(wkb: bytes) -> bytes:
    head, at = bytearray(wkb[:5]), 4 if wkb[0] else 1
    rest = wkb[9:] if head[at] & 0x20 else wkb[5:]
    head[at] &= ~0x20
    return bytes(head) + rest


def _write_parquet(
    path: Path,
    schema: pa.Schema,
    rows: Iterable[pa.RecordBatch],
    geometry: str,
    about: dict[str, Any],
) -> None:
    column = {"encoding": "WKB", "geometry_types": [], **about}
    geo = {"version": "1.1.0", "primary_column": geometry, "columns": {geometry: column}}
    described = schema.with_metadata({"geo": json.dumps(geo)})
    with pq.ParquetWriter(path, described, compression="zstd") as writer:
        for batch in rebatch(rows, _GROUP_ROWS, _GROUP_BYTES):
            writer.write_batch(batch)


def _write_gdal(
    path: Path,
    schema: pa.Schema,
    rows: Iterable[pa.RecordBatch],
    geometry: str,
    crs: str | None,
    layer: str,
) -> None:
    raised: list[BaseException] = []

    def convert(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch([_storable(column) for column in batch.columns], schema.names)

    def stream() -> Iterator[pa.RecordBatch]:
        try:
            yield from map(convert, rows)
        except BaseException as error:  # it could not pass through GDAL, so it goes round
            raised.append(error)

    options = {"SIGNIFICANT_FIGURES": "17"}
    if path.suffix == ".gpkg":
        fields = [name for name in schema.names if name != geometry]
        options = {
            "FID": unused_name("fid", schema.names),
            "GEOMETRY_NAME": unused_name(geometry, fields),
        }
    elif crs is None or not pyproj.CRS(crs).to_authority():
        raise CheckError("GeoJSON cannot hold a CRS that has no code. Write .gpkg or .parquet.")
    stored = convert(pa.RecordBatch.from_pylist([], schema)).schema
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(stored, stream()),
        path,
        layer=layer,
        driver=_DRIVERS[path.suffix],
        geometry_name=geometry,
        geometry_type="Unknown",
        crs=crs,
        layer_options=options,
        dataset_options={"VERSION": "1.2"} if path.suffix == ".gpkg" else {},  # for older QGIS
    )
    if raised:
        raise raised[0]


def _storable(column: pa.Array) -> pa.Array:
    """The column in a type that GDAL writes without loss."""
    column = plain(column)
    kind = column.type
    if pa.types.is_timestamp(kind):  # GDAL would round 59.9999 up to second 60
        return column.cast(pa.timestamp("ms", kind.tz and "UTC"), safe=False)
    if pa.types.is_duration(kind):
        return pc.divide(column, pa.scalar(1, pa.duration("s")))
    long = kind == pa.uint64() or (pa.types.is_decimal(kind) and kind.precision > _DOUBLE_DIGITS)
    return _as_text(column) if long or pa.types.is_null(kind) or _is_composite(kind) else column


def as_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    return _as_text(column) if kind == pa.large_string() else plain(column).cast(kind)


def _as_text(column: pa.Array) -> pa.Array:
    """Nested values become JSON, and bytes hexadecimal."""
    column = plain(column)
    if _is_composite(column.type):
        return pa.array(map(_json, column.to_pylist(maps_as_pydicts="lossy")), pa.large_string())
    binary = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return (hex_text(column) if binary else column).cast(pa.large_string())


def _is_composite(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) or pa.types.is_interval(kind))


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, default=str, ensure_ascii=False)
