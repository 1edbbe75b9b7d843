"""Arrow batches into PostGIS: binary COPY into a temporary table, and plain SQL from there."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import plain
from ge_spatial.core.names import find_column, quoted
from ge_spatial.sources.database.catalogue import (
    Relation,
    named,
    postgis_schema,
    relations,
    stored_columns,
)
from ge_spatial.sources.database.connection import Connection
from ge_spatial.sources.database.postgis import DATABASE_TYPE
from ge_spatial.sources.database.srids import srid_for

_LONGEST_NAME = 63
_SYSTEM_COLUMNS = ("xmin", "xmax", "cmin", "cmax", "ctid", "tableoid")
_WIRE = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "date": pa.date32(),
    "time without time zone": pa.time64("us"),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
    "interval": pa.duration("us"),
    "bytea": pa.large_binary(),
}
"""The types that are sent as they are. All others are sent as text, and cast by the server."""
_NAMES = {kind: name for name, kind in _WIRE.items()} | {
    pa.int8(): "smallint",
    pa.uint8(): "smallint",
    pa.uint16(): "integer",
    pa.uint32(): "bigint",
    pa.uint64(): "numeric",
}


@dataclass(frozen=True)
class Staged:
    """Rows in a temporary table, which goes when the transaction ends."""

    table: str
    values: dict[str, str]
    """For each column, the SQL that gives its value in its own type."""


def column_type(field: pa.Field) -> str:
    """The PostgreSQL type that holds the field's values."""
    if declared := (field.metadata or {}).get(DATABASE_TYPE):
        return {b"uuid": "uuid", b"jsonb": "jsonb"}.get(declared, "text")
    kind = plain(pa.nulls(0, field.type)).type
    if pa.types.is_nested(kind):
        return "jsonb"
    if pa.types.is_decimal(kind):
        return "numeric"
    if pa.types.is_timestamp(kind):
        kind = pa.timestamp("us", kind.tz and "UTC")
    elif pa.types.is_date(kind):
        kind = pa.date32()
    elif pa.types.is_time(kind):
        kind = pa.time64("us")
    elif pa.types.is_duration(kind):
        kind = pa.duration("us")
    return _NAMES.get(kind, "text")


def checked_name(name: str) -> str:
    """The name as SQL. PostgreSQL would cut a long one short without a word."""
    if not 0 < len(name.encode()) <= _LONGEST_NAME:
        raise CheckError(
            f"PostgreSQL cannot hold the name {name!r}: it allows 1 to {_LONGEST_NAME} bytes. "
            "Rename it."
        )
    if name in _SYSTEM_COLUMNS:
        raise CheckError(f"PostgreSQL keeps the name {name} for itself. Rename the field.")
    return quoted(name)


def destination(connection: Connection, name: str) -> Relation:
    """The table that "table" or "schema.table" names, or else where to create it."""
    if found := named(relations(connection), name):
        return found
    schema, _, table = name.replace('"', "").rpartition(".")
    schema = schema or connection.rows("SELECT coalesce(current_schema()::text, 'public')")[0][0]
    schemas = [each for (each,) in connection.rows("SELECT nspname::text FROM pg_namespace")]
    checked_name(table)
    return Relation(find_column(schema, schemas) or schema, table)


def create_table(
    connection: Connection, table: str, types: Mapping[str, str], geometry: str | None, srid: int
) -> None:
    """The geometry column takes any type of shape, with or without heights, in the one SRID."""
    columns = {name: f"{checked_name(name)} {kind}" for name, kind in types.items()}
    if geometry:
        postgis, name = postgis_schema(connection), checked_name(geometry)
        columns[geometry] = f"{name} {postgis}.geometry CHECK ({postgis}.ST_SRID({name}) = {srid})"
    connection.run(f"CREATE TABLE {table} ({', '.join(columns.values())})")


def stage(
    connection: Connection,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    geometry: str | None = None,
    srid: int = 0,
) -> Staged:
    """The `geometry` column holds WKB that PostGIS can read, and is stamped with `srid`."""
    table, types = f"staged_{uuid.uuid4().hex}", list(map(column_type, schema))
    sent = {f"c{place}": kind if kind in _WIRE else "text" for place, kind in enumerate(types)}
    columns = ", ".join(map(" ".join, sent.items()))
    connection.run(f"CREATE TEMPORARY TABLE {table} ({columns}) ON COMMIT DROP")
    kinds = list(sent.values())
    wired = (pa.record_batch(list(map(_wired, b.columns, kinds)), list(sent)) for b in batches)
    connection.copy_in(table, wired)
    values = {
        name: f"{table}.{column}::{kind}"
        for name, column, kind in zip(schema.names, sent, types, strict=True)
    }
    if geometry:
        postgis = postgis_schema(connection)
        shape = f"{postgis}.ST_GeomFromEWKB({values[geometry]})"
        values[geometry] = f"{postgis}.ST_SetSRID({shape}, {srid})"
    return Staged(table, values)


def load(
    connection: Connection,
    table: str,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    *,
    geometry: str | None,
    crs: str | None,
) -> None:
    """Append to `table`, given as SQL. If it is not there, it is made for `schema`."""
    srid = srid_for(connection, Crs.of(crs)) if geometry else 0
    if not stored_columns(connection, table):
        types = {field.name: column_type(field) for field in schema}
        create_table(connection, table, types, geometry, srid)
    staged = stage(connection, schema, batches, geometry, srid)
    names, values = ", ".join(map(quoted, staged.values)), ", ".join(staged.values.values())
    connection.run(f"INSERT INTO {table} ({names}) SELECT {values} FROM {staged.table}")


def _wired(array: pa.Array, kind: str) -> pa.Array:
    array = plain(array)
    if pa.types.is_nested(array.type):
        values = array.to_pylist(maps_as_pydicts="lossy")
        return pa.array(map(_json, values), pa.large_string())
    return array.cast(_WIRE.get(kind, pa.large_string()), safe=False)


def _json(value: object) -> str | None:
    """JSON has no NaN or infinity, so they become null."""
    if value is None:
        return None
    return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
