"""What is published must mean what was delivered."""

import datetime as dt
import json

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely

import ge_spatial as gs
from tests.formats import layer
from tests.postgres import sql
from tests.support import parcels

SITE_GRID = "+proj=tmerc +lon_0=9.3 +x_0=565000 +ellps=bessel +towgs84=598,74,418 +units=m"


def split(source, kind="parquet", **options):
    [checked] = gs.check(source, clean=f"clean.{kind}", no_docs=True, **options).deliveries
    assert checked.actions[0].ok, checked.actions[0].message
    return checked.run


@pytest.mark.parametrize("kind", ["gpkg", "parquet"])
def test_the_datum_of_heights_and_a_datum_shift_are_kept(kind):
    read = gpd.read_file if kind == "gpkg" else gpd.read_parquet
    layer(["POINT Z (155000 463000 3)"], crs=7415).to_parquet("heights.parquet")
    split("heights.parquet", kind)
    assert read(f"clean.{kind}").crs.to_epsg() == 7415

    site = parcels(3).set_crs(SITE_GRID, allow_override=True)
    site.to_parquet("site.parquet")
    split("site.parquet", kind)
    assert read(f"clean.{kind}").to_crs(25832).hausdorff_distance(site.to_crs(25832)).max() < 0.01


def test_a_crs_that_fits_many_codes_is_given_none_and_agrees_with_each():
    zone = pyproj.CRS("+proj=utm +zone=17 +ellps=GRS80 +towgs84=0,0,0 +units=m")
    layer(["POINT (630000 4833000)"], crs=zone).to_parquet("toronto.parquet")
    run = split("toronto.parquet", crs="EPSG:26917")
    assert (run.status, run.profile.crs) == ("pass", "UTM zone 17N")
    other_zone = gs.check("toronto.parquet", crs="EPSG:26918", name="other", no_docs=True)
    assert other_zone.deliveries[0].run.diagnosis.code == "wrong_crs"


@pytest.mark.parametrize(
    "shape",
    [
        "POLYGON M ((0 0 1, 9 9 2, 9 0 3, 0 9 4, 0 0 1))",
        "MULTILINESTRING Z ((0 0 0, 10 0 0), (10 0 0, 10 0 30))",
    ],
)
def test_a_repair_that_would_lose_m_values_or_a_riser_is_refused(shape):
    wkb = shapely.to_wkb(shapely.from_wkt([shape]), flavor="iso")
    pq.write_table(pa.table({"geometry": wkb}), "pipes.parquet")
    run = split("pipes.parquet", policy="repair")
    assert run.quarantine.categories == {"repair_changed_geometry": 1}


def test_curves_with_an_srid_and_the_last_instant_reach_a_geopackage():
    last = dt.datetime(9999, 12, 31, 23, 59, 59, 999_999)
    arc = "CIRCULARSTRING (500000 5500000, 500001 5500001, 500002 5500000)"
    rows = {"wkt": [f"SRID=25832;{arc}"], "until": [last]}
    pq.write_table(pa.table(rows), "arcs.parquet")
    split("arcs.parquet", "gpkg")
    [row] = pyogrio.read_arrow("clean.gpkg")[1].to_pylist()
    assert row["wkt"][:9] == bytes([1, 8, 0, 0, 0, 3, 0, 0, 0])  # an ISO arc of three points
    assert row["until"].replace(tzinfo=None) == last.replace(microsecond=999_000)


def test_a_geography_may_cross_the_antimeridian_and_stays_one(postgis_url):
    fiji = "POLYGON ((177 0, 179 1, -179 0, -179 2, 178 3, 177 0))"
    for kind in ("geography", "geometry"):
        sql(postgis_url, f"CREATE TABLE as_{kind} AS SELECT 'SRID=4326;{fiji}'::{kind} AS shape")
    assert split(postgis_url, layer="as_geometry").profile.invalid_geometries == 1
    assert split(postgis_url, layer="as_geography").profile.invalid_geometries == 0
    geo = json.loads(pq.read_schema("clean.parquet").metadata[b"geo"])
    assert geo["columns"]["shape"]["edges"] == "spherical"
    assert split("clean.parquet", "gpkg").profile.invalid_geometries == 0
