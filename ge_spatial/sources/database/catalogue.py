"""What a PostgreSQL database says of its tables and their columns."""

from __future__ import annotations

from dataclasses import dataclass

from ge_spatial.core.errors import CheckError, suggestion
from ge_spatial.core.names import find_column, quoted
from ge_spatial.core.wording import listed
from ge_spatial.sources.database.connection import Connection

SPATIAL_TYPES = ("geometry", "geography")

_RELATIONS = f"""
SELECT n.nspname::text, c.relname::text, pg_table_is_visible(c.oid),
       NOT c.relispartition
       AND NOT EXISTS (SELECT FROM pg_depend
                       WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
       AND EXISTS (SELECT FROM pg_attribute a
                   JOIN pg_type t ON t.oid = a.atttypid
                   JOIN pg_type base ON base.oid IN (t.oid, t.typbasetype)
                   WHERE a.attrelid = c.oid AND base.typname IN {SPATIAL_TYPES})
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
ORDER BY 1, 2
"""
_STORED_COLUMNS = """
SELECT attname::text,
       CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod)
                    ELSE format_type(atttypid, atttypmod) END,
       pg_get_serial_sequence($1, attname) IS NOT NULL, col_description(attrelid, attnum)
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
"""


@dataclass(frozen=True)
class Relation:
    """A table or a view."""

    schema: str
    name: str
    visible: bool = False
    """Whether its name alone finds it."""
    spatial: bool = False

    @property
    def sql(self) -> str:
        return quoted(self.schema, self.name)

    @property
    def label(self) -> str:
        return self.name if self.schema == "public" else f"{self.schema}.{self.name}"


@dataclass(frozen=True)
class StoredColumn:
    declared: str
    """Such as "numeric(10,2)" or "geometry(Point,4326)". For a domain, the type beneath."""
    serial: bool = False
    comment: str | None = None

    @property
    def spatial(self) -> bool:
        return self.declared.partition("(")[0].endswith(SPATIAL_TYPES)


def relations(connection: Connection) -> list[Relation]:
    return [Relation(*row) for row in connection.rows(_RELATIONS)]


def named(candidates: list[Relation], layer: str) -> Relation | None:
    """By "table" or "schema.table", quoted or not. Letter case counts only where it must."""
    names = {relation.name: relation for relation in candidates if relation.visible}
    names |= {f"{relation.schema}.{relation.name}": relation for relation in candidates}
    found = find_column(layer, list(names)) or find_column(layer.replace('"', ""), list(names))
    return names[found] if found else None


def find_relation(connection: Connection, layer: str | None) -> Relation:
    """The one that `layer` names, or else the only one with a geometry column."""
    candidates, place = relations(connection), connection.shown
    layers = {relation.label: relation for relation in candidates if relation.spatial}
    if layer:
        found = named(candidates, layer)
        if found is None:
            fix = suggestion(layer, layers) if layers else "It has none with a geometry column."
            raise CheckError(f"{place} has no table or view {layer!r}. {fix}")
        return found
    if not layers:
        raise CheckError(f"{place} has no table with a geometry column. Name one with `layer`.")
    if len(layers) > 1:
        raise CheckError(
            f"{place} has several layers: {listed(list(layers), 30)}. Choose one with `layer`."
        )
    return next(iter(layers.values()))


def stored_columns(connection: Connection, table: str) -> dict[str, StoredColumn]:
    """Empty if there is no such table. `table` is SQL."""
    return {name: StoredColumn(*rest) for name, *rest in connection.rows(_STORED_COLUMNS, table)}


def postgis_schema(connection: Connection) -> str:
    """Where PostGIS's functions are, as SQL. It need not be on the search path."""
    query = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'postgis'"
    for (schema,) in connection.rows(query):
        return str(schema)
    raise CheckError(
        f"{connection.shown} does not have PostGIS. Run CREATE EXTENSION postgis in it."
    )
