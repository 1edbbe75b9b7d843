"""Layers in files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ge_spatial.core.errors import CheckError
from ge_spatial.core.source import Source


def open_file(
    location: str | Path, *, layer: str | None, column: str | None, wanted: Sequence[str]
) -> Source:
    path = Path(location)
    if not path.exists():
        raise CheckError(f"{path} does not exist. Check the path.")
    if path.suffix.endswith("parquet"):
        return _parquet(path)
    return _gdal(path, layer)


def _parquet(path: Path) -> Source:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path, arrow_extensions_enabled=False)
    geo = json.loads(file.metadata.metadata[b"geo"])
    name = geo["primary_column"]
    crs = geo["columns"][name].get("crs", "OGC:CRS84")
    crs = json.dumps(crs) if isinstance(crs, dict) else crs
    rows = file.metadata.num_rows
    return Source(path.stem, str(path), name, crs, file.schema_arrow, file.iter_batches, rows)


def _gdal(path: Path, layer: str | None) -> Source:
    from pyogrio.raw import open_arrow

    with open_arrow(path, layer=layer, use_pyarrow=True) as (meta, reader):
        name = meta["geometry_name"] or "geometry"
        fields = [pa.field(f.name, f.type) for f in reader.schema][:-1]
    schema = pa.schema([*fields, (name, pa.binary())])

    def batches() -> Iterator[pa.RecordBatch]:
        with open_arrow(path, layer=layer, use_pyarrow=True) as (_, reader):
            for batch in reader:
                yield pa.record_batch(batch.columns, schema=schema)

    schemaless = path.suffix.endswith("json")
    return Source(
        layer or path.stem, str(path), name, meta["crs"], schema, batches, schemaless=schemaless
    )
