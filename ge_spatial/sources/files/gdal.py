"""GeoPackage, Shapefile, FlatGeobuf, file geodatabase, GML and KML, through GDAL's Arrow stream."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio

from ge_spatial.core.errors import CheckError
from ge_spatial.core.source import Source
from ge_spatial.core.streams import Spool
from ge_spatial.sources.columns import choose_column, with_geometry
from ge_spatial.sources.files.completeness import check_complete
from ge_spatial.sources.files.encodings import as_utf8, decoded
from ge_spatial.sources.files.formats import Format
from ge_spatial.sources.files.gdal_calls import calling_gdal, gdal_reads_as_typed
from ge_spatial.sources.files.places import (
    Scratch,
    companions,
    cut_short,
    files_of,
    pending_writes,
    read_bytes,
)
from ge_spatial.sources.files.request import Request

_BATCH_ROWS = 32_768
_INSTANT = pa.timestamp("ms", "UTC")
_ROW_NUMBERS = ("fid", "ogc_fid", "gid", "id", "oid", "objectid", "objectid_1")
"""The usual names of a key that the format numbers itself. A key of any other name is a field."""
_OWN_FIELDS = {
    Format.GML: {"gml_id", "fid", "lowerCorner", "upperCorner"},
    Format.KML: {"id", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"},
}
"""What the format or its driver adds to every layer."""
_NEEDED_SUFFIXES = {Format.GEODATABASE: ".gdb", Format.GML: ".gml", Format.KML: ".kml"}
_KML_ELEMENTS = {"Name", "description", "timestamp", "begin", "end"}


def open_gdal(path: Path, kind: Format, request: Request, scratch: Scratch) -> Source:
    check_complete(path, kind, request.origin)
    dataset = _Dataset(path, kind, request, scratch)
    unread = [dataset.stream()]
    meta, raw = next(unread[0])
    places = _places(raw, meta, kind, request)
    shapes = [place for place in places if _is_geometry(raw.field(place))]
    names = {place: raw.names[place] for place in places}
    if shapes and not meta["geometry_name"]:
        names[shapes[0]] = request.only_geometry([names[p] for p in places if p != shapes[0]])
    schema = pa.schema([(names[place], _storage(raw.field(place))) for place in places])
    rows = dataset.rows

    def batches() -> Iterator[pa.RecordBatch]:
        """Opening can cost a whole pass, so the first reading goes on with the one above."""
        stream = unread.pop() if unread else dataset.stream(described=False)
        count = 0
        for batch in stream:
            count += batch.num_rows
            typed = zip(batch.select(places).columns, schema.types, strict=True)
            yield pa.record_batch([_tidy(*each, request.origin) for each in typed], schema=schema)
        if rows is not None and count < rows and kind is not Format.SHAPEFILE:
            raise cut_short(request.origin, f"{count:,} of its {rows:,} features could be read")

    table = Source(dataset.name, request.origin, "", None, schema, batches, rows)
    if not shapes:
        sample = next(batches(), pa.RecordBatch.from_pylist([], schema))
        return with_geometry(table, sample, column=request.column, wanted=request.wanted)
    candidates = {names[place]: raw.field(place) for place in shapes}
    geometry = choose_column(list(candidates), column=request.column, origin=request.origin)
    crs = meta["crs"] if geometry == names[shapes[0]] else _crs_of(candidates[geometry])
    if kind is Format.SHAPEFILE and crs is None:
        _refuse_broken_prj(path, request.origin)
    source = replace(table, geometry=geometry, crs=crs)
    return _without_unused_elements(source) if kind is Format.KML else source


class _Dataset:
    """One layer of a file, and the arguments that open it without touching the user's folder."""

    def __init__(self, path: Path, kind: Format, request: Request, scratch: Scratch) -> None:
        self._failure = (
            f"{request.origin} could not be read as {kind.value}: {{}}. "
            "It may be cut short or damaged. Download or export it again."
        )
        self._kind, self._options = kind, _encoding(path, kind)
        self._path = str(_readable(path, kind, scratch))
        if kind is Format.GEOPACKAGE and not pending_writes(path):
            self._options = {"IMMUTABLE": "YES"}  # so that SQLite makes no -wal and -shm files
        self._layer: str | None = None
        if kind is Format.SHAPEFILE:
            self.name = request.only_layer(path.stem)
        elif kind is Format.FLATGEOBUF:
            self.name = request.only_layer(self._info()["layer_name"], path.stem)
        else:
            self.name = self._layer = self._choose(request)
        self.rows = self._stated_rows()
        """None where counting is reading. A Shapefile's count includes its deleted rows."""
        if kind is Format.GEOPACKAGE and (counted := self._counted_rows()) != self.rows:
            # GDAL's fastest way trusts the stated count, and invents rows where that is stale.
            self.rows, self._options["where"] = counted, "1 = 1"

    def stream(self, described: bool = True) -> Generator[Any, None, None]:
        """Batches, after pyogrio's description and the schema if they are asked for."""
        opening = pyogrio.open_arrow(
            self._path,
            layer=self._layer,
            return_fids=True,
            batch_size=_BATCH_ROWS,
            use_pyarrow=True,
            datetime_as_string=self._kind is not Format.GEOPACKAGE,  # see `_instants`
            **self._options,
        )
        with ExitStack() as stack:
            with calling_gdal(self._failure):
                meta, reader = stack.enter_context(opening)
            if described:
                yield meta, reader.schema
            while True:
                with calling_gdal(self._failure):
                    batch = next(reader, None)
                if batch is None:
                    return
                yield batch

    def _stated_rows(self) -> int | None:
        count = -1 if self._kind in (Format.GML, Format.KML) else self._info()["features"]
        return None if count < 0 else int(count)

    def _counted_rows(self) -> int:
        query = 'SELECT count(*) FROM "{}"'.format(self.name.replace('"', '""'))
        with calling_gdal(self._failure):
            return int(pyogrio.read_arrow(self._path, sql=query, **self._options)[1][0][0].as_py())

    def _info(self) -> dict[str, Any]:
        with calling_gdal(self._failure):
            return dict(pyogrio.read_info(self._path, layer=self._layer, **self._options))

    def _choose(self, request: Request) -> str:
        """Tables with no geometry, such as saved styles, are not offered beside real layers."""
        with calling_gdal(self._failure):
            layers = pyogrio.list_layers(self._path)
        names = [name for name, _ in layers]
        if request.layer in names:
            return str(request.layer)
        return request.choose_layer([name for name, shape in layers if shape] or names)


def _readable(path: Path, kind: Format, scratch: Scratch) -> Path:
    """The file, or a copy where opening it would write beside it or misread its name."""
    suffix = _NEEDED_SUFFIXES.get(kind, path.suffix.lower())
    writes = kind is Format.GML or pending_writes(path)  # GDAL saves a GML's schema beside it
    if gdal_reads_as_typed(str(path)) and suffix == path.suffix.lower() and not writes:
        return path
    copy = scratch.folder() / f"{re.sub('[!;?#]', '_', path.stem)}{suffix}"
    if path.is_dir():
        return Path(shutil.copytree(path, copy))
    for file in files_of(path):
        end = suffix if file == path else file.name[len(path.stem) :]
        shutil.copyfile(file, copy.with_name(copy.stem + end))
    return copy


def _encoding(path: Path, kind: Format) -> dict[str, str]:
    """With no .cpg file GDAL assumes Latin-1, though much is UTF-8. `as_utf8` tells them apart."""
    sides = companions(path)
    if kind is not Format.SHAPEFILE or (".cpg" in sides and sides[".cpg"].stat().st_size):
        return {}
    start = read_bytes(sides[".dbf"], 0, 32)
    if start[29] not in (0, 0x57):  # a code page is named, and it is not "whatever Windows uses"
        return {}
    header = read_bytes(sides[".dbf"], 0, int.from_bytes(start[8:10], "little"))
    names = b" ".join(
        header[at : at + 11].split(b"\0")[0] for at in range(32, len(header) - 31, 32)
    )
    return {"ENCODING": "" if decoded(names).encode() == names else "CP1252"}


def _places(raw: pa.Schema, meta: dict[str, Any], kind: Format, request: Request) -> list[int]:
    """The columns to keep. GDAL's first is the row's key."""
    own = _OWN_FIELDS.get(kind, set())
    places = [
        p for p, name in enumerate(raw.names) if p and (name not in own or request.wants(name))
    ]
    key = raw.names[0]
    stored = kind in (Format.GEOPACKAGE, Format.GEODATABASE) and key not in raw.names[1:]
    if stored and (request.wants(key) or key.lower() not in _ROW_NUMBERS):
        return [0, *places]
    return places


def _is_geometry(field: pa.Field) -> bool:
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", extension)).endswith(".wkb")


def _crs_of(field: pa.Field) -> str | None:
    crs = json.loads((field.metadata or {}).get(b"ARROW:extension:metadata") or "{}").get("crs")
    return json.dumps(crs) if isinstance(crs, dict) else crs


def _storage(field: pa.Field) -> pa.DataType:
    """A coded domain arrives as a dictionary of labels. Its codes are what other formats hold."""
    kind = field.type
    if (field.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime":
        return _INSTANT
    if pa.types.is_dictionary(kind):
        return kind.index_type
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def _tidy(column: pa.Array, kind: pa.DataType, origin: str) -> pa.Array:
    if kind == _INSTANT and column.type == pa.string():
        return _instants(column, origin)
    if isinstance(column, pa.DictionaryArray):
        return column.indices
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    return as_utf8(column) if column.type == pa.string() else column


def _instants(text: pa.Array, origin: str) -> pa.Array:
    """GDAL's own timestamps drop the offset from UTC, in every format but GeoPackage."""
    zoned = pc.match_substring_regex(text, r"(Z|[+-]\d\d:\d\d)$")
    try:
        return pc.if_else(zoned, text, pc.binary_join_element_wise(text, "Z", "")).cast(_INSTANT)
    except pa.ArrowInvalid as error:
        raise CheckError(f"{origin} holds a time that does not exist. {error}") from error


def _without_unused_elements(source: Source) -> Source:
    """GDAL makes a field of each element that a placemark could have."""
    rows, unused = Spool(), _KML_ELEMENTS & {*source.schema.names}
    for batch in source.batches():
        rows.append(batch)
        unused = {name for name in unused if batch[name].null_count == batch.num_rows}
    schema = pa.schema(field for field in source.schema if field.name not in unused)
    return replace(
        source,
        schema=schema,
        batches=lambda: (batch.select(schema.names) for batch in rows),
        schemaless=True,
    )


def _refuse_broken_prj(path: Path, origin: str) -> None:
    prj = companions(path).get(".prj")
    if prj and b"[" in prj.read_bytes():
        raise CheckError(
            f"{prj.name} of {origin} is cut short, or is no CRS. Download it again, or remove it "
            "and declare the CRS with --crs."
        )
