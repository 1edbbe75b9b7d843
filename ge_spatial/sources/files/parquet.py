"""GeoParquet, Parquet with its own geometry types, plain Parquet, and folders of parts."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import refuse_unusable
from ge_spatial.core.source import SPHERICAL, Source, with_traits
from ge_spatial.core.streams import on_threads
from ge_spatial.core.wording import counted, listed
from ge_spatial.sources.columns import DEFAULT_COLUMN, choose_column, with_geometry
from ge_spatial.sources.files.formats import parquet_parts
from ge_spatial.sources.files.geoarrow import ENCODINGS, crs_of, is_wkb, wkb_from_native
from ge_spatial.sources.files.places import cut_short
from ge_spatial.sources.files.request import Request

_BATCH_ROWS, _BATCH_BYTES = 131_072, 64 << 20
_READERS = 4
_DEFAULT_CRS = "OGC:CRS84"


@dataclass(frozen=True)
class _Marked:
    """What a footer says of one geometry column."""

    encoding: str
    crs: str | None
    traits: dict[str, Any]
    covering: str | None = None
    primary: bool = False


@dataclass(frozen=True)
class _Part:
    path: Path
    origin: str
    rows: int
    schema: pa.Schema
    marked: dict[str, _Marked]
    partition: dict[str, str | None]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self.schema.names)

    def batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Decompressing takes as long as measuring, so row groups that fit are read on threads."""
        with _opened(self.path, self.origin) as file:
            footer = file.metadata
        groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
        size = sum(group.total_byte_size for group in groups)
        step = max(1, min(_BATCH_ROWS, _BATCH_BYTES * self.rows // max(size, 1)))
        names = [name for name in schema.names if name in self.names]

        def read(some: list[int] | None) -> Iterator[pa.RecordBatch]:
            with _opened(self.path, self.origin, footer) as file:
                for batch in file.iter_batches(step, some, names, use_threads=some is None):
                    columns = [self._column(batch, field).cast(field.type) for field in schema]
                    yield pa.record_batch(columns, schema=schema)

        if size < len(groups) << 19 or any(group.num_rows > 2 * step for group in groups):
            yield from read(None)
            return
        for batches in on_threads(lambda n: list(read([n])), range(len(groups)), _READERS):
            yield from batches

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name not in self.names:
            return pa.repeat(self.partition.get(field.name), batch.num_rows)
        column = batch.column(field.name)
        if field.name not in self.marked:
            return column
        column = column.storage if isinstance(column, pa.ExtensionArray) else column
        encoding = self.marked[field.name].encoding
        return wkb_from_native(column, encoding) if encoding in ENCODINGS else column


def open_parquet(path: Path, request: Request) -> Source:
    if path.is_dir():
        paths, name = _choose_parts(path, request)
        parts = [_describe(part, f"{part.name} of {request.origin}", path) for part in paths]
        _refuse_unrelated(parts, path, request)
    else:
        parts, name = [_describe(path, request.origin, path.parent)], request.only_layer(path.stem)
    marked = {column: how for part in parts for column, how in part.marked.items()}
    boxes = {how.covering for how in marked.values() if not request.wants(how.covering or "")}
    schema = pa.schema(f for f in _schema(parts, marked, request.origin) if f.name not in boxes)

    def batches() -> Iterator[pa.RecordBatch]:
        for part in parts:
            yield from part.batches(schema)

    rows, notes = sum(part.rows for part in parts), _absences(parts, schema)
    table = Source(name, request.origin, "", None, schema, batches, rows, notes=notes)
    if not marked:
        sample = next(batches(), pa.RecordBatch.from_pylist([], schema))
        return with_geometry(table, sample, column=request.column, wanted=request.wanted)
    column = request.column
    if column is None and DEFAULT_COLUMN in marked:  # the file's own word outranks that name
        column = next((name for name, how in marked.items() if how.primary), None)
    geometry = choose_column(list(marked), column=column, origin=request.origin)
    return replace(table, geometry=geometry, crs=_shared_crs(parts, geometry, request.origin))


def _choose_parts(folder: Path, request: Request) -> tuple[list[Path], str]:
    """All the parts, or the file or subfolder that was named as the layer."""
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise CheckError(
            f"{request.origin} is a Delta or Iceberg table, whose folder also holds old versions "
            "of its rows. Export the current version to Parquet, and give that."
        )
    if (folder / "_temporary").exists():
        raise cut_short(request.origin, "the job that writes it has not finished (_temporary)")
    parts = parquet_parts(folder)
    named = [p for p in parts if _layer_of(p, folder) == request.layer]
    if named:
        return named, str(request.layer)
    return parts, request.only_layer(folder.resolve().stem)


def _refuse_unrelated(parts: list[_Part], folder: Path, request: Request) -> None:
    """Files with unlike names and unlike columns are several layers, not parts of one."""
    names = sorted({_layer_of(part.path, folder) for part in parts})
    words = {re.sub(r"(?s)[\d=].*", "", name) for name in names}
    if len(words) > 1 and len({part.names for part in parts}) > 1:
        replace(request, layer=None).choose_layer(names)


def _layer_of(part: Path, folder: Path) -> str:
    return Path(part.relative_to(folder).parts[0]).stem


@contextmanager
def _opened(path: Path, origin: str, footer: Any = None) -> Iterator[pq.ParquetFile]:
    options = {"pre_buffer": False, "buffer_size": 1 << 20, "page_checksum_verification": True}
    with pa.OSFile(str(path)) as raw:
        try:
            yield pq.ParquetFile(raw, metadata=footer, **options)
        except MemoryError:  # Arrow's is an ArrowException too
            raise
        except (pa.ArrowException, OSError) as error:
            raise cut_short(origin, str(error).strip().rstrip(".")) from error


def _describe(path: Path, origin: str, folder: Path) -> _Part:
    pairs = (step.partition("=") for step in path.relative_to(folder).parent.parts)
    partition = {
        unquote(key): None if value in ("__HIVE_DEFAULT_PARTITION__", "NULL") else unquote(value)
        for key, is_pair, value in pairs
        if is_pair
    }
    with _opened(path, origin) as file:
        refuse_unusable(file.schema_arrow.names, origin)
        try:
            marked = _marked(file)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CheckError(
                f"The geometry metadata of {origin} is not valid GeoParquet ({error!r}). "
                "Export the layer again."
            ) from error
        return _Part(path, origin, file.metadata.num_rows, file.schema_arrow, marked, partition)


def _marked(file: pq.ParquetFile) -> dict[str, _Marked]:
    """GeoParquet's metadata outranks the column's type, which cannot say "no CRS"."""
    footer, names = file.metadata.metadata or {}, file.schema_arrow.names
    marked = {f.name: _Marked("wkb", crs_of(f), {}) for f in file.schema_arrow if is_wkb(f)}
    for column in file.schema:
        kind = json.loads(column.logical_type.to_json())
        if kind["Type"] in ("Geometry", "Geography"):
            crs = kind.get("crs") or _DEFAULT_CRS
            if isinstance(crs, str) and crs.startswith("projjson:"):
                crs = footer[crs.removeprefix("projjson:").encode()].decode()
            traits = SPHERICAL if kind["Type"] == "Geography" else {}
            marked[column.path] = _Marked("wkb", _crs_text(crs), traits)
    geo = json.loads(footer.get(b"geo", '{"columns": {}}'))
    for name, about in geo["columns"].items():
        if (encoding := about["encoding"].lower()) not in ("wkb", *ENCODINGS):
            raise ValueError(f"unknown encoding {encoding}")
        own = marked[name].crs if name in marked else _DEFAULT_CRS
        box = (about.get("covering") or {}).get("bbox", {}).get("xmin", [None])[0]
        traits = {key: about[key] for key in ("edges", "epoch") if key in about}
        primary = name == geo.get("primary_column")
        marked[name] = _Marked(encoding, _crs_text(about.get("crs", own)), traits, box, primary)
    return {name: how for name, how in marked.items() if name in names}


def _crs_text(crs: Any) -> str | None:
    if isinstance(crs, dict):
        return json.dumps(crs)
    return None if crs is None else re.sub(r"^srid:", "EPSG:", crs)


def _schema(parts: list[_Part], marked: dict[str, _Marked], origin: str) -> pa.Schema:
    """Columns are matched by name, and each takes the widest of its types."""

    def own(field: pa.Field) -> pa.Field:
        if field.name in marked:
            return with_traits(pa.field(field.name, pa.binary()), marked[field.name].traits)
        kind = field.type
        return pa.field(field.name, kind.value_type if pa.types.is_dictionary(kind) else kind)

    try:
        schemas = [pa.schema(map(own, part.schema)) for part in parts]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise CheckError(
            f"The columns of {origin} do not make one table: {error}. Write them with one schema."
        ) from error
    for key in dict.fromkeys(key for part in parts for key in part.partition):
        values = {part.partition.get(key) or "0" for part in parts}
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", value) for value in values)
        if key not in schema.names:
            schema = schema.append(pa.field(key, pa.int64() if whole else pa.string()))
    return schema


def _absences(parts: list[_Part], schema: pa.Schema) -> list[str]:
    lacking = [{*schema.names} - {*part.names, *part.partition} for part in parts]
    if not any(lacking):
        return []
    names, count = sorted(set().union(*lacking)), sum(map(bool, lacking))
    return [f"Columns that {counted(count, 'part')} lacked were read as null: {listed(names)}."]


def _shared_crs(parts: list[_Part], geometry: str, origin: str) -> str | None:
    """A part with no rows has no say."""
    marked = [part for part in parts if geometry in part.marked]
    spelled = {p.marked[geometry].crs: p for p in [p for p in marked if p.rows] or marked}
    first, *others = spelled
    for other in others:
        if not Crs.of(first).same_as(Crs.of(other)):
            which = (
                f"{spelled[crs].path.name} is in {Crs.of(crs).label or 'no CRS'}"
                for crs in (first, other)
            )
            raise CheckError(
                f"The parts of {origin} differ in CRS: {' and '.join(which)}. Write them in one."
            )
    return first
