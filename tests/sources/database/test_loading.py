import datetime as dt
import decimal

import pyarrow as pa
import pyproj
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.sources import open_source
from ge_spatial.sources.database.connection import Server
from ge_spatial.sources.database.loading import destination, load
from tests.postgres import sql

NOON = dt.datetime(2024, 3, 1, 12)
SHAPES = pa.array([shapely.Point(1, 2, 3).wkb, None])


def write(url, name, table, crs=None):
    with Server.at(url).transaction(write=True) as connection:
        target = destination(connection, name).sql
        load(connection, target, table.schema, table.to_batches(), geometry="geom", crs=crs)


def test_values_and_types_arrive_intact(postgis_url):
    cases = [
        (pa.bool_(), True, "boolean"),
        (pa.int8(), -3, "smallint"),
        (pa.int64(), 2**53 + 1, "bigint"),
        (pa.uint64(), 2**63 + 1, "numeric"),
        (pa.float32(), 0.5, "real"),
        (pa.float64(), 0.1, "double precision"),
        (pa.decimal128(9, 2), decimal.Decimal("1.25"), "numeric"),
        (pa.string_view(), "Zoë's \\ tab\t", "text"),
        (pa.dictionary(pa.int8(), pa.string()), "farm", "text"),
        (pa.binary(), b"\0\xff", "bytea"),
        (pa.date32(), NOON.date(), "date"),
        (pa.time32("ms"), NOON.time(), "time without time zone"),
        (pa.timestamp("ns"), NOON, "timestamp without time zone"),
        (pa.timestamp("ms", "Japan"), NOON.replace(tzinfo=dt.timezone.utc), "timestamptz"),
        (pa.duration("s"), dt.timedelta(hours=2), "interval"),
        (pa.list_(pa.string()), ["a", "b"], "jsonb"),
        (pa.struct([("k", pa.int32())]), {"k": 1}, "jsonb"),
        (pa.null(), None, "text"),
    ]
    columns = {f'C"{n}': pa.array([value, None], kind) for n, (kind, value, _) in enumerate(cases)}
    write(postgis_url, "My Plots", pa.table({**columns, "geom": SHAPES}), "EPSG:25832")
    first, second = sql(postgis_url, 'SELECT *, ST_AsEWKT(geom) FROM "My Plots"')
    assert list(first[:-2]) == [value for _, value, _ in cases]
    assert (first[-1], set(second)) == ("SRID=25832;POINT(1 2 3)", {None})
    types = [f"""pg_typeof("C""{n}") = '{case[2]}'::regtype""" for n, case in enumerate(cases)]
    assert all(sql(postgis_url, f'SELECT {", ".join(types)} FROM "My Plots"')[0])
    assert sql(postgis_url, "SELECT srid FROM geometry_columns") == [(25832,)]


def test_a_crs_that_the_database_lacks_is_added_once(postgis_url):
    crs = "+proj=tmerc +lat_0=51 +lon_0=9.37 +ellps=GRS80 +units=m"
    for name in ("a", "a", "b"):
        write(postgis_url, name, pa.table({"geom": SHAPES}), crs)
    assert sql(postgis_url, "SELECT count(*) FROM spatial_ref_sys WHERE srid >= 910000") == [(1,)]
    assert sql(postgis_url, "SELECT count(*) FROM a") == [(4,)]
    assert pyproj.CRS(open_source(postgis_url, layer="b").crs) == pyproj.CRS(crs)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"x" * 64: [1, 2], "geom": SHAPES}, "1 to 63 bytes"), ({"geom": [b"\1\1"]}, "WKB")],
)
def test_a_load_that_fails_leaves_nothing(postgis_url, columns, message):
    with pytest.raises(CheckError, match=message):
        write(postgis_url, "t", pa.table(columns))
    assert sql(postgis_url, "SELECT to_regclass('t')") == [(None,)]
