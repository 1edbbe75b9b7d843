"""CSV with a column of WKT or hex WKB, or with a pair of coordinates."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

from ge_spatial.core.source import Source
from ge_spatial.sources.columns import with_geometry
from ge_spatial.sources.files.request import Request
from ge_spatial.sources.tables import read_delimited


def open_delimited(path: Path, request: Request) -> Source:
    name, table = request.only_layer(path.stem), read_delimited(path, ids=request.wanted)
    plain = Source(name, request.origin, "", None, table.schema, table.batches, table.rows)
    sample = next(table.batches(), pa.RecordBatch.from_pylist([], table.schema))
    return with_geometry(plain, sample, column=request.column, wanted=request.wanted)
