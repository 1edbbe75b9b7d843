"""Layers in databases: PostGIS tables and queries, and GeoPackages that are opened as SQLite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.visitors import iterate

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import quoted
from ge_spatial.core.source import Source
from ge_spatial.sources.database.catalogue import find_relation, stored_columns
from ge_spatial.sources.database.connection import Server
from ge_spatial.sources.database.postgis import open_query
from ge_spatial.sources.database.sqlite import open_sqlite


def open_table(
    url: str, *, layer: str | None = None, column: str | None = None, wanted: Sequence[str] = ()
) -> Source:
    """A table or view of the PostgreSQL database at `url`, such as "parcels" or "Land.Plots"."""
    server = Server.at(url)
    with server.transaction() as connection:
        relation = find_relation(connection, layer)
        stored = stored_columns(connection, relation.sql)
    query = f"SELECT * FROM {relation.sql}"
    return open_query(server, query, stored, relation.label, column, wanted)


def open_selectable(
    engine: sa.Engine,
    selectable: Any,
    *,
    name: str,
    column: str | None = None,
    wanted: Sequence[str] = (),
) -> Source:
    """The rows of a SQLAlchemy table or subquery, in PostgreSQL or SQLite."""
    if engine.dialect.name not in ("postgresql", "sqlite"):
        raise CheckError(
            f"Spatial expectations cannot read a {engine.dialect.name} database. "
            "Use PostGIS or a GeoPackage, or export the layer to a file."
        )
    statement = sa.select(sa.text("*")).select_from(selectable)
    query = str(statement.compile(engine, compile_kwargs={"literal_binds": True}))
    table = next((part for part in iterate(statement) if isinstance(part, sa.TableClause)), None)
    if engine.dialect.name == "sqlite":
        table_sql = None if table is None else quoted(table.name)
        origin = f"{engine.url.database} ({name})"
        return open_sqlite(engine, query, table_sql, name, column, wanted, origin)
    server, stored = Server.behind(engine), {}
    if table is not None:
        table_sql = engine.dialect.identifier_preparer.format_table(table)
        with server.transaction() as connection:
            stored = stored_columns(connection, _undoubled(table_sql))
    return open_query(server, _undoubled(query), stored, name, column, wanted)


def _undoubled(sql: str) -> str:
    """SQLAlchemy doubles each percent sign, for drivers that would take it for a placeholder."""
    return sql.replace("%%", "%")
