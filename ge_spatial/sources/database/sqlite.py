"""A SQLite query as a layer: a GeoPackage's table, or plain columns of WKB, WKT or coordinates."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from ge_spatial.core.crs import first_known
from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import find_column, quoted
from ge_spatial.core.source import Source
from ge_spatial.sources.columns import ROW_NUMBERS, SAMPLED_ROWS, with_geometry

_BATCH_ROWS = 8_192
_TYPES = {"blob": pa.binary(), "text": pa.string(), "real": pa.float64(), "integer": pa.int64()}
"""A SQLite column may mix these. It is read as the first that it holds."""


def open_sqlite(
    engine: sa.Engine,
    query: str,
    table: str | None,
    name: str,
    column: str | None,
    wanted: Sequence[str],
    origin: str,
) -> Source:
    """`table`, as SQL, is the one whose columns `query` passes on, if there is one."""
    rows = f"({query}\n)"

    @contextmanager
    def running(statement: str) -> Iterator[sa.CursorResult[Any]]:
        try:
            with engine.connect() as connection, connection.exec_driver_sql(statement) as result:
                yield result
        except sa.exc.DBAPIError as error:
            raise CheckError(f"{origin} cannot be read: {error.orig}.") from None

    def ask(statement: str) -> list[Any]:
        with running(statement) as result:
            return list(result)

    with running(f"SELECT * FROM {rows} LIMIT 0") as result:
        names = list(result.keys())
    packaged = ask("SELECT 1 FROM sqlite_master WHERE name = 'gpkg_spatial_ref_sys'")
    stored = ask(f"PRAGMA table_info({table})") if table else []
    row_numbers = [c.name for c in stored if packaged and c.pk and c.name.lower() in ROW_NUMBERS]
    names = [each for each in names if each not in row_numbers or find_column(each, wanted)]
    given = [f"nullif({quoted(each)}, '')" for each in names]  # a blank among numbers is no text
    survey = ", ".join(f"group_concat(DISTINCT typeof({each}))" for each in given)
    [held] = ask(f"SELECT {survey} FROM {rows}")
    kinds = [next((kind for kind in _TYPES if kind in (found or "")), "text") for found in held]
    read = pa.schema(zip(names, map(_TYPES.get, kinds), strict=True))
    flags = {each.name for each in stored if each.type.upper() == "BOOLEAN"}
    schema = pa.schema(
        field.with_type(pa.bool_()) if field.name in flags and field.type == pa.int64() else field
        for field in read
    )
    casts = ", ".join(
        f"CAST({quoted(each) if kind == 'text' else value} AS {kind})"
        for each, value, kind in zip(names, given, kinds, strict=True)
    )

    def batches(limit: int = -1) -> Iterator[pa.RecordBatch]:
        with running(f"SELECT {casts} FROM {rows} LIMIT {limit}") as result:
            for part in result.partitions(_BATCH_ROWS):
                yield pa.record_batch(list(zip(*part, strict=True)), schema=read).cast(schema)

    sample = pa.concat_batches([pa.RecordBatch.from_pylist([], schema), *batches(SAMPLED_ROWS)])
    plain = Source(name, origin, "", None, schema, batches)
    source = with_geometry(plain, sample, column=column, wanted=wanted)
    if source.geometry not in names:
        return source
    blob = quoted(source.geometry)
    for (start,) in ask(f"SELECT substr({blob}, 1, 39) FROM {rows} WHERE {blob} > x'' LIMIT 1"):
        if start[:2] == b"\0\1" and start[38:] == b"|":
            raise CheckError(f"{origin} holds SpatiaLite geometry. Add the file with gs.add_layer.")
        if packaged and start[:2] == b"GP" and len(start) > 8:
            (number,) = struct.unpack_from("<i" if start[3] & 1 else ">i", start, 4)
            for definition in ask(
                "SELECT upper(organization) || ':' || organization_coordsys_id, definition "
                f"FROM gpkg_spatial_ref_sys WHERE srs_id = {number}"
            ):
                return replace(source, crs=first_known(*definition))
    return source
