"""A PostgreSQL query as a layer. The server only sends rows: all measuring is done here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import find_column, quoted, refuse_unusable
from ge_spatial.core.source import SPHERICAL, Chooser, Source, with_traits
from ge_spatial.sources.columns import DEFAULT_COLUMN, SAMPLED_ROWS, choose_column, with_geometry
from ge_spatial.sources.database.catalogue import (
    SPATIAL_TYPES,
    StoredColumn,
    postgis_schema,
)
from ge_spatial.sources.database.connection import Connection, Server
from ge_spatial.sources.database.srids import crs_of, srid_of

DATABASE_TYPE = b"postgresql_type"
"""The key, in a field's metadata, of the type that its text can be cast back to."""

_ROW_NUMBERS = ("fid", "ogc_fid", "gid")
"""What ogr2ogr and shp2pgsql call the serial column that they add."""
_AS_THEY_ARE = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "text": pa.string(),
    "bytea": pa.binary(),
    "time": pa.time64("us"),
}
_DATED = {
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_MOST_DIGITS = 38
_TAG = pa.field(" tag", pa.int64())


@dataclass(frozen=True)
class _Column:
    name: str
    type: str
    """PostgreSQL's name for it. For a domain, the type beneath."""
    nested: bool
    stored: StoredColumn


def open_query(
    database: Server | Connection,
    query: str,
    stored: Mapping[str, StoredColumn],
    name: str,
    column: str | None,
    wanted: Sequence[str],
) -> Source:
    """`stored` describes the columns that `query` passes on from a table, where that is known."""
    origin, rows = f"{database.shown} ({name})", f"({query}\n) AS layer"
    with database.transaction() as connection:
        columns = [c for c in _columns(connection, rows, stored, origin) if _is_field(c, wanted)]
        geometry = _geometry(columns, column, origin)
        srid = srid_of(connection, rows, geometry.name, geometry.stored) if geometry else None
        crs = crs_of(connection, srid or 0)
        readings = [_reading(connection, rows, each, each is geometry) for each in columns]
    schema = pa.schema(field for _, field in readings)
    selected = {field.name: expression for expression, field in readings}

    def read(connection: Connection, wanted: pa.Schema, rest: str) -> Iterator[pa.RecordBatch]:
        # Either of these could send the rows of an unchanged table in another order.
        connection.set("synchronize_seqscans", "off")
        connection.set("max_parallel_workers_per_gather", "0")
        listing = ", ".join(selected[each] for each in wanted.names)
        for batch in connection.stream(f"SELECT {listing}{rest}"):
            extra = batch.columns[len(wanted) :]
            columns = [*map(_typed, batch.columns, wanted), *extra]
            yield pa.record_batch(columns, schema=wanted.append(_TAG) if extra else wanted)

    def batches(limit: str = "ALL") -> Iterator[pa.RecordBatch]:
        with database.transaction() as connection:
            yield from read(connection, schema, f" FROM {rows} LIMIT {limit}")

    def chosen(ids: Sequence[str], choose: Chooser) -> Iterator[pa.RecordBatch]:
        tag = f"hashtextextended(ROW({', '.join(map(quoted, ids))})::text, 0)"
        with database.transaction() as connection:
            listed = read(connection, pa.schema(map(schema.field, ids)), f", {tag} FROM {rows}")
            tags = [batch.columns[-1].filter(choose(batch)).cast(pa.string()) for batch in listed]
            among = ",".join(pa.chunked_array(tags, pa.string()).to_pylist())
            where = f"{tag} = ANY('{{{among}}}'::int8[])"
            yield from read(connection, schema, f" FROM {rows} WHERE {where}")

    if geometry:
        return Source(name, origin, geometry.name, crs, schema, batches, chosen=chosen)
    sample = pa.concat_batches(
        [pa.RecordBatch.from_pylist([], schema), *batches(str(SAMPLED_ROWS))]
    )
    plain = Source(name, origin, "", None, schema, batches)
    return with_geometry(plain, sample, column=column, wanted=wanted)


def _columns(
    connection: Connection, rows: str, stored: Mapping[str, StoredColumn], origin: str
) -> list[_Column]:
    nulls = f"(SELECT) AS one LEFT JOIN (SELECT * FROM {rows} LIMIT 0) AS none_ ON true"
    keys = f"SELECT json_object_keys(to_json(nulls.*)) FROM (SELECT none_.* FROM {nulls}) AS nulls"
    names = [name for (name,) in connection.rows(keys)]
    refuse_unusable(names, origin)
    types = ", ".join(f"pg_typeof(coalesce({quoted(name)}, NULL))::oid" for name in names)
    described = connection.rows(
        "SELECT typname::text, typcategory IN ('A', 'C') OR typname = 'hstore' "
        f"FROM unnest((SELECT ARRAY[{types}]::oid[] FROM {nulls})) WITH ORDINALITY AS c(id, place) "
        "JOIN pg_type ON pg_type.oid = c.id ORDER BY place"
    )
    return [
        _Column(name, kind, nested, stored.get(name, StoredColumn(kind)))
        for name, (kind, nested) in zip(names, described, strict=True)
    ]


def _is_field(column: _Column, wanted: Sequence[str]) -> bool:
    row_number = column.stored.serial and column.name.lower() in _ROW_NUMBERS
    return not row_number or find_column(column.name, wanted) is not None


def _geometry(columns: list[_Column], column: str | None, origin: str) -> _Column | None:
    """None where the geometry is to be found among plain columns."""
    spatial = {each.name: each for each in columns if each.type in SPATIAL_TYPES}
    if column and column != DEFAULT_COLUMN and not find_column(column, list(spatial)):
        plain = "," in column or find_column(column, [each.name for each in columns])
        spatial = {} if plain else spatial
    return spatial[choose_column(list(spatial), column=column, origin=origin)] if spatial else None


def _reading(
    connection: Connection, rows: str, column: _Column, is_geometry: bool
) -> tuple[str, pa.Field]:
    """The SQL that selects a column as a file would hold it, and the field that results."""
    sql, kind = quoted(column.name), column.type
    field = pa.field(column.name, pa.string())
    if kind in SPATIAL_TYPES:
        wkb = f"{kind}_send" if is_geometry else "ST_AsBinary"
        field = with_traits(field.with_type(pa.binary()), SPHERICAL if kind == "geography" else {})
        return f"{postgis_schema(connection)}.{wkb}({sql})", field
    if kind in _AS_THEY_ARE:
        return f"{sql}::{kind}", field.with_type(_AS_THEY_ARE[kind])
    if kind in _DATED:
        ends = "WHEN 'infinity' THEN '9999-12-31 Z' WHEN '-infinity' THEN '0001-01-01 Z'"
        return f"CASE {sql} {ends} ELSE {sql}::{kind} END", field.with_type(_DATED[kind])
    if kind == "interval":
        return f"(extract(epoch FROM {sql}) * 1e6)::int8", field.with_type(pa.duration("us"))
    if kind in ("numeric", "money"):
        sql = f"nullif({sql}::numeric, 'NaN')"
        exact = _decimal_type(connection, rows, sql, column.stored.declared)
        return f"{sql}::{'text' if exact else 'float8'}", field.with_type(exact or pa.float64())
    if column.nested or kind in ("json", "jsonb"):
        return f"nullif(to_json({sql})::text, 'null')", field.with_metadata(
            {DATABASE_TYPE: "jsonb"}
        )
    return f"{sql}::text", field.with_metadata({DATABASE_TYPE: kind}) if kind == "uuid" else field


def _decimal_type(connection: Connection, rows: str, sql: str, declared: str) -> pa.DataType | None:
    """None for floats. Whole numbers stay exact, and so do those that a float would round."""
    if size := re.fullmatch(r"numeric\((\d+),(\d+)\)", declared):
        digits, scale = int(size[1]), int(size[2])
        if scale <= digits <= _MOST_DIGITS:
            return pa.decimal128(digits, scale)
    [(digits, scale, rounded)] = connection.rows(
        "SELECT ceil(log(least(max(abs(n)), 1e99) + 1))::int, "
        "max(length(rtrim(split_part(n::text, '.', 2), '0'))), "
        "bool_or(CASE WHEN abs(n) BETWEEN 1e-99 AND 1e99 THEN n::float8::numeric <> n END) "
        f"FROM (SELECT {sql} AS n FROM {rows}) AS numbers"
    )
    if (scale and not rounded) or (scale is not None and digits + scale > _MOST_DIGITS):
        return None
    return pa.decimal128(_MOST_DIGITS, scale or 0)


def _typed(array: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return array.cast(field.type)
    except pa.ArrowInvalid:
        raise CheckError(
            f'The values of column "{field.name}" changed while it was being read. Run again.'
        ) from None
