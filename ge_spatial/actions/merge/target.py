"""The table that is merged into: finding it, creating it and taking it over."""

from __future__ import annotations

from dataclasses import dataclass

from ge_spatial.actions.merge.guards import refusal
from ge_spatial.actions.merge.log import Merge, last_merge
from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.names import find_column, quoted, unused_name
from ge_spatial.core.source import Source
from ge_spatial.sources.columns import choose_column
from ge_spatial.sources.database.catalogue import Relation, StoredColumn, stored_columns
from ge_spatial.sources.database.connection import Connection
from ge_spatial.sources.database.loading import column_type, create_table, destination
from ge_spatial.sources.database.srids import crs_of, srid_for, srid_of

_COMMENTS = {
    "valid_from": "When the feature took this form. Kept by ge-spatial.",
    "valid_to": "When the feature was withdrawn, or null while it is live. Kept by ge-spatial.",
}
"""These mark a table as ours, and find its two columns under any name."""
_TIME = "timestamp with time zone"


@dataclass(frozen=True)
class Target:
    relation: Relation
    new: bool
    columns: dict[str, StoredColumn]
    """As they were before this merge."""
    geometry: str
    srid: int
    valid_from: str
    valid_to: str
    last: Merge | None

    @property
    def live(self) -> str:
        """The SQL condition that the rows which are not withdrawn meet."""
        return f"{quoted(self.valid_to)} IS NULL" if self.valid_to in self.columns else "true"

    @property
    def fields(self) -> list[str]:
        own = (self.geometry, self.valid_from, self.valid_to)
        return [name for name in self.columns if name not in own]


def open_target(connection: Connection, name: str, delivery: Delivery, *, adopt: bool) -> Target:
    """Until the transaction ends, others can read the table but not write to it."""
    relation, source = destination(connection, name), delivery.source
    connection.lock(relation.sql)
    if new := not stored_columns(connection, relation.sql):
        srid = srid_for(connection, delivery.measurement.crs)
        types = {field.name: column_type(field) for field in source.schema}
        create_table(connection, relation.sql, types, source.geometry, srid)
    connection.run(f"LOCK TABLE {relation.sql} IN SHARE ROW EXCLUSIVE MODE")
    columns = stored_columns(connection, relation.sql)
    ours = any(column.comment == _COMMENTS["valid_to"] for column in columns.values())
    if not (new or ours or adopt):
        raise refusal(
            f"The table {relation.label} was not created by a merge. Name another, or give the "
            "merge action adopt: true, which lets it add columns and rewrite rows."
        )
    spatial = [name for name, column in columns.items() if column.spatial]
    if not spatial:
        raise refusal(f"The table {relation.label} has no geometry column. Name another table.")
    wanted = find_column(source.geometry, spatial)
    geometry = choose_column(spatial, column=wanted, origin=f"The table {relation.label}")
    if not new:
        srid = _srid(connection, relation, geometry, columns[geometry], delivery.measurement.crs)
    valid_from, valid_to = (_time_column(role, columns, source) for role in _COMMENTS)
    last = last_merge(connection, relation.schema, relation.name) if ours else None
    if last and last.layer != delivery.name and not adopt:
        raise refusal(
            f"The table {relation.label} holds the layer {last.layer}, not {delivery.name}. Name "
            "another table, or give the merge action adopt: true if the layer was renamed."
        )
    return Target(relation, new, columns, geometry, srid, valid_from, valid_to, last)


def add_time_columns(connection: Connection, target: Target) -> None:
    table = target.relation.sql
    for name, comment in zip((target.valid_from, target.valid_to), _COMMENTS.values(), strict=True):
        if name not in target.columns:
            connection.run(f"ALTER TABLE {table} ADD {quoted(name)} {_TIME}")
            connection.run(f"COMMENT ON COLUMN {table}.{quoted(name)} IS '{comment}'")


def add_indexes(connection: Connection, target: Target, ids: list[str]) -> None:
    table = target.relation.sql
    connection.set("maintenance_work_mem", "256MB")
    connection.run(f"ALTER TABLE {table} ADD PRIMARY KEY ({', '.join(map(quoted, ids))})")
    connection.run(f"CREATE INDEX ON {table} USING gist ({quoted(target.geometry)})")
    connection.run(f"ANALYZE {table}")


def _srid(
    connection: Connection, relation: Relation, name: str, column: StoredColumn, crs: Crs
) -> int:
    srid = srid_of(connection, relation.sql, name, column)
    if srid is None:
        return srid_for(connection, crs)
    held = Crs.of(crs_of(connection, srid))
    if not held.same_as(crs):
        raise refusal(
            f"The table {relation.label} is in {held.label or 'no CRS'}, and the delivery in "
            f"{crs.label or 'no CRS'}. Reproject the delivery, declare its CRS (--crs), or name "
            "another table."
        )
    return srid


def _time_column(role: str, columns: dict[str, StoredColumn], source: Source) -> str:
    """The column that has this role, or is to have it. Fields and a user's columns keep theirs."""
    fields = source.schema.names
    for name, column in columns.items():
        if column.comment == _COMMENTS[role]:
            if name in fields:
                raise refusal(
                    f"The delivery has a new field {name}, and the merge keeps its own times in "
                    "the table's column of that name. Rename the column; it will still be found."
                )
            return name
    return unused_name(role, [*columns, *fields])
