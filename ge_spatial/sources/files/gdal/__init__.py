"""GeoPackage, Shapefile, FlatGeobuf, file geodatabase, GML and KML, through GDAL's Arrow stream.

GDAL reads what it can and says little of the rest, so a module for each format makes up for that.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ge_spatial.core.source import Source
from ge_spatial.sources.columns import ROW_NUMBERS, choose_column, with_geometry
from ge_spatial.sources.files.formats import Format
from ge_spatial.sources.files.gdal import geopackage, gml, kml, shapefile
from ge_spatial.sources.files.gdal.arrays import storage_type, tidy
from ge_spatial.sources.files.gdal.completeness import check_complete
from ge_spatial.sources.files.gdal.dataset import Dataset
from ge_spatial.sources.files.geoarrow import crs_of, is_wkb
from ge_spatial.sources.files.places import Scratch, cut_short
from ge_spatial.sources.files.request import Request


def open_gdal(path: Path, kind: Format, request: Request, scratch: Scratch) -> Source:
    check_complete(path, kind, request.origin)
    dataset = Dataset(path, kind, request, scratch)
    if kind is Format.GEOPACKAGE and not geopackage.prepare(dataset):
        return geopackage.open_as_sqlite(dataset, request)
    if kind is Format.KML:
        return kml.with_used_elements(lambda: _open(dataset, request), request)
    if kind is Format.GML:
        gml.prepare(dataset, request)
    source = _open(dataset, request)
    if kind is Format.SHAPEFILE and source.crs is None:
        shapefile.refuse_broken_prj(path, request.origin)
    if kind is Format.GML and source.crs is None:
        gml.refuse_mixed_crs(path, request.origin)
    return source


def _open(dataset: Dataset, request: Request) -> Source:
    unread = [dataset.stream()]
    meta, raw = next(unread[0])
    places = _places(raw.names, dataset.kind, request)
    shapes = [place for place in places if is_wkb(raw.field(place))]
    names = dict(enumerate(raw.names))
    if shapes and not meta["geometry_name"]:
        names[shapes[0]] = request.only_geometry([names[p] for p in places if p != shapes[0]])
    schema = pa.schema([(names[place], storage_type(raw.field(place))) for place in places])
    rows = dataset.rows

    def batches() -> Iterator[pa.RecordBatch]:
        """Opening can cost a whole pass, so the first reading goes on with the one above."""
        stream = unread.pop() if unread else dataset.stream(described=False)
        count = 0
        for batch in stream:
            count += batch.num_rows
            typed = zip(batch.select(places).columns, schema.types, strict=True)
            yield pa.record_batch([tidy(*each, request.origin) for each in typed], schema=schema)
        if rows is not None and count < rows and dataset.kind is not Format.SHAPEFILE:
            raise cut_short(request.origin, f"{count:,} of its {rows:,} features could be read")

    table = Source(dataset.name, request.origin, "", None, schema, batches, rows)
    if not shapes:
        sample = next(batches(), pa.RecordBatch.from_pylist([], schema))
        return with_geometry(table, sample, column=request.column, wanted=request.wanted)
    candidates = {names[place]: raw.field(place) for place in shapes}
    geometry = choose_column(list(candidates), column=request.column, origin=request.origin)
    crs = meta["crs"] if geometry == names[shapes[0]] else crs_of(candidates[geometry])
    return replace(table, geometry=geometry, crs=crs)


def _places(names: list[str], kind: Format, request: Request) -> list[int]:
    """The columns to keep. GDAL's first is the row's key."""
    own = gml.OWN_FIELDS if kind is Format.GML else ()
    places = [p for p, name in enumerate(names) if p and (name not in own or request.wants(name))]
    key = names[0]
    stored = kind in (Format.GEOPACKAGE, Format.SPATIALITE, Format.GEODATABASE)
    if stored and key not in names[1:] and (request.wants(key) or key.lower() not in ROW_NUMBERS):
        return [0, *places]
    return places
