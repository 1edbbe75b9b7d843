import pickle

import numpy as np
import pytest
from pyproj import CRS, Geod, Transformer

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError

EARTH = Geod(ellps="WGS84")
CUSTOM = "+proj=tmerc +lat_0=50 +lon_0=11.3 +k=1 +x_0=1000 +y_0=2000 +ellps=GRS80"
SITE_GRID = 'LOCAL_CS["Mine",LOCAL_DATUM["Shaft",0],UNIT["metre",1],AXIS["X",EAST],AXIS["Y",NORTH]]'


def native(crs, lon, lat):
    move = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    return np.array(move(list(lon), list(lat)))


@pytest.mark.parametrize(
    "code",
    [4326, 4258, 4269, 4283, 25832, 32633, 3857, 27700, 2263, 2056, 31467, 3035, 28992, 2193, 3006],
)
@pytest.mark.parametrize("spelling", ["WKT1_ESRI", "WKT1_GDAL", "WKT2_2019", "JSON"])
def test_spellings_are_one_crs(code, spelling):
    text = CRS(code).to_json() if spelling == "JSON" else CRS(code).to_wkt(spelling)
    crs = Crs.of(text)
    assert crs.same_as(Crs.of(f"EPSG:{code}"))
    assert (crs.label, crs.has_range) == (f"EPSG:{code}", True)
    assert Crs.of(crs.wkt).same_as(crs)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("EPSG:4326", "OGC:CRS84"),
        ("EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84"),
        ("EPSG:4326", "+proj=longlat +datum=WGS84 +no_defs"),
        ("EPSG:4326", "EPSG:4979"),
        ("EPSG:4258", "EPSG:4937"),
        ("EPSG:25832", "EPSG:25832+7837"),
        ("EPSG:25832", "EPSG:3044"),
        ("EPSG:3857", "ESRI:102100"),
        ("EPSG:3857", "EPSG:900913"),
        ("EPSG:32633", "+proj=utm +zone=33 +datum=WGS84"),
        (CUSTOM, CRS(CUSTOM).to_wkt("WKT1_ESRI")),
        (CUSTOM, CRS(CUSTOM).to_wkt("WKT1_GDAL")),
    ],
)
def test_the_same_crs(one, other):
    assert Crs.of(one).same_as(Crs.of(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("EPSG:4326", "EPSG:4267"),
        ("EPSG:4326", None),
        ("EPSG:25832", "EPSG:25833"),
        ("EPSG:2263", "EPSG:32118"),
        ("EPSG:28355", "EPSG:7855"),
        (CUSTOM, CUSTOM.replace("11.3", "11.4")),
        ("EPSG:25832", CRS(25832).to_wkt("WKT1_GDAL").replace("500000", "400000")),
    ],
)
def test_another_crs(one, other):
    assert not Crs.of(one).same_as(Crs.of(other))


@pytest.mark.parametrize(
    "text", [None, "", "0", "EPSG:0", "undefined", 'LOCAL_CS["Undefined Cartesian SRS"]']
)
def test_an_unknown_crs(text):
    crs = Crs.of(text)
    assert (crs.known, crs.label, crs.unit) == (False, None, "units")
    assert crs.same_as(Crs.of(None))


def test_a_crs_that_does_not_exist_is_refused():
    with pytest.raises(CheckError, match=r"EPSG:9999999.*not one that PROJ knows"):
        Crs.of("EPSG:9999999")


@pytest.mark.parametrize(
    ("text", "unit"),
    [(CUSTOM, "m"), (SITE_GRID, "units"), ("EPSG:4978", "units"), ("IAU_2015:49900", "units")],
)
def test_a_crs_with_no_range(text, unit):
    crs = pickle.loads(pickle.dumps(Crs.of(text)))
    assert (crs.known, crs.unit, crs.has_range) == (True, unit, False)
    assert crs.in_range(np.ones(2), np.ones(2)) is None


@pytest.mark.parametrize(
    ("crs", "lon", "lat"),
    [
        ("EPSG:4326", 179.9995, -17),
        ("EPSG:4326", 0, 89.9),
        ("EPSG:4326", 0, 89.9999),
        ("EPSG:3857", 25, 71),
        ("EPSG:2263", -73.9, 40.7),
        ("EPSG:31467", 9, 50),
        ("EPSG:27572", 2, 47),
    ],
)
@pytest.mark.parametrize("distance", [2, 200, 50_000])
def test_offsets_are_metres_on_the_ground(crs, lon, lat, distance):
    start = np.full(4, lon), np.full(4, lat)
    end = EARTH.fwd(*start, np.array([10, 80, 200, 300]), np.full(4, distance))[:2]
    east, north = Crs.of(crs).offsets(*native(crs, *start), *native(crs, *end))
    assert np.hypot(east, north) == pytest.approx(distance, rel=0.002)
    assert list(np.sign(east)) == [1, 1, -1, -1]
    assert np.ravel(Crs.of(crs).positions(*native(crs, *start)))[::4] == pytest.approx([lon, lat])


def test_a_projections_range_is_its_area_of_use_widened():
    crs = Crs.of("EPSG:25832")
    berlin_kyiv_baku = native("EPSG:25832", [13.4, 30.5, 49.9], [52.5, 50.4, 40.4])
    assert list(crs.in_range(*berlin_kyiv_baku)) == [True, True, False]
    assert not crs.in_range(*berlin_kyiv_baku[::-1]).any()
    degrees_and_zoned = np.array([[13.4, 32_391_000], [52.5, 5_820_000]])
    assert not crs.in_range(*degrees_and_zoned).any()


def test_a_range_may_span_the_antimeridian():
    fiji = native("EPSG:3460", [178.4, -178.8, 140], [-18.1, -18.2, -18])
    assert list(Crs.of("EPSG:3460").in_range(*fiji)) == [True, True, False]


def test_the_range_of_degrees():
    x, y = np.array([[-180, 359, 42, 500_000, np.nan], [90, 0, -120, 10, 0]])
    assert list(Crs.of("EPSG:4326").in_range(x, y)) == [True, True, False, False, False]


def test_the_precision_is_a_millimetre_and_the_grid_a_power_of_ten():
    systems = [Crs.of(code) for code in ("EPSG:25832", "EPSG:2263", "EPSG:4326")]
    assert [crs.precision for crs in systems] == pytest.approx(
        [1e-3, 1e-3 / 0.3048, 1e-7], rel=1e-5
    )
    assert [crs.grid for crs in systems] == [1e-3, 1e-3, 1e-7]
