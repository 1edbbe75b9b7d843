import datetime as dt
import decimal
import json
import socket
import uuid
from dataclasses import replace

import geopandas as gpd
import pyarrow as pa
import pyproj
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.core.matching import match
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.sources import open_source
from ge_spatial.sources.database import connection
from ge_spatial.sources.frames import open_frame
from tests.postgres import PASSWORD, ogr2ogr, sql
from tests.shared_data import HISTORIES, needs_shared_data, unpack_history
from tests.support import parcels

SITE_GRID = "+proj=tmerc +lat_0=51 +lon_0=9.37 +k=1 +x_0=1000 +y_0=2000 +ellps=GRS80 +units=m"


def read(url, layer=None, **options):
    source = open_source(url, layer=layer, **options)
    return source, pa.Table.from_batches(source.batches(), source.schema)


def profile(url, layer=None, **options):
    return scan(open_source(url, layer=layer, **options), ScanSettings()).profile


def assert_same_layer(old, new, *ids):
    settings = ScanSettings(id_columns=ids)
    before = scan(old, settings)
    after = scan(new, settings, before.snapshot)
    counts = match(before.snapshot, after.snapshot, None).counts
    assert (counts.retained, counts.changed, counts.added) == (before.profile.rows, 0, 0)
    assert after.crs.same_as(before.crs)
    fields = [
        {name.lower(): (f.type, f.filled, f.distinct) for name, f in each.profile.fields.items()}
        for each in (before, after)
    ]
    assert fields[0] == fields[1]


def test_tables_are_found_by_the_names_people_type(postgis_url):
    sql(
        postgis_url,
        """CREATE SCHEMA "Land Registry";
        CREATE TABLE "Land Registry"."Plots" ("Plot_No" int, "Odd ""%$1" text, "Shape" geometry);
        INSERT INTO "Land Registry"."Plots" VALUES (7, 'x', 'POINT(1 2)');
        CREATE TABLE notes (text text)""",
    )
    for layer in (None, "Land Registry.Plots", '"Land Registry"."Plots"', "land registry.plots"):
        source, table = read(postgis_url, layer)
        assert (source.name, source.geometry) == ("Land Registry.Plots", "Shape")
        assert table.drop_columns("Shape").to_pylist() == [{"Plot_No": 7, 'Odd "%$1': "x"}]
    sql(postgis_url, 'CREATE MATERIALIZED VIEW plots AS TABLE "Land Registry"."Plots"')
    assert (
        read(postgis_url, "public.plots")[0].name == read(postgis_url, "PLOTS")[0].name == "plots"
    )
    with pytest.raises(CheckError, match=r"several layers: Land Registry\.Plots and plots"):
        read(postgis_url)
    with pytest.raises(CheckError, match=r"no table or view 'plot'\. Did you mean 'plots'"):
        read(postgis_url, "plot")
    with pytest.raises(CheckError, match="has no geometry"):
        read(postgis_url, "notes")


def test_one_of_several_geometry_columns_is_chosen(postgis_url):
    sql(
        postgis_url,
        """CREATE TABLE t (outline geometry(Polygon, 25832), label_pt geography(Point, 4326));
        INSERT INTO t VALUES (ST_MakeEnvelope(0, 0, 1, 1, 25832), 'POINT(9 53)');
        CREATE VIEW v AS TABLE t""",
    )
    with pytest.raises(CheckError, match='"outline", "label_pt"'):
        read(postgis_url, "v")
    label = profile(postgis_url, "v", column="label_pt")
    assert (label.crs, label.bounds, list(label.fields)) == ("EPSG:4326", (9, 53) * 2, ["outline"])
    source, table = read(postgis_url, "t", column="OUTLINE")
    assert (source.crs, table["label_pt"][0].as_py()) == ("EPSG:25832", shapely.Point(9, 53).wkb)


@pytest.mark.parametrize(
    ("srids", "crs", "others"),
    [
        ([0, 0], None, {}),
        ([4326, 25832, 25832], "EPSG:25832", {4326: 1}),
        ([102008], "ESRI:102008", {}),
        ([], None, {}),
    ],
)
def test_the_crs_is_that_of_most_rows(postgis_url, srids, crs, others):
    shapes = f"ST_SetSRID(ST_Point(1, 2), unnest(ARRAY{srids}::int[]))"
    sql(postgis_url, f"CREATE TABLE t AS SELECT {shapes} AS geom")
    found = profile(postgis_url)
    assert (found.rows, found.crs, found.other_srids) == (len(srids), crs, others)


def test_a_custom_srid_is_read_from_its_definition(postgis_url):
    sql(
        postgis_url,
        f"""INSERT INTO spatial_ref_sys VALUES (990001, 'EPSG', 990001, '', '{SITE_GRID}');
        CREATE TABLE t AS SELECT 'SRID=990001;POINT(1000 2000)'::geometry(Point, 990001) geom""",
    )
    assert pyproj.CRS(read(postgis_url)[0].crs) == pyproj.CRS(SITE_GRID)
    found = profile(postgis_url)
    assert (found.spread.centre, found.other_srids) == (pytest.approx((9.37, 51)), {})


def test_every_type_has_the_value_that_a_frame_has(postgis_url):
    key = uuid.UUID(int=7)
    noon = dt.datetime(2024, 3, 1, 12, tzinfo=dt.timezone.utc)
    cases = [
        ("12.50::numeric(8, 2)", 12.5),
        ("0.1234567::numeric", 0.1234567),
        ("9007199254740993::numeric", 2**53 + 1),
        ("'NaN'::numeric(5, 1)", None),
        ("3.25::money", 3.25),
        ("7::floors", 7),
        (f"'{key}'::uuid", str(key)),
        ("""'{"b": [1, 2], "a": "x"}'::jsonb""", {"a": "x", "b": [1, 2]}),
        ("'null'::json", None),
        ("ARRAY['a', 'b']", ["a", "b"]),
        ("ARRAY[[1, 2], [3, 4]]", [[1, 2], [3, 4]]),
        ("'farm'::land_use", "farm"),
        ("'ab'::char(5)", "ab"),
        ("'Zoë'::varchar(9)", "Zoë"),
        ("'2024-03-01 13:00+01'::timestamptz", noon),
        ("'2024-03-01 12:00'::timestamp", noon),
        ("'2024-03-01'::date", noon.date()),
        ("'infinity'::date", dt.date(9999, 12, 31)),
        ("'infinity'::timestamptz", dt.date(9999, 12, 31)),
        ("'12:00'::time", noon.time()),
        ("'1 day 2 s'::interval", dt.timedelta(1, 2)),
        ("true", True),
        ("'\\x00ff'::bytea", b"\x00\xff"),
        ("'10.0.0.0/8'::cidr", "10.0.0.0/8"),
        ("int4range(1, 3)", "[1,3)"),
    ]
    columns = ", ".join(f"{value} AS c{place}" for place, (value, _) in enumerate(cases))
    sql(
        postgis_url,
        f"""CREATE TYPE land_use AS ENUM ('farm'); CREATE DOMAIN floors AS smallint;
        CREATE TABLE t AS SELECT {columns}, 'POINT ZM (1 2 3 4)'::geometry AS geom;
        INSERT INTO t DEFAULT VALUES;
        ALTER ROLE postgres IN DATABASE {postgis_url.rpartition("/")[2]} SET TimeZone = 'Japan'""",
    )
    fields = {f"c{place}": [value, None] for place, (_, value) in enumerate(cases)}
    shapes = shapely.from_wkt(["POINT ZM (1 2 3 4)", None])
    frame = gpd.GeoDataFrame(fields, dtype=object).set_geometry(shapes)
    assert_same_layer(open_frame(frame, name="t", origin="t"), open_source(postgis_url))
    assert read(postgis_url)[1]["c2"][0].as_py() == decimal.Decimal(2**53 + 1)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_a_file_loaded_by_ogr2ogr_is_unchanged(postgis_url, tmp_path, suffix):
    frame = parcels(50).rename(columns={"parcel_id": "PARCEL_ID"})
    frame["surveyed"] = dt.date(2024, 1, 2)
    frame.loc[3, ["owner", "geometry"]] = None
    path = tmp_path / f"parcels.{suffix}"
    frame.to_file(path)
    ogr2ogr(postgis_url, path, "parcels", "-nlt", "PROMOTE_TO_MULTI", "-lco", "PRECISION=NO")
    assert_same_layer(open_source(path), open_source(postgis_url), "PARCEL_ID")


def test_a_loader_s_row_number_is_a_field_only_when_asked_for(postgis_url):
    sql(postgis_url, "CREATE TABLE t (gid serial, ogc_fid int, id serial, geom geometry)")
    assert read(postgis_url)[1].column_names == ["ogc_fid", "id", "geom"]
    assert read(postgis_url, wanted=["GID"])[1].column_names == ["gid", "ogc_fid", "id", "geom"]


def test_coordinate_columns_need_no_postgis(postgres_url):
    sql(postgres_url, "CREATE TABLE pings AS SELECT 9.5::numeric(9, 6) AS lon, 53.0 AS lat")
    found = profile(postgres_url, "pings")
    assert (found.crs, found.bounds) == ("EPSG:4326", (9.5, 53, 9.5, 53))


def test_a_role_that_can_only_read_and_has_no_postgis_on_its_path(postgis_url):
    role = f"reader_{postgis_url.rpartition('/')[2]}"
    sql(
        postgis_url,
        f"""CREATE TABLE t AS SELECT 'SRID=4326;POINT(1 2)'::geometry AS geom;
        CREATE TABLE secret AS TABLE t; CREATE ROLE {role} LOGIN PASSWORD 'p@ss''w/rd';
        GRANT SELECT ON t TO {role}; ALTER ROLE {role} SET search_path = '';
        ALTER ROLE {role} SET default_transaction_read_only = on""",
    )
    url = postgis_url.replace(f"postgres:{PASSWORD}", f"{role}:p@ss'w/rd")
    assert profile(url, "public.t").crs == "EPSG:4326"
    with pytest.raises(CheckError, match=r"permission denied for table secret\. Use a role"):
        profile(url, "public.secret")


@pytest.fixture
def streaming(postgis_url, monkeypatch):
    """A table too large for the socket's buffers, of which one small batch has been read."""
    monkeypatch.setattr(connection, "BATCH_BYTES", 100_000)
    sql(
        postgis_url,
        """CREATE TABLE t AS SELECT 1 AS n, repeat('x', 1000) AS pad, ST_Point(i, i) AS geom
        FROM generate_series(1, 30000) i""",
    )
    batches = open_source(postgis_url).batches()
    first = next(batches)
    assert first.num_rows < 200
    return first, batches


def test_writes_during_a_read_are_not_seen(postgis_url, streaming):
    first, rest = streaming
    sql(postgis_url, "DELETE FROM t WHERE ST_X(geom) > 29000; INSERT INTO t VALUES (2)")
    assert pa.Table.from_batches([first, *rest])["n"].to_pylist() == [1] * 30000


@pytest.mark.parametrize("signal", ["pg_terminate_backend", "pg_cancel_backend"])
def test_a_dropped_connection_is_an_error(postgis_url, streaming, signal):
    ours = "datname = current_database() AND application_name = 'ge-spatial' AND state = 'active'"
    assert sql(postgis_url, f"SELECT {signal}(pid) FROM pg_stat_activity WHERE {ours}") == [(True,)]
    with pytest.raises(CheckError, match=r"The database postgresql://127.* failed") as caught:
        list(streaming[1])
    assert PASSWORD not in str(caught.value)


def test_failures_to_connect_name_the_cause_and_no_password(postgis_url):
    with pytest.raises(CheckError, match=r"authentication failed.*Check the user") as caught:
        open_source(postgis_url.replace(PASSWORD, "wr@ng-horse"))
    assert "horse" not in str(caught.value)
    with pytest.raises(CheckError, match='database "elsewhere" does not exist'):
        open_source(postgis_url.rpartition("/")[0] + "/elsewhere")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(CheckError, match="Connection refused"):
            open_source(f"postgresql://ann:horse@127.0.0.1:{closed.getsockname()[1]}/gis")
    with pytest.raises(CheckError, match="not the address of a PostgreSQL database"):
        open_source("postgresql://ann:horse@127.0.0.1:port/gis")


@needs_shared_data
@pytest.mark.parametrize("name", HISTORIES)
def test_counts_equal_those_of_postgis_on_real_histories(postgis_url, tmp_path, name):
    versions, _ = unpack_history(name, tmp_path)
    sql(postgis_url, "CREATE TABLE t (geom geometry)")
    for path in versions[:: max(1, len(versions) // 5)]:
        features = json.loads(path.read_bytes())["features"]
        shapes = [f["geometry"] and json.dumps(f["geometry"]) for f in features]
        sql(postgis_url, "TRUNCATE t")
        sql(postgis_url, "INSERT INTO t SELECT ST_GeomFromGeoJSON(unnest(%s::text[]))", [shapes])
        # A polygon with an open ring is unreadable to us, so it has no vertices or extent.
        [(rows, invalid, vertices, *bounds)] = sql(
            postgis_url,
            """SELECT count(*), count(*) FILTER (WHERE NOT ST_IsValid(geom)),
            sum(ST_NPoints(whole)),
            ST_XMin(ST_Extent(whole)), ST_YMin(ST_Extent(whole)),
            ST_XMax(ST_Extent(whole)), ST_YMax(ST_Extent(whole)) FROM t, LATERAL (SELECT
            CASE WHEN ST_Dimension(geom) < 2 OR ST_IsClosed(geom) THEN geom END AS whole) w""",
        )
        found = profile(postgis_url)
        assert (found.rows, found.invalid_geometries, found.vertices) == (rows, invalid, vertices)
        assert found.bounds == tuple(bounds)


@pytest.mark.parametrize("ids", [("n",), ("code", "n")])
def test_a_sample_is_that_of_a_file_and_the_server_sends_no_other_shape(postgis_url, ids):
    sql(
        postgis_url,
        """CREATE TABLE plots AS SELECT nullif(n, 7) AS n, 'it''s ' || n % 9 AS code,
            ST_SetSRID(ST_Point(n, n), 25832) AS g FROM generate_series(1, 2000) n""",
    )
    source, settings = open_source(postgis_url), ScanSettings(id_columns=ids, sample=0.1)
    whole = scan(replace(source, chosen=None), settings)
    sent = []
    assert scan(source, settings, progress=sent.append).profile == whole.profile
    assert 150 < whole.profile.rows <= sent[-1] <= whole.profile.rows + 1 < 250
