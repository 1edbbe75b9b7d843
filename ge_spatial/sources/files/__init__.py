"""Layers in files: find the file, tell its format, and hand it to that format's reader."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import SAVED_INDEX, refuse_unusable
from ge_spatial.core.source import Source
from ge_spatial.core.urls import without_password
from ge_spatial.sources.files.archives import unpack
from ge_spatial.sources.files.formats import Format, datasets_in, format_of
from ge_spatial.sources.files.places import Scratch, Watch, local_path
from ge_spatial.sources.files.request import Request

_BOX = {"xmin", "ymin", "xmax", "ymax"}


def open_file(
    location: str | Path, *, layer: str | None, column: str | None, wanted: Sequence[str]
) -> Source:
    request = Request(without_password(str(location)), layer, column, wanted)
    watch, scratch = Watch(request.origin), Scratch()
    with watch.reading():
        path, request = _find(location, request, scratch, watch)
        source = _open(path, request, scratch)
    names = [f.name for f in source.schema if request.wants(f.name) or not _is_bookkeeping(f)]
    refuse_unusable(names, request.origin)
    schema = pa.schema(map(source.schema.field, names))

    def batches(_kept_alive: Scratch = scratch) -> Iterator[pa.RecordBatch]:
        with watch.reading():
            for batch in source.batches():
                yield pa.record_batch(batch.select(names).columns, schema=schema)

    return replace(source, schema=schema, batches=batches)


def _find(
    location: str | Path, request: Request, scratch: Scratch, watch: Watch
) -> tuple[Path, Request]:
    """The one local dataset that the location leads to."""
    if (path := local_path(location)) is None:
        from ge_spatial.sources.files.remote import fetch

        path = fetch(str(location), request.origin, scratch.folder())
    if not str(location).strip() or not path.exists():
        raise CheckError(f"{request.origin or 'The source'} does not exist. Check the path.")
    path = path.absolute()
    if format_of(path, request.origin) is Format.ARCHIVE:
        watch.add(path)
        path = unpack(path, request.origin, scratch.folder())
    if format_of(path, request.origin) is Format.FOLDER:
        datasets = datasets_in(path, request.origin)
        name = next(iter(datasets))
        if len(datasets) > 1:
            name, request = request.choose_layer(list(datasets)), replace(request, layer=None)
        path = datasets[name]
    watch.add(path)
    return path, request


def _open(path: Path, request: Request, scratch: Scratch) -> Source:
    """Readers are imported on demand, so that each run loads only the one that it needs."""
    match kind := format_of(path, request.origin):
        case Format.PARQUET:
            from ge_spatial.sources.files.parquet import open_parquet

            return open_parquet(path, request)
        case Format.GEOJSON:
            from ge_spatial.sources.files.geojson import open_geojson

            return open_geojson(path, request)
        case Format.CSV:
            from ge_spatial.sources.files.delimited import open_delimited

            return open_delimited(path, request)
        case Format.ARCHIVE:
            raise CheckError(f"{request.origin} holds another archive. Unpack it first.")
    from ge_spatial.sources.files.gdal import open_gdal

    return open_gdal(path, kind, request, scratch)


def _is_bookkeeping(field: pa.Field) -> bool:
    """A row number or a covering box, which an export makes anew."""
    name, kind = field.name.lower(), field.type
    if pa.types.is_struct(kind):
        return name.endswith("bbox") and {child.name for child in kind} >= _BOX
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return bool(SAVED_INDEX.fullmatch(field.name)) or (name == "fid" and is_number)
