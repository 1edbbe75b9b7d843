"""A weekly delivery in PostGIS, beside the bare read and the same checks in SQL.

    python -m benchmarks.postgis [--features N] [--routes]

It starts a private server. Start-up is left out. --routes times three ways into Arrow instead.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from benchmarks.commands import print_heading, print_row
from benchmarks.layers import LAYER_CRS, Layer
from benchmarks.sources import CHANGED, best
from ge_spatial.core.matching import match
from ge_spatial.core.names import quoted
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.sources import open_source
from ge_spatial.sources.database.connection import Server
from ge_spatial.sources.database.loading import load
from tests.postgres import find_binaries, running_server, sql


@contextmanager
def postgis() -> Iterator[str]:
    with running_server(find_binaries()) as url:
        sql(url, "CREATE EXTENSION postgis")
        yield url


def deliver(url: str, layer: Layer, table: str, changed: float) -> None:
    schema = next(layer.batches()).schema
    with Server.at(url).transaction(write=True) as connection:
        load(connection, table, schema, layer.batches(changed), geometry="geometry", crs=LAYER_CRS)
    sql(url, f"VACUUM ANALYZE {table}")


def by_adbc(url: str) -> None:
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("TABLE today")
        sum(map(len, cursor.fetch_record_batch()))


def by_copy(url: str) -> None:
    """Only as far as bytes: psycopg cannot decode them to Arrow."""
    statement = b"COPY today TO STDOUT (FORMAT binary)"
    with psycopg.connect(url) as connection, connection.cursor().copy(statement) as copy:
        sum(map(len, copy))


def by_cursor(url: str) -> None:
    with psycopg.connect(url) as connection, connection.cursor("rows", binary=True) as cursor:
        cursor.execute("TABLE today")
        while rows := cursor.fetchmany(20_000):
            list(map(pa.array, zip(*rows, strict=True)))


def snapshot_in_sql(url: str, table: str, fields: list[str], validity: str) -> None:
    """What the scan keeps of each feature. The server may use both cores."""
    shape = "md5(ST_AsBinary(ST_Normalize(ST_SnapToGrid(geometry, 0.001))))"
    sql(
        url,
        f"""CREATE UNLOGGED TABLE {table}_snapshot AS
        SELECT id, {validity} AS valid, ST_NPoints(geometry) AS vertices,
          ST_Centroid(geometry) AS centre, geometry::box2d AS bounds, {shape} AS shape,
          md5(ROW({", ".join(fields)})::text) AS fields FROM {table}""",
    )


def weekly_in_sql(url: str, fields: list[str]) -> int:
    """Returns how many features changed."""
    snapshot_in_sql(url, "today", fields, "ST_IsValid(geometry)")
    each = ", ".join(f"count({f}), count(DISTINCT {f}), min({f}), max({f})" for f in fields)
    sql(url, f"SELECT count(DISTINCT id), {each} FROM today")
    [(changed, *_)] = sql(
        url,
        """SELECT count(*) FILTER (WHERE a.shape <> b.shape OR a.fields <> b.fields),
          count(*) FILTER (WHERE a.id IS NULL), count(*) FILTER (WHERE b.id IS NULL),
          count(*) FILTER (WHERE NOT b.valid), sum(b.vertices), ST_Extent(b.bounds),
          avg(ST_X(b.centre)), avg(ST_Y(b.centre))
        FROM last_week_snapshot a FULL JOIN today_snapshot b USING (id)""",
    )
    return int(changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=1_000_000)
    parser.add_argument("--routes", action="store_true")
    options = parser.parse_args()
    layer = Layer("parcels", options.features)
    with postgis() as url:
        deliver(url, layer, "today", CHANGED)
        if options.routes:
            print_heading("Route", "Time")
            for route in (by_adbc, by_copy, by_cursor):
                print_row(route.__name__, f"{best(lambda read=route: read(url), 3):.2f} s")
        else:
            deliver(url, layer, "last_week", 0.0)
            compare(url, layer)


def compare(url: str, layer: Layer) -> None:
    settings, last_week = ScanSettings(id_columns=("id",)), open_source(url, layer="last_week")
    reference, changed = scan(last_week, settings).snapshot, []
    fields = [quoted(name) for name in last_week.schema.names if name not in ("id", "geometry")]
    snapshot_in_sql(url, "last_week", fields, "true")

    def ours() -> None:
        measured = scan(open_source(url, layer="today"), settings, reference)
        changed.append(match(reference, measured.snapshot).counts.changed)

    print_heading("Work", "Time", "Changed")
    print_row("Bare read", f"{best(lambda: by_adbc(url), 2):.2f} s", "")
    print_row("Read, scan and match", f"{best(ours, 2):.2f} s", f"{changed[-1]:,}")
    in_sql = best(lambda: changed.append(weekly_in_sql(url, fields)), 1)
    print_row("The same checks in SQL", f"{in_sql:.2f} s", f"{changed[-1]:,}")


if __name__ == "__main__":
    main()
