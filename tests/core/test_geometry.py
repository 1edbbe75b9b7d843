"""Counts, places and sizes, held to shapely and pyproj."""

import math
import pickle
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
import pytest
import shapely
from pyproj import Geod, Transformer

from ge_spatial.core.crs import Crs
from ge_spatial.core.features import FEATURE, Family, State
from ge_spatial.core.geometry import GeometryScan, srids, to_shapely
from ge_spatial.core.settings import ScanSettings
from tests.core.geometries import column, measure, node, random_shapes

EARTH = Geod(ellps="WGS84")
SHAPES = random_shapes(350, seed=1)


def projected(shapes, source, target):
    move = Transformer.from_crs(source, target, always_xy=True).transform
    return shapely.transform(shapes, move, interleaved=False)


def points(x, y):
    return pa.array(shapely.to_wkb(shapely.points(x, y)))


@pytest.mark.parametrize("byte_order", [0, 1])
@pytest.mark.parametrize("flavor", ["iso", "extended"])
@pytest.mark.parametrize("z", [False, True])
def test_figures_equal_shapelys(byte_order, flavor, z):
    shapes = shapely.set_srid(shapely.force_3d(SHAPES, 7) if z else SHAPES, 25832)
    wkb = shapely.to_wkb(shapes, byte_order=byte_order, flavor=flavor, include_srid=flavor != "iso")
    batch = measure(pa.array(wkb))
    got, profile = batch.columns, batch.tally.summary()

    assert (got["vertices"] == shapely.get_num_coordinates(SHAPES)).all()
    centroids = shapely.get_coordinates(shapely.centroid(SHAPES))
    assert np.abs(np.column_stack([got["x"], got["y"]]) - centroids).max() < 1e-5
    area, bounds = shapely.area(SHAPES), shapely.bounds(SHAPES)
    assert got["measure"] == pytest.approx(np.where(area, area, shapely.length(SHAPES)), rel=1e-6)
    assert got["size"] == pytest.approx(np.hypot(*(bounds[:, 2:] - bounds[:, :2]).T), rel=1e-6)
    assert profile.bounds == tuple(shapely.total_bounds(SHAPES))
    assert profile.families == {"point": 100, "line": 100, "polygon": 100, "collection": 50}
    assert (profile.with_z, profile.invalid_geometries) == (350 * z, 0)


def test_bounds_are_rounded_outwards_by_the_least_step():
    x = np.array([0.1, -0.1, 0, 1e-60, -1e-60, 5_800_000.3, -5_800_000.3, 1e60, -1e60, 2])
    got = measure(points(x, x)).columns
    assert (got["xmin"] <= x).all()
    assert (x <= got["xmax"]).all()
    with np.errstate(over="ignore"):
        assert (got["xmax"] <= np.nextafter(got["xmin"], np.float32(np.inf))).all()


@pytest.mark.parametrize("rows", [0, 3])
def test_columns_have_the_feature_types(rows):
    got = measure(column(SHAPES).slice(5, rows)).columns
    for name in FEATURE.names[3:]:
        assert pa.array(got[name]).type == FEATURE.field(name).type
    assert list(got["vertices"]) == list(shapely.get_num_coordinates(SHAPES[5 : 5 + rows]))


@pytest.mark.parametrize(
    ("crs", "lon", "lat"),
    [
        ("EPSG:4326", 25, 71),
        ("EPSG:25832", 13.4, 52.5),
        ("EPSG:3857", 25, 71),  # three times too long
        ("EPSG:2263", -73.9, 40.7),  # feet
        ("EPSG:4087", 10, 60),  # stretched one way only
        ("ESRI:54009", 150, -35),  # sheared, near the edge of the map
        ("EPSG:3031", 40, -88),
        ("EPSG:4647", 9, 50),  # the zone's number leads the easting
        ("EPSG:4807", 2, 48),  # grads from Paris
    ],
)
def test_sizes_and_places_are_on_the_ground(crs, lon, lat):
    shapes = random_shapes(70, seed=2, origin=(lon, lat), size=0.001)
    lines, polygons = shapes[1::7], shapely.orient_polygons(shapes[2::7])
    expected = [EARTH.geometry_length(line) for line in lines]
    expected += [EARTH.geometry_area_perimeter(polygon)[0] for polygon in polygons]
    both = np.concatenate([lines, polygons])
    batch = measure(projected(both, "EPSG:4326", crs), crs)
    profile = batch.tally.summary()

    assert batch.columns["measure"] == pytest.approx(expected, rel=0.003)
    centroids = shapely.get_coordinates(shapely.centroid(both))
    assert profile.spread.centre == pytest.approx(centroids.mean(axis=0), abs=0.003)
    assert (profile.unit, profile.out_of_range) == ("m", 0)


def test_null_empty_and_unreadable_are_counted_apart():
    open_ring = node("POLYGON", "0 0, 4 0, 4 4, 0 4")
    empties = ["POINT EMPTY", "POLYGON EMPTY", "GEOMETRYCOLLECTION (POINT EMPTY, LINESTRING EMPTY)"]
    batch = measure(["POINT (1 2)", None, b"", *empties, open_ring, b"POINT (1 2) as text"])
    profile = batch.tally.summary()

    states = [State.VALID, *[State.NULL] * 2, *[State.EMPTY] * 3, *[State.UNREADABLE] * 2]
    assert list(batch.columns["state"]) == states
    assert (profile.rows, profile.null_geometries, profile.empty_geometries) == (8, 2, 3)
    assert (profile.invalid_geometries, profile.unreadable_geometries) == (2, 2)
    assert (profile.vertices, profile.bounds) == (1, (1, 2, 1, 2))


def test_a_coordinate_that_is_no_number_leaves_the_layer_its_extent_and_centre():
    batch = measure(["LINESTRING (0 0, 5 NaN, 9 9)", "POINT (1 Inf)"], "EPSG:4326")
    profile = batch.tally.summary()
    assert (profile.invalid_geometries, profile.bounds) == (2, (0, 0, 9, 9))
    assert profile.spread.centre == pytest.approx((4.5, 4.5))


def test_a_layer_with_no_geometry_has_no_place():
    profile = measure([None, "POINT EMPTY"], "EPSG:4326").tally.summary()
    assert (profile.bounds, profile.spread, profile.density) == (None, None, None)


def test_points_astride_the_antimeridian_are_one_degree_apart():
    profile = measure(["POINT (179.5 -17)", "POINT (-179.5 -16)"], "EPSG:4326").tally.summary()
    assert profile.bounds == (179.5, -17, -179.5, -16)
    assert abs(profile.spread.centre[0]) == pytest.approx(180, abs=0.01)
    assert profile.spread.rms == pytest.approx(EARTH.inv(179.5, -17, -179.5, -16)[2] / 2, rel=0.01)


@pytest.mark.parametrize(
    "shapes",
    [
        ["POINT (-175 0)", "POINT (-1 0)", "POINT (1 0)", "POINT (179 0)"],
        ["POLYGON ((-180 -90, 180 -90, 180 90, -180 90, -180 -90))"],
        ["POINT (170 0)", "POINT (190 0)"],
        ["POINT (-100 0)", "POINT (-80 0)"],
    ],
)
def test_other_layers_keep_their_plain_bounds(shapes):
    profile = measure(shapes, "EPSG:4326").tally.summary()
    assert profile.bounds == tuple(shapely.total_bounds(shapely.from_wkt(shapes)))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_a_shape_astride_the_antimeridian_measures_as_it_would_at_greenwich(crs):
    home = random_shapes(140, seed=3, origin=(0, -17), size=0.01)
    home = [shapely.transform(s, lambda c: c - (c[:, 0].mean(), 0)) for s in home]
    away = shapely.transform(home, lambda c: np.column_stack([c[:, 0] % 360 - 180, c[:, 1]]))
    there, here = (measure(projected(s, "EPSG:4326", crs), crs).columns for s in (away, home))

    for name in ("size", "measure", "y"):
        assert there[name] == pytest.approx(here[name], rel=1e-4)
    half = 180 if crs == "EPSG:4326" else math.pi * 6378137
    assert np.abs(there["x"] - here["x"]) == pytest.approx(half, rel=1e-9)


def test_a_shape_cut_at_the_antimeridian_is_measured_whole():
    parts = [shapely.box(177, -18, 180, -16), shapely.box(-180, -18, -179, -16)]
    track = "LINESTRING (179 0, 180 0, -180 0, -178 0)"
    batch = measure([shapely.MultiPolygon(parts), shapely.MultiPolygon(parts[::-1]), track], "4326")
    assert batch.columns["x"] == pytest.approx([179, 179, -179.5])
    assert batch.tally.summary().bounds == (177, -18, -178, 0)


@pytest.mark.parametrize("start", [0, 100])
def test_a_ring_round_the_pole_is_centred_on_it(start):
    lon = np.roll(np.arange(-180, 180.0), start)
    got = measure([shapely.Polygon(np.column_stack([lon, np.full(360, -85)]))], "4326").columns
    area, _ = EARTH.polygon_area_perimeter(lon, np.full(360, -85))
    assert got["y"][0] == pytest.approx(-90)
    assert got["measure"][0] == pytest.approx(abs(area), rel=0.01)


@pytest.mark.parametrize("count", [2_000, 60_000])
def test_the_spread_is_that_of_the_centroids(count):
    lon, lat = np.random.default_rng(4).normal((10, 50), 0.3, (count, 2)).T
    profile = measure(points(lon, lat), "EPSG:4326").tally.summary()
    spread = profile.spread
    distances = EARTH.inv(*np.broadcast_arrays(*spread.centre, lon, lat))[2]

    assert spread.centre == pytest.approx((lon.mean(), lat.mean()), abs=0.003)
    assert spread.rms == pytest.approx(np.sqrt(np.mean(distances**2)), rel=0.001)
    assert [spread.r95, spread.r99] == pytest.approx(np.quantile(distances, [0.95, 0.99]), rel=0.01)
    assert profile.swapped_centre == pytest.approx((lat.mean(), lon.mean()), abs=0.003)
    assert sum(cell[2] for cell in profile.density.cells) == count


@pytest.mark.parametrize(("strays", "left_out"), [(40, True), (60, False)])
def test_strays_are_left_out_of_the_centre_while_they_are_few(strays, left_out):
    lon, lat = np.random.default_rng(5).normal((10, 50), 0.01, (1000, 2)).T
    lon[:strays] = lat[:strays] = 0
    centre = measure(points(lon, lat), "EPSG:4326").tally.summary().spread.centre
    assert (EARTH.inv(*centre, 10, 50)[2] < 200) == left_out


def test_the_profile_does_not_depend_on_batches_or_their_order():
    random = np.random.default_rng(6)
    x, y = random.normal((500_000, 5_800_000), 30_000, (50_000, 2)).T
    wkb = pa.concat_arrays([points(x, y), column([*SHAPES, None, b"?", "POINT (0 0)"])])
    scan = pickle.loads(pickle.dumps(GeometryScan(Crs.of("EPSG:25832"), ScanSettings(), None)))
    cuts = [0, 1, 700, 700, 18_000, 50_100, len(wkb)]
    tallies = [scan.measure(wkb[a:b]).tally for a, b in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007

    whole = scan.measure(wkb).tally
    assert len(pickle.dumps(whole)) < 1_000_000
    for order in (tallies, tallies[::-1], pickle.loads(pickle.dumps(tallies[3:] + tallies[:3]))):
        assert reduce(add, order, scan.empty()).summary() == whole.summary()


@pytest.mark.parametrize("crs", ["EPSG:25832", "EPSG:3857", "EPSG:27700", "EPSG:2263", "EPSG:4326"])
def test_out_of_range_counts_equal_those_of_each_feature_by_itself(crs):
    random = np.random.default_rng(7)
    x, y = random.normal(size=(2, 3000)) * 10 ** random.choice([2, 6, 6.5, 7, 9], 3000)
    profile = measure(points(x, y), crs).tally.summary()
    assert 0 < profile.out_of_range < 3000
    assert profile.out_of_range == np.sum(~Crs.of(crs).in_range(x, y))
    assert profile.out_of_range_swapped == np.sum(~Crs.of(crs).in_range(y, x))


def test_a_layer_with_no_crs_is_in_its_own_units_and_says_so():
    tally = measure(["POINT (0 0)", "POINT (600 800)"]).tally
    profile = tally.summary()
    assert (profile.unit, profile.out_of_range) == ("units", None)
    assert (profile.spread.centre, profile.spread.rms) == ((300, 400), 500)
    assert "its own units" in tally.notes()[0]


def test_foreign_srids_are_counted():
    shapes = shapely.set_srid([shapely.Point(1, 2)] * 5, [4326, 3857, 3857, 0, 990001])
    wkb = pa.array([*shapely.to_wkb(shapes, include_srid=True, byte_order=0), None])
    assert list(srids(wkb)) == [4326, 3857, 3857, 0, 990001, 0]
    assert measure(wkb, "OGC:CRS84").tally.summary().other_srids == {3857: 2, 990001: 1}


def test_a_compound_curve_is_one_valid_line():
    pieces = node("LINESTRING", "0 0, 2 0"), node("CIRCULARSTRING", "2 0, 3 1, 4 0", order=">")
    batch = measure([None, node("COMPOUNDCURVE", *pieces)])
    assert (batch.columns["state"][1], batch.columns["family"][1]) == (State.VALID, Family.LINE)
    assert batch.columns["measure"][1] == pytest.approx(2 + math.pi, rel=0.001)
    assert "arcs, which were approximated" in batch.tally.notes()[0]


@pytest.mark.parametrize(
    ("arc", "length"),
    [
        ("1 0, 0 1, -1 0", math.pi),
        ("-1 0, 0 1, 1 0", math.pi),
        ("1 0, 0 -1, 0 1", 1.5 * math.pi),
        ("1 0, -1 0, 1 0", 2 * math.pi),
        ("0 0, 1 1, 2 0, 3 -1, 4 0", 2 * math.pi),
        ("0 0, 1 1, 3 3", 3 * math.sqrt(2)),
    ],
)
def test_arcs_keep_their_length(arc, length):
    (line,) = to_shapely(column([node("CIRCULARSTRING", arc)]))
    assert line.length == pytest.approx(length, rel=0.001)


def test_curved_polygons_keep_their_area_and_heights():
    shell = node("CIRCULARSTRING", "2 0 5, -2 0 5, 2 0 5", z=True)
    pieces = [("CIRCULARSTRING", "1 0 5, 0 1 5, -1 0 5"), ("LINESTRING", "-1 0 5, 1 0 5")]
    hole = node("COMPOUNDCURVE", *(node(*piece, z=True) for piece in pieces), z=True)
    square = node("POLYGON", "5 0 5, 6 0 5, 6 1 5, 5 1 5, 5 0 5", z=True)
    surface = node("MULTISURFACE", node("CURVEPOLYGON", shell, hole, z=True), square, z=True)
    nested = node("GEOMETRYCOLLECTION", surface, shapely.Point(1, 2, 5).wkb, z=True)

    shapes = to_shapely(column([surface, nested]))
    assert shapes[0].geom_type == "MultiPolygon"
    assert shapely.area(shapes) == pytest.approx(3.5 * math.pi + 1, rel=0.001)
    assert set(shapely.get_coordinates(shapes, include_z=True)[:, 2]) == {5}
    assert list(measure([surface, nested]).columns["state"]) == [State.VALID] * 2


def test_to_shapely_gives_none_for_what_cannot_be_read():
    shapes = to_shapely(column([*SHAPES, None, b"?", node("LINESTRING", "1 1")]))
    assert list(shapes) == [*SHAPES, None, None, None]
