"""Between a database's own numbers for coordinate reference systems and what they stand for."""

from __future__ import annotations

import re

from ge_spatial.core.crs import Crs, first_known
from ge_spatial.core.names import quoted
from ge_spatial.sources.database.catalogue import StoredColumn, postgis_schema
from ge_spatial.sources.database.connection import Connection

_CUSTOM = range(910_000, 999_000)
"""Numbers that PostGIS allows, and that none of its own definitions has."""


def srid_of(connection: Connection, rows: str, name: str, column: StoredColumn) -> int | None:
    """The declared one, or else the one that most `rows` have. None if none has a geometry."""
    if declared := re.search(r",(\d+)\)$", column.declared):
        return int(declared[1])
    commonest = connection.rows(
        f"SELECT {postgis_schema(connection)}.ST_SRID({quoted(name)}) FROM {rows} "
        f"WHERE {quoted(name)} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 DESC LIMIT 1"
    )
    return int(commonest[0][0]) if commonest else None


def crs_of(connection: Connection, srid: int) -> str | None:
    if srid <= 0:
        return None
    definitions = connection.rows(
        "SELECT upper(auth_name) || ':' || auth_srid, srtext, proj4text "
        f"FROM {postgis_schema(connection)}.spatial_ref_sys WHERE srid = {srid}"
    )
    return first_known(*definitions[0]) if definitions else first_known(f"EPSG:{srid}")


def srid_for(connection: Connection, crs: Crs) -> int:
    """The database's number for `crs`. One that it lacks is added to spatial_ref_sys."""
    if not crs.known:
        return 0
    table = f"{postgis_schema(connection)}.spatial_ref_sys"
    candidates = connection.rows(
        f"SELECT srid FROM {table} WHERE upper(auth_name) || ':' || auth_srid = $1 "
        "OR coalesce(upper(auth_name), '') NOT IN ('EPSG', 'ESRI', 'IGNF') "
        "ORDER BY srid = auth_srid AND upper(auth_name) = 'EPSG' DESC NULLS LAST, srid",
        crs.label,
    )
    for (srid,) in candidates:
        if Crs.of(crs_of(connection, srid)).same_as(crs):
            return int(srid)
    [(last,)] = connection.rows(f"SELECT max(srid) FROM {table} WHERE srid < {_CUSTOM.stop}")
    srid = max(_CUSTOM.start, (last or 0) + 1)
    connection.run(f"INSERT INTO {table} (srid, srtext) VALUES ({srid}, $1)", crs.whole)
    return int(srid)
