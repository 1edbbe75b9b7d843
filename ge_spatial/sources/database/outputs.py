"""A PostGIS table of our own, whose rows are replaced in one transaction."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import quoted
from ge_spatial.core.source import Source
from ge_spatial.sources.database.catalogue import Relation, stored_columns
from ge_spatial.sources.database.connection import Connection, Server
from ge_spatial.sources.database.loading import column_type, destination, load
from ge_spatial.sources.database.postgis import open_query
from ge_spatial.sources.database.srids import srid_for

_TABLE = re.compile(r"(?<=[?&])table=([^&]*)&?")


@contextmanager
def open_output(url: str, role: str, layer: str | None, sources: Sequence[str]) -> Iterator[Output]:
    given = _TABLE.search(url)
    if not given and layer is None:
        raise CheckError("Name the table too, by ending the address in ?table=NAME.")
    name = unquote(given[1]) if given else re.sub(r"\W+", "_", f"{layer}_{role}").lower()
    with Server.at(_TABLE.sub("", url).rstrip("?&")).transaction(write=True) as connection:
        table = destination(connection, name)
        connection.lock(f"ge_spatial output {table.sql}")
        output = Output(connection, table, f"The {role} rows, written by ge-spatial. SRID ")
        if stored_columns(connection, table.sql) and not output.comment().startswith(output.mark):
            raise CheckError(
                f"The table {table.label} was not created for {role} rows, and its own would be "
                "lost. Name another with ?table=NAME."
            )
        # By name alone, since one server has many addresses.
        if any(re.search(rf"[(.]{re.escape(table.name)}\)$", each) for each in sources):
            raise CheckError(f"The table {table.label} is the source. Name another.")
        yield output


@dataclass(frozen=True)
class Output:
    connection: Connection
    table: Relation
    mark: str
    """How the table's comment starts."""

    @property
    def shown(self) -> str:
        return f"{self.connection.shown} ({self.table.label})"

    @property
    def place(self) -> str:
        return self.shown

    def comment(self) -> str:
        query = "SELECT obj_description(to_regclass($1), 'pg_class')"
        return str(self.connection.rows(query, self.table.sql)[0][0])

    def read(self) -> Source | None:
        stored = stored_columns(self.connection, self.table.sql)
        if not stored:
            return None
        query = f"SELECT * FROM {self.table.sql}"
        return open_query(self.connection, query, stored, self.table.label, None, list(stored))

    def write(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], geometry: str, crs: str | None
    ) -> None:
        """While its columns fit, the table stays, and with it the grants and views on it."""
        run, table = self.connection.run, self.table.sql
        comment = f"{self.mark}{srid_for(self.connection, Crs.of(crs))}."
        stored = stored_columns(self.connection, table)
        types = {field.name: column_type(field) for field in schema if field.name != geometry}
        held = {name: each.declared for name, each in stored.items() if name != geometry}
        kept = geometry in stored and self.comment() == comment
        if kept:
            run(f"TRUNCATE {table}")
            for name, _ in held.items() - types.items():
                run(f"ALTER TABLE {table} DROP {quoted(name)}")
            for name in (name for name, kind in types.items() if held.get(name) != kind):
                run(f"ALTER TABLE {table} ADD {quoted(name)} {types[name]}")
        else:
            run(f"DROP TABLE IF EXISTS {table}")
        load(self.connection, table, schema, batches, geometry=geometry, crs=crs)
        if not kept:
            run(f"CREATE INDEX ON {table} USING gist ({quoted(geometry)})")
            run(f"COMMENT ON TABLE {table} IS '{comment}'")
