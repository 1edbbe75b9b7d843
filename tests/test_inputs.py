"""Ordinary layers that other tools misread, from the file to the result."""

import datetime as dt
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.workflows.diff import diff
from tests.formats import layer, profile_of, read, write
from tests.support import cli

POINTS = ["POINT (1 2)", "POINT (3 4)"]


@pytest.fixture
def saved(tmp_path):
    """Writes a frame to a folder of its own."""
    folders = (tmp_path / str(number) for number in range(99))
    return lambda frame, kind, **options: write(frame, next(folders), kind, **options)


def assert_same(old, new, **options):
    found = diff(old, new, **options)
    counts = found.changes.counts
    assert counts.retained == found.old.rows == found.new.rows > 0
    assert counts.changed == 0
    assert found.fields_added == found.fields_removed == found.changes.notes == []
    assert not found.crs_changed
    return found


def findings(*paths, options=()):
    """The messages of the last delivery, by code."""
    ran = cli("check", *paths, "--name", "a", "--format", "json", "--no-docs", *options)
    return {finding["code"]: finding["message"] for finding in ran.lines[-1]["findings"]}


def through_gdal(folder, wkt, kind):
    """For shapes that shapely cannot hold."""
    (folder / "shape.csv").write_text(f'n,WKT\n1,"{wkt}"\n')
    _, table = pyogrio.read_arrow(folder / "shape.csv", columns=["n"])
    shape = {"geometry_name": table.column_names[-1], "geometry_type": "Unknown"}
    pyogrio.write_arrow(table, folder / f"shape.{kind}", crs="EPSG:3857", **shape)
    return folder / f"shape.{kind}"


def test_points_astride_the_antimeridian_are_a_degree_apart(saved):
    profile = profile_of(saved(layer(["POINT (179.5 -17)", "POINT (-179.5 -16)"]), "geojson"))
    west, _, east, _ = profile.bounds
    assert (east - west) % 360 == pytest.approx(1)
    assert abs(profile.spread.centre[0]) == pytest.approx(180, abs=0.01)


def test_a_polygon_across_the_antimeridian_is_explained(saved):
    frame = layer(["POLYGON ((177 0, 179 1, -179 0, -179 2, 178 3, 177 0))"])
    assert "antimeridian" in findings(saved(frame, "gpkg"))["invalid_geometry"]


@pytest.mark.parametrize("shape", ["POINT (1 2)", "POLYGON ((0 0, 1 0, 1 1, 0 0))"])
@pytest.mark.parametrize("kind", ["shp", "geojson", "csv", "parquet"])
def test_empty_and_null_are_no_change_where_a_format_confuses_them(saved, shape, kind):
    frame = layer([f"{shape.split()[0]} EMPTY", None, shape], n=[1, 2, 3])
    found = assert_same(saved(frame, "gpkg"), saved(frame, kind), id="n")
    assert (found.old.empty_geometries, found.old.null_geometries) == (1, 1)
    assert found.new.shapes == 1
    assert kind != "shp" or found.new.null_geometries == 2


@pytest.mark.parametrize("kind", ["geojson", "gpkg", "fgb", "parquet", "gml"])
@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_an_open_ring_is_one_invalid_feature(tmp_path, kind):
    shapes = [
        {"type": "Point", "coordinates": [1, 2]},
        {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [4, 4], [0, 4]]]},
    ]
    features = [{"type": "Feature", "properties": {}, "geometry": shape} for shape in shapes]
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    table, path = read(path), path.with_suffix(f".{kind}")
    if kind == "parquet":
        pq.write_table(table, path)
    elif kind != "geojson":
        shape = {"geometry_name": "geometry", "geometry_type": "Unknown"}
        pyogrio.write_arrow(table, path, crs="EPSG:4326", **shape)
    profile = profile_of(path)
    assert (profile.rows, profile.invalid_geometries, profile.null_geometries) == (2, 1, 0)


@pytest.mark.parametrize("kind", ["gpkg", "csv", "geojson.gz"])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_nan_coordinate_is_invalid_and_unchanged(saved, kind):
    frame = layer(["LINESTRING (0 0, 5 NaN, 9 9)", "LINESTRING (1 1, 2 2)"], n=[1, 2])
    profile = assert_same(saved(frame, "parquet"), saved(frame, kind), id="n").new
    assert profile.invalid_geometries == 1
    assert pd.notna([*profile.bounds, *profile.spread.centre]).all()


def test_z_and_m_are_unchanged_between_formats_and_a_new_height_is_a_change(tmp_path, saved):
    path = through_gdal(tmp_path, "POINT ZM (1 2 3 4)", "gpkg")
    same, higher = (layer([f"POINT ZM (1 2 {z} 4)"], "EPSG:3857", n=[1]) for z in (3, 9))
    profile = assert_same(path, saved(same, "parquet")).old
    assert (profile.with_z, profile.with_m) == (1, 1)
    assert diff(path, saved(higher, "parquet"), id="n").changes.counts.changed == 1


@pytest.mark.parametrize("kind", ["gpkg", "fgb", "gml"])
def test_a_curve_is_one_valid_line(tmp_path, kind):
    wkt = "COMPOUNDCURVE ((0 0, 2 0), CIRCULARSTRING (2 0, 3 1, 4 0))"
    found = assert_same(through_gdal(tmp_path, wkt, kind), tmp_path / "shape.csv")
    for profile in (found.old, found.new):
        assert (profile.families, profile.invalid_geometries) == ({"line": 1}, 0)
        assert "approximated" in " ".join(profile.notes)


def test_polygons_and_multipolygons_are_one_family(saved):
    parts = "((0 0, 1 0, 1 1, 0 0))", "((5 5, 6 5, 6 6, 5 5))"
    frame = layer([f"POLYGON {parts[0]}", f"MULTIPOLYGON ({', '.join(parts)})"], n=[1, 2])
    found = assert_same(saved(frame, "shp"), saved(frame, "gpkg", promote_to_multi=True))
    assert found.old.families == found.new.families == {"polygon": 2}


@pytest.mark.parametrize("kind", ["gpkg", "shp", "geojson", "parquet", "csv"])
def test_a_null_among_integer_ids_changes_no_type(saved, kind):
    old, new = layer(POINTS, n=[7, 8]), layer(["POINT (5 5)", "POINT (6 6)"], n=[7, None])
    found = diff(saved(old, kind), saved(new, kind), id="n")
    assert found.old.fields["n"].type == found.new.fields["n"].type
    assert found.ids()["moved"] == ["7"]


@pytest.mark.parametrize("kind", ["gpkg", "shp", "geojson", "csv", "gml", "kml"])
@pytest.mark.parametrize("ids", [["04207", "4207"], [2**53, 2**53 + 1], ["12.1", "12.10"]])
def test_ids_that_a_number_would_merge_stay_two(saved, kind, ids):
    frame = layer(POINTS, n=ids)
    assert assert_same(frame, saved(frame, kind), id="n").new.repeated_ids == 0


def test_letter_case_loses_no_field_and_no_match(saved):
    old = saved(layer(POINTS, PARCEL_ID=[1, 2], OWNER=["a", "b"]), "shp")
    new = saved(layer(POINTS, parcel_id=[1, 2], owner=["a", "b"]), "gpkg")
    assert assert_same(old, new, id="Parcel_Id").changes.counts.matched_by == "id"


@pytest.mark.parametrize("srs_id", [0, -1, None])
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_an_undefined_crs_is_unknown_in_every_format(saved, srs_id):
    frame = layer(POINTS, None, n=[1, 2])
    path = saved(frame, "gpkg")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        for table in ("gpkg_geometry_columns", "gpkg_contents"):
            database.execute(f"UPDATE {table} SET srs_id = coalesce(?, srs_id)", [srs_id])
    for kind in ("shp", "fgb", "gdb", "gml", "parquet"):
        found = assert_same(path, saved(frame, kind))
        assert found.old.crs is found.new.crs is None


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
def test_names_cut_by_a_shapefile_are_called_truncated(saved):
    frame = layer(POINTS, population_2020=[1, 2], population_2021=[3, 4])
    assert "truncated" in findings(saved(frame, "gpkg"), saved(frame, "shp"))["field_removed"]


def test_geoparquet_with_no_crs_key_is_wgs_84(tmp_path, saved):
    geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
    shapes = {"geometry": shapely.to_wkb(shapely.from_wkt(POINTS))}
    pq.write_table(pa.table(shapes, metadata={"geo": json.dumps(geo)}), tmp_path / "a.parquet")
    assert assert_same(tmp_path / "a.parquet", saved(layer(POINTS), "gpkg")).old.crs == "EPSG:4326"


@pytest.mark.parametrize("kind", ["shp", "fgb", "gdb", "gml", "geojson", "parquet"])
@pytest.mark.parametrize("crs", ["EPSG:3035", "EPSG:2263", "EPSG:4258"])
def test_each_formats_spelling_of_a_crs_and_its_axis_order_is_no_change(saved, kind, crs):
    frame = layer(["POINT (10 50)", "POINT (11 51)"], crs, n=[1, 2])
    assert assert_same(saved(frame, "gpkg"), saved(frame, kind)).new.crs == crs


@pytest.mark.parametrize("kind", ["gpkg", "shp", "parquet"])
def test_a_custom_projection_has_no_range_to_check(saved, kind):
    frame = layer(
        POINTS, "+proj=tmerc +lat_0=1 +lon_0=7.3 +k=0.9991 +x_0=123 +ellps=GRS80", n=[1, 2]
    )
    assert assert_same(frame, saved(frame, kind)).new.out_of_range is None


@pytest.mark.parametrize("kind", ["geojson.gz", "parquet"])
def test_lists_and_objects_are_profiled_and_compared(saved, kind):
    def frame(tag, k):
        return layer(POINTS, n=[1, 2], tags=[["a", tag], ["c"]], m=[{"k": 1}, {"k": k}])

    old = saved(frame("b", 2), "geojson.gz")
    fields = assert_same(old, saved(frame("b", 2), kind), id="n").new.fields
    assert [(fields[n].type, fields[n].distinct) for n in ("tags", "m")] == [("nested", 2)] * 2
    assert diff(old, saved(frame("z", 3), kind), id="n").changes.counts.changed == 2


@pytest.mark.parametrize("kind", ["gpkg", "geojson", "geojsonl", "fgb", "gml", "csv"])
def test_times_booleans_and_floats_are_carried_unchanged(saved, kind):
    berlin = pd.to_datetime(["2020-01-01 12:00:00.250", "2020-07-01 12:00:00.000"])
    frame = layer(
        POINTS,
        local=berlin.tz_localize("Europe/Berlin"),
        plain=berlin,
        flag=[True, False],
        share=[0.1 + 0.2, 1e-9],
    )
    assert_same(frame, saved(frame, kind))


def test_a_shapefiles_date_is_the_same_day_elsewhere(tmp_path):
    frame = layer(POINTS, day=[dt.date(1969, 7, 20), None])
    assert_same(frame, write(frame, tmp_path, "shp", use_arrow=True))


@pytest.mark.parametrize("kind", ["parquet", "csv", "sqlite"])
def test_two_geometry_columns_are_listed_and_one_can_be_picked(tmp_path, kind):
    frame = layer(["POLYGON ((0 0, 1 0, 1 1, 0 0))"]).rename_geometry("outline")
    frame["label_pt"] = layer(["POINT (0.7 0.2)"]).geometry
    path = write(frame, tmp_path, kind.replace("sqlite", "parquet"))
    if kind == "sqlite":
        path = tmp_path / "plots.sqlite"
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            frame.to_wkb().to_sql("plots", database, index=False)
            database.execute(
                "CREATE TABLE geometry_columns AS SELECT 'plots' AS f_table_name, column1 AS "
                "f_geometry_column, 0 AS geometry_type, 2 AS coord_dimension, NULL AS srid, 'WKB' "
                "AS geometry_format FROM (VALUES ('outline'), ('label_pt'))"
            )
    with pytest.raises(CheckError, match='"outline", "label_pt"'):
        profile_of(path)
    assert profile_of(path, column="label_pt").families == {"point": 1}


def test_parquets_own_geometry_type_needs_no_geo_metadata(saved):
    path = saved(layer(POINTS), "typed.parquet")
    file = pq.read_metadata(path)
    assert str(file.schema.column(0).logical_type).startswith("Geometry")
    assert b"geo" not in (file.metadata or {})
    assert assert_same(layer(POINTS), path).new.crs == "EPSG:4326"


def test_a_layer_of_any_type_with_z_is_read_and_so_are_the_others(tmp_path):
    write(layer(POINTS), tmp_path, "gpkg", layer="good")
    path = write(layer(["POINT Z (1 2 3)", "LINESTRING Z (0 0 0, 1 1 1)"]), tmp_path, "gpkg")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE gpkg_geometry_columns SET z = 1 WHERE table_name = 'plots'")
    assert profile_of(path, layer="plots").with_z == 2
    assert profile_of(path, layer="good").rows == 2


def test_a_broken_layer_leaves_the_others_readable(tmp_path):
    for name in ("good", "broken", "better"):
        path = write(layer(POINTS), tmp_path, "gpkg", layer=name)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DROP TABLE broken")
    with pytest.raises(CheckError, match="good, better"):
        profile_of(path)
    assert profile_of(path, layer="better").rows == 2


def test_a_shapefile_cut_to_99_percent_stops_the_check(saved):
    path = saved(layer(POINTS * 100, n=range(200)), "shp")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 99 // 100])
    ran = cli("check", path)
    assert ran.status == 2
    assert "shorter than its header says" in ran.err


@pytest.mark.parametrize("kind", ["parquet", "csv", "gpkg", "gdb", "gml", "kml", "geojson.gz"])
def test_row_numbers_are_not_fields_and_not_changes(saved, kind):
    frame = layer([*POINTS, "POINT (5 6)"], code=["a", "b", "c"])
    shuffled = frame.iloc[[2, 0, 1]].set_index(pd.Index([40, 7, 19]))
    options = {"index": False} if kind in ("gpkg", "gdb", "gml", "kml") else {}
    found = assert_same(saved(frame, kind), saved(shuffled, kind, **options), id="code")
    assert list(found.new.fields) == ["code"]


def test_a_fid_is_the_id_if_it_is_named_even_after_an_export(saved):
    frame = layer(POINTS, fid=[20, 10], code=["a", "b"])
    assert list(profile_of(saved(frame, "shp")).fields) == ["code"]
    assert_same(saved(frame, "gpkg"), saved(frame, "shp"), id="FID")


def test_a_geopackage_key_with_a_name_of_its_own_is_a_field(saved):
    frame = layer(POINTS, parcel_no=[20, 10])
    assert_same(frame, saved(frame, "gpkg", FID="parcel_no"))


def test_a_csv_saved_by_a_spreadsheet_is_the_clean_file(tmp_path):
    (tmp_path / "clean.csv").write_text("code,lon,lat,height\n007,9.5,53.25,1.5\n7,10,54,\n")
    untidy = (
        "Masts;;;\r\n\r\nCODE;Latitude;Longitude;Height\r\n007;53,25;9,5;1,5\r\n7;54;10;\r\n;;;\r\n"
    )
    (tmp_path / "saved.csv").write_text(untidy, encoding="utf-8-sig", newline="")
    assert_same(tmp_path / "clean.csv", tmp_path / "saved.csv", id="code")
