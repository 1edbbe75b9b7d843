import sqlite3
import struct

import geopandas as gpd
import pyarrow as pa
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.columns import find_geometry
from ge_spatial.sources.wkb import wkb_from_blobs, wkb_from_wkt, wkb_from_xy

POINT = shapely.Point(1, 2)


def read(array):
    """WKT for each value, None for a null, and "unreadable" for bytes that shapely refuses."""
    values = array.to_pylist()
    shapes = shapely.from_wkb(values, on_invalid="ignore")
    return [
        None if value is None else "unreadable" if shape is None else shape.wkt
        for value, shape in zip(values, shapes, strict=True)
    ]


def test_blank_text_is_null_and_broken_text_is_unreadable():
    cases = {
        " point(1 2) ": "POINT (1 2)",
        "POINT ZM (1 2 3 4)": "POINT ZM (1 2 3 4)",
        "POINT EMPTY": "POINT EMPTY",
        None: None,
        "  ": None,
        POINT.wkb_hex: "POINT (1 2)",
        "\\x" + POINT.wkb_hex.lower(): "POINT (1 2)",
        POINT.wkb_hex[:-1]: "unreadable",
        "POLYGON ((0 0, 4 0, 4 4, 0 4))": "unreadable",
        "CIRCULARSTRING (0 0,": "unreadable",
        "see plan": "unreadable",
    }
    sliced = pa.array(["POINT (9 9)", *cases])[1:]
    assert read(wkb_from_wkt(sliced)) == list(cases.values())


def test_curves_and_srids_pass_through():
    arc = "CIRCULARSTRING (2 0, 3 1, 4 0)"
    text = pa.array([arc, "SRID=25832;POINT(1 2)", f"SRID=4326;{arc}"])
    assert wkb_from_wkt(text).to_pylist() == [
        struct.pack("<BII6d", 1, 8, 3, 2, 0, 3, 1, 4, 0),
        struct.pack("<BII2d", 1, 0x20000001, 25832, 1, 2),
        struct.pack("<BIII6d", 1, 0x20000008, 4326, 3, 2, 0, 3, 1, 4, 0),
    ]


def test_coordinates_as_people_type_them():
    x = pa.array(["1,5", " -2e1 ", "", None, "east", "3"])
    y = pa.array([2, 3, None, 1, 1, float("nan")])
    expected = ["POINT (1.5 2)", "POINT (-20 3)", None, *["unreadable"] * 3]
    assert read(wkb_from_xy(x, y)) == expected


def test_geopackage_headers_are_stripped(tmp_path):
    wkt = ["POINT (1 2)", None, "LINESTRING Z (0 0 1, 1 1 2)", "POINT EMPTY"]
    wkt.append("POLYGON ((0 0, 1 0, 1 1, 0 0))")
    gpd.GeoSeries.from_wkt(wkt, crs=4326).to_file(tmp_path / "a.gpkg")
    database = sqlite3.connect(tmp_path / "a.gpkg")
    blobs = [blob for (blob,) in database.execute("SELECT geom FROM a")]
    database.close()
    array = pa.array([b"", *blobs, POINT.wkb, blobs[-1][:20]])[1:]
    assert read(wkb_from_blobs(array)) == [*wkt, "POINT (1 2)", "unreadable"]


EWKB = shapely.to_wkb(shapely.set_srid(POINT, 2154), include_srid=True)


@pytest.mark.parametrize(
    ("columns", "column", "found", "crs"),
    [
        ({"outline": ["POINT (1 2)"], "town": ["Point (north)"]}, None, ("outline",), None),
        ({"g": [POINT.wkb], "photo": [b"\x89PNG" * 9]}, "geometry", ("g",), None),
        ({"g": [shapely.to_wkb(POINT, byte_order=0)]}, None, ("g",), None),
        ({"g": [EWKB]}, None, ("g",), "EPSG:2154"),
        ({"g": [EWKB.hex()], "ref": ["01" + "23" * 20]}, None, ("g",), "EPSG:2154"),
        ({"g": ["SRID=2154;POINT(1 2)"]}, "G", ("g",), "EPSG:2154"),
        ({"Latitude": [2.0], "Longitude": [1.0]}, None, ("Longitude", "Latitude"), "EPSG:4326"),
        ({"POINT_X": ["1"], "POINT_Y": ["2"]}, None, ("POINT_X", "POINT_Y"), None),
        ({"e": [1], "n": [2]}, "E, N", ("e", "n"), None),
        ({"geometry": [POINT.wkt], "x": [5], "y": [5]}, None, ("geometry",), None),
    ],
)
def test_the_geometry_is_found(columns, column, found, crs):
    batch = pa.record_batch(columns)
    geometry = find_geometry(batch, column=column, origin="sites.csv")
    assert (geometry.columns, geometry.crs) == (found, crs)
    assert read(geometry.convert(batch).column(geometry.name)) == ["POINT (1 2)"]
    assert geometry.convert(batch.slice(0, 0)).schema == geometry.convert(batch).schema


@pytest.mark.parametrize(
    ("columns", "column", "message"),
    [
        ({"a": [POINT.wkt], "lon": [1], "lat": [2]}, None, 'several.*"a", "lon,lat"'),
        ({"name": ["Ash"]}, None, r"no geometry.*\(name\)"),
        ({"height": [3]}, "height", "not WKB or WKT"),
        ({"lon": [1], "lat": [2]}, "lon,lt", "lt"),
    ],
)
def test_doubt_is_an_error(columns, column, message):
    with pytest.raises(CheckError, match=message):
        find_geometry(pa.record_batch(columns), column=column, origin="sites.csv")
