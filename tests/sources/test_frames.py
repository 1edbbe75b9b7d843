import datetime
import decimal
import uuid

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.frames import open_frame

POINTS = [shapely.Point(1, 2), shapely.Point(3, 4)]


def read(frame, **options):
    source = open_frame(frame, name="sites", origin="the frame", **options)
    return source, pa.Table.from_batches(source.batches(), source.schema)


def test_geometry_keeps_its_dimensions_and_crs():
    wkt = ["POINT ZM (1 2 3 4)", None, "POINT EMPTY", "LINESTRING M (0 0 1, 1 1 2)"]
    source, table = read(gpd.GeoDataFrame(geometry=shapely.from_wkt(wkt), crs=25832))
    assert list(shapely.to_wkt(shapely.from_wkb(table["geometry"].to_pylist()))) == wkt
    assert (pyproj.CRS(source.crs).to_epsg(), source.rows) == (25832, 4)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7, "7a"], ["7", "7a"]),
        (pd.Series([7, None], dtype=object), [7, None]),
        (pd.Series(["a", np.nan], dtype=object), ["a", None]),
        (pd.array([7, None], dtype="Int64"), [7, None]),
        (pd.Categorical(["b", None]), ["b", None]),
        (pd.Categorical([1, "b"]), ["1", "b"]),
        ([["a"], None], [["a"], None]),
        ([{"k": 1}, {"k": "x"}], ['{"k": 1}', '{"k": "x"}']),
        ([uuid.UUID(int=1), None], [str(uuid.UUID(int=1)), None]),
        ([2**70, 1], [str(2**70), "1"]),
        ([decimal.Decimal("1.5"), None], [decimal.Decimal("1.5"), None]),
        ([datetime.date(2024, 1, 2), None], [datetime.date(2024, 1, 2), None]),
        (pd.PeriodIndex(["2024-01", None], freq="M"), ["2024-01", None]),
        (pd.arrays.SparseArray([0.5, None]), ["0.5", None]),
        ([None, None], [None, None]),
    ],
)
def test_columns_of_every_kind(values, expected):
    _, table = read(gpd.GeoDataFrame({2024: values}, geometry=POINTS))
    assert table["2024"].to_pylist() == expected


def test_a_late_value_decides_the_type_of_every_slice():
    frame = pd.DataFrame({"ref": [*range(40_000), "x"], "x": 1.0, "y": 2.0})
    source, table = read(frame)
    assert len(list(source.batches())) > 1
    assert table["ref"].take([0, 40_000]).to_pylist() == ["0", "x"]


def test_a_named_index_is_a_field_and_row_numbers_are_not():
    frame = gpd.GeoDataFrame({"Unnamed: 0": [0, 1]}, geometry=POINTS)
    frame.index = pd.MultiIndex.from_arrays(
        [["a", "b"], [1, 2], [5, 6]], names=["ref", "fid", None]
    )
    assert read(frame)[1].drop_columns("geometry").to_pydict() == {"ref": ["a", "b"]}
    assert read(frame, wanted=["FID"])[1]["fid"].to_pylist() == [1, 2]


def test_the_active_geometry_is_the_default_and_each_has_its_own_crs():
    columns = {"outline": gpd.GeoSeries(POINTS, crs=2154), "label": gpd.GeoSeries(POINTS, crs=4326)}
    frame = gpd.GeoDataFrame(columns, geometry="outline")
    assert read(frame, column="geometry")[0].geometry == "outline"
    source, table = read(frame, column="label")
    assert pyproj.CRS(source.crs).to_epsg() == 4326
    assert table["outline"].to_pylist() == [point.wkb for point in POINTS]
    with pytest.raises(CheckError, match='"outline", "label"'):
        read(pd.DataFrame(frame))


@pytest.mark.parametrize(
    "columns",
    [
        {"g": POINTS},
        {"g": shapely.to_wkb(POINTS)},
        {"g": shapely.to_wkt(POINTS)},
        {"x": [1, 3], "y": [2, 4]},
    ],
)
def test_plain_frames(columns):
    source, table = read(pd.DataFrame(columns), crs="EPSG:2154")
    assert table.to_pydict() == {source.geometry: [point.wkb for point in POINTS]}
    assert source.crs == "EPSG:2154"


def test_a_frame_with_no_rows_is_an_empty_layer():
    assert read(gpd.GeoDataFrame(geometry=[]))[1].num_rows == 0
    assert read(pd.DataFrame({"wkt": []}))[1].num_rows == 0


def test_repeated_column_names_are_refused():
    with pytest.raises(CheckError, match="2 columns named 'x'"):
        read(pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]))
