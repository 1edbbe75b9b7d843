"""A second layer that a rule compares a delivery with: a file, a table, a frame or one shape.

A suite is saved as JSON, so each is first put in a form that JSON can hold.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import shapely
from shapely.errors import ShapelyError

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import require_column
from ge_spatial.core.source import Source
from ge_spatial.core.urls import file_name, without_password
from ge_spatial.core.wording import counted
from ge_spatial.sources import open_source
from ge_spatial.sources.frames import open_frame

Saved = str | dict[str, Any]
MOST_FRAME_BYTES = 8 << 20

_WKT = re.compile(
    r"\s*(?:SRID=(\d+);\s*)?((?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)"
    r"[\sZM]*(?:\([-+.,\s\w()]*\)?|EMPTY)\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Other:
    table: pa.Table
    """The geometry as WKB, then the key columns."""
    crs: str | None
    typed: bool = False
    """Whether it is written out in the suite, and so is in the delivery's CRS unless it says."""
    geojson: bool = False


def saved_form(value: Any, keys: Sequence[str], column: str | None = None) -> Any:
    """A shape becomes WKT, and a frame its geometry and keys, packed. The rest stay as they are."""
    if isinstance(value, shapely.Geometry):
        return shapely.to_wkt(value, rounding_precision=-1)
    if isinstance(value, pd.Series):
        value = value.to_frame("geometry")
    if not isinstance(value, pd.DataFrame):
        return value
    source = open_frame(value, name="frame", origin="The frame", column=column, wanted=keys)
    table, sink = _read(source, keys), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    if sink.tell() > MOST_FRAME_BYTES:
        raise CheckError(
            f"A frame is saved in the suite, and this one is over {MOST_FRAME_BYTES >> 20} MiB. "
            "Write it to a file with to_parquet, and give the path instead."
        )
    packed = base64.b64encode(sink.getvalue()).decode()
    return {"features": table.num_rows, "crs": source.crs, "arrow": packed}


def name_of(saved: Saved, layer: str | None = None) -> str:
    """A few words for it, with no password and no folder."""
    if isinstance(saved, dict) and "arrow" in saved:
        return f"the given layer of {counted(saved['features'])}"
    if isinstance(saved, dict) or _is_json(saved) or _WKT.fullmatch(saved):
        return "the given shape"
    return layer or file_name(without_password(saved).partition("?")[0])


def read_other(saved: Saved, layer: str | None, column: str | None, keys: Sequence[str]) -> Other:
    if isinstance(saved, dict) and "arrow" in saved:
        table = pa.ipc.open_stream(base64.b64decode(saved["arrow"])).read_all()
        return Other(_with_keys(table, table.column_names[0], keys), saved["crs"])
    try:
        if isinstance(saved, dict) or _is_json(saved):
            return _from_geojson(saved if isinstance(saved, dict) else json.loads(saved), keys)
        if wkt := _WKT.fullmatch(saved):
            table = pa.table({"geometry": [shapely.from_wkt(saved[wkt.start(2) :]).wkb]})
            return Other(_with_keys(table, "geometry", keys), wkt[1] and f"EPSG:{wkt[1]}", True)
    except (ShapelyError, ValueError, KeyError, TypeError) as error:
        raise CheckError(
            f"The given shape cannot be read ({str(error).strip()}). Give WKT or GeoJSON."
        ) from None
    source = open_source(saved, layer=layer, column=column, wanted=keys)
    return Other(_read(source, keys), source.crs)


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def _from_geojson(document: dict[str, Any], keys: Sequence[str]) -> Other:
    features = document.get("features") or [document]
    shapes = [feature.get("geometry", feature) for feature in features]
    frame = pd.DataFrame([feature.get("properties") or {} for feature in features])
    frame["geometry"] = shapely.from_geojson([shape and json.dumps(shape) for shape in shapes])
    source = open_frame(frame, name="shape", origin="The given shape", wanted=keys)
    crs = document["crs"]["properties"]["name"] if document.get("crs") else None
    return Other(_read(source, keys), crs, typed=True, geojson=True)


def _read(source: Source, keys: Sequence[str]) -> pa.Table:
    empty = _with_keys(source.schema.empty_table(), source.geometry, keys)
    tables = [pa.table(batch.select(empty.column_names)) for batch in source.batches()]
    return pa.concat_tables(tables or [empty], promote_options="permissive")


def _with_keys(table: pa.Table, geometry: str, keys: Sequence[str]) -> pa.Table:
    names = [require_column(key, table.column_names, "other layer's key column") for key in keys]
    return table.select([geometry, *names])
