import json

import great_expectations as gx
import numpy as np
import pytest
import shapely
from pyproj import Geod
from shapely import box

import ge_spatial as gs
from tests.postgres import PASSWORD, sql
from tests.support import Layer, bow_tie, cli
from tests.topology_support import ORIGIN, cells, frame, judge, refusal

WITHIN, COVERED = gs.ExpectGeometryToBeWithin, gs.ExpectGeometryToBeCoveredBy
INTERSECT, DISJOINT = gs.ExpectGeometryToIntersect, gs.ExpectGeometryToBeDisjointFrom
NEAR = gs.ExpectGeometryToBeNear
PLOTS = frame([box(0, 0, 10, 10), box(10, 0, 20, 10)], plot=["7", "8"])
THINGS = frame(
    [
        "POINT (5 5)",
        "POINT (0 5)",
        "POINT (25 5)",
        "LINESTRING (5 5, 15 5)",
        box(0, 0, 5, 5),
        box(18, 2, 24, 4),
        box(20, 0, 30, 10),
        None,
    ]
)
POINTS = frame(["POINT (5 5)", "POINT (25 5)"])


@pytest.mark.parametrize(
    ("rule", "arguments", "rows"),
    [
        (WITHIN, {}, [1, 2, 3, 5, 6]),
        (COVERED, {}, [2, 5, 6]),
        (INTERSECT, {}, [2]),
        (INTERSECT, {"centroid": True}, [2, 5, 6]),
        (DISJOINT, {}, [0, 1, 3, 4, 5, 6]),
        (DISJOINT, {"allow_touching": True}, [0, 3, 4, 5]),
        (NEAR, {"max_distance": 4.9}, [2]),
        (NEAR, {"max_distance": 5.1}, []),
    ],
)
def test_each_relation(rule, arguments, rows):
    assert judge(rule(other=PLOTS, **arguments), THINGS).rows == rows


@pytest.mark.parametrize("rule", [WITHIN, COVERED])
def test_the_fault_is_the_part_outside(rule):
    found = judge(rule(other=PLOTS), THINGS.iloc[[5]])
    assert found.shapes[0].bounds - np.tile(ORIGIN, 2) == pytest.approx([20, 2, 24, 4], abs=0.002)


@pytest.mark.parametrize("rule", [WITHIN, COVERED])
def test_noise_from_reprojection_is_no_fault(rule):
    layer = frame(cells(6))
    assert judge(rule(other=layer.to_crs(4326)), layer).success
    assert judge(rule(other=layer), layer.to_crs(4326)).success


def test_neighbours_may_touch_in_spite_of_noise():
    layer = frame(cells(6, noise=1e-6))
    assert judge(DISJOINT(other=layer[:18], allow_touching=True), layer[18:]).success


def test_pairing_by_key():
    addresses = frame(["POINT (5 5)"] * 4 + [box(11, 1, 12, 2)], parcel=[7, 8, 9, None, 8])
    keys = {"other": PLOTS, "key_column": "parcel", "other_key_column": "PLOT"}
    found = judge(WITHIN(**keys), addresses)
    assert found.rows == [1, 2, 3]
    assert [reason[:6] for reason in found.table["reason"]] == ["does n", "has no", "has no"]
    assert judge(NEAR(max_distance=4, **keys), addresses).table["reason"][0] == "is 5 m away"
    assert judge(NEAR(max_distance=6, **keys), addresses).rows == [2, 3]
    assert "Did you mean 'parcel'" in refusal(WITHIN(**keys | {"key_column": "parce"}), addresses)


@pytest.mark.parametrize("crs", [4326, 3857])
@pytest.mark.parametrize("centre", [(10, 70), (179.99, -17)])
def test_distances_are_geodesic(crs, centre):
    bearings, metres = np.arange(0, 360, 15.0), np.tile([4990.0, 5010.0], 12)
    lon, lat, _ = Geod(ellps="WGS84").fwd(*np.tile(centre, (24, 1)).T, bearings, metres)
    layer = frame(shapely.points(lon, lat), 4326, site=[1] * 24).to_crs(crs)
    site = frame([shapely.Point(centre)], 4326, site=[1])
    for key in (None, "site"):
        found = judge(NEAR(other=site, max_distance=5000, key_column=key), layer)
        assert found.rows == list(range(1, 24, 2))


def test_a_shape_across_the_antimeridian():
    fiji = "POLYGON ((177 -19, -178 -19, -178 -16, 177 -16, 177 -19))"
    points = ["POINT (179 -17)", "POINT (-179 -17)", "POINT (181 -17)", "POINT (0 -17)"]
    layer = frame([*points, "LINESTRING (179 -17, -179 -17)"], 4326)
    assert judge(WITHIN(other=fiji), layer).rows == [3]
    assert judge(WITHIN(other=fiji, other_crs="EPSG:4326"), layer[:2].to_crs(3460)).success


def test_a_worldwide_layer_against_a_regional_one():
    world = frame([box(-180, -90, 0, 90), box(0, -90, 180, 90)], 4326)
    assert judge(WITHIN(other=world), POINTS).success
    assert judge(DISJOINT(other=world[:1]), POINTS).success


def test_every_way_to_give_the_other_layer(tmp_path):
    degrees, shape = PLOTS.to_crs(4326), PLOTS.union_all()
    degrees.to_file(tmp_path / "plots.gpkg", layer="plots")
    PLOTS[1:].to_file(tmp_path / "plots.gpkg", layer="old")
    PLOTS.to_crs(3857).to_parquet(tmp_path / "plots.parquet")
    ways = [
        {"other": tmp_path / "plots.gpkg", "other_layer": "plots"},
        {"other": "plots.parquet"},
        {"other": degrees.geometry},
        {"other": shape},
        {"other": shape.wkt},
        {"other": shape.__geo_interface__},
        {"other": f"SRID=4326;{degrees.union_all().wkt}"},
        {"other": degrees.union_all(), "other_crs": "EPSG:4326"},
        {"other": degrees.to_json()},
        {"other": json.loads(PLOTS.to_crs(3857).to_json())},
    ]
    for way in ways:
        assert judge(WITHIN(**way), POINTS).rows == [1], way


def test_a_table_is_named_by_a_variable(postgis_url, monkeypatch):
    sql(postgis_url, "CREATE TABLE plots (geom geometry(Polygon, 25832))")
    sql(
        postgis_url,
        "INSERT INTO plots VALUES (ST_GeomFromText(%s, 25832))",
        [PLOTS.geometry[0].wkt],
    )
    monkeypatch.setenv("PLOTS_URL", postgis_url)
    layer = Layer(WITHIN(other="${PLOTS_URL}", other_layer="plots"))
    result = layer.result(POINTS)
    assert gs.runs(result)[0].findings[0].ids == ["row 2"]
    assert PASSWORD not in result.describe() + gs.runs(result)[0].model_dump_json()
    with pytest.raises(gs.CheckError, match="has a password") as error:
        WITHIN(other=postgis_url)
    assert PASSWORD not in str(error.value)


def test_a_frame_is_saved_with_the_suite(tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    plots = PLOTS.assign(owner="Ann Secret")
    context.suites.add(gx.ExpectationSuite("s", [WITHIN(other=plots, key_column="plot")]))
    (loaded,) = gx.get_context(project_root_dir=tmp_path).suites.get("s").expectations
    assert judge(loaded, POINTS.assign(plot=[7, 7])).rows == [1]
    assert loaded.thresholds()["other"] == "the given layer of 2 features"


def test_an_invalid_shape_of_the_other_layer_is_repaired():
    found = judge(WITHIN(other=frame([bow_tie(box(0, 0, 20, 10))])), POINTS)
    assert (found.rows, found.facts["other_repaired"]) == ([1], 1)


@pytest.mark.parametrize(
    ("other", "layer", "cause"),
    [
        ("POLYGON ((9 53, 10 53, 10 54, 9 53))", POINTS, "looks like degrees"),
        ("POLYGON ((9 53, 10 53", POINTS, "cannot be read"),
        ('{"type": "Polygon"', POINTS, "cannot be read"),
        ("missing.gpkg", POINTS, "missing.gpkg"),
        (PLOTS[:0], POINTS, "no geometry"),
        (PLOTS.set_crs(None, allow_override=True), POINTS, "other_crs"),
        (PLOTS, POINTS.set_crs(None, allow_override=True), "delivery has no CRS"),
    ],
)
def test_what_cannot_be_compared_is_no_pass(other, layer, cause):
    assert cause in refusal(DISJOINT(other=other), layer)


def test_two_relations_keep_their_known_faults_apart():
    west, east = PLOTS[:1], PLOTS.union_all().wkt
    layer = Layer(WITHIN(other=west), WITHIN(other=east))
    things = frame(["POINT (15 5)", "POINT (25 5)"])
    assert sorted(finding.count for finding in layer.deliver(things).findings) == [1, 2]
    gs.accept(layer.context, layer.name, by="Ann", reason="as surveyed")
    assert layer.deliver(things[::-1]).status == "pass"
    assert layer.deliver(things.iloc[[0, 0, 1]]).findings[0].count == 1


def test_from_a_checkpoint_file(tmp_path):
    folder = tmp_path / "checks"
    folder.mkdir()
    PLOTS.to_file(folder / "plots.gpkg")
    POINTS.to_file(folder / "addresses.gpkg")
    (folder / "addresses.yml").write_text(
        "name: addresses\nsource: addresses.gpkg\nid: id\n"
        "expectations:\n  - type: expect_geometry_to_be_within\n    other: plots.gpkg\n"
    )
    ran = cli("run", folder / "addresses.yml", "--format", "json")
    assert (ran.status, ran.lines[0]["findings"][0]["ids"]) == (1, ["1"])
