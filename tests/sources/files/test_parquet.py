import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.sources import open_source
from ge_spatial.sources.files.geoarrow import wkb_from_native
from tests.formats import layer, read, shapes_in, write


def part(folder, name, crs="EPSG:4326", **fields):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    layer(["POINT (1 2)"], crs, **fields).to_parquet(folder / name)


@pytest.mark.parametrize(
    "wkt",
    [
        "POINT Z (1 2 3)",
        "LINESTRING (0 0, 1 2, 3 4)",
        "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 7 1, 7 2, 5 1))",
        "MULTIPOINT ((1 2), (3 4))",
        "MULTILINESTRING Z ((0 0 1, 1 1 2), (2 2 3, 3 3 4))",
        "MULTIPOLYGON (((0 0, 9 0, 9 9, 0 0), (5 1, 7 1, 7 2, 5 1)), ((0 1, 0 2, 1 2, 0 1)))",
    ],
)
@pytest.mark.parametrize("interleaved", [False, True])
def test_native_encodings_give_shapelys_wkb(wkt, interleaved):
    frame = layer([wkt, None, wkt, wkt])
    column = pa.table(frame.to_arrow(geometry_encoding="geoarrow", interleaved=interleaved))[0]
    wkb = wkb_from_native(column.chunk(0)[1:], wkt.split()[0].lower())
    assert wkb.to_pylist() == list(shapely.to_wkb(frame.geometry[1:], flavor="iso"))


def test_hive_partitions_are_fields(tmp_path):
    part(tmp_path, "zip=04207/year=2020/a.parquet", n=[1])
    part(tmp_path, "zip=a%2Fb/year=__HIVE_DEFAULT_PARTITION__/000000_0", n=[2.5], note=["x"])
    for name in ("_SUCCESS", "_metadata", ".a.parquet.crc", "README.md", "manifest.json"):
        (tmp_path / name).write_text("{}")
    assert read(tmp_path).drop_columns("geometry").to_pylist() == [
        {"n": 1.0, "note": None, "zip": "04207", "year": 2020},
        {"n": 2.5, "note": "x", "zip": "a/b", "year": None},
    ]
    assert open_source(tmp_path).notes == ["Columns that 1 part lacked were read as null: note."]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: part(f, "b.parquet", "EPSG:3857", n=[1]), "b.parquet is in EPSG:3857"),
        (lambda f: part(f, "b.parquet", n=["one"]), "do not make one table"),
        (lambda f: (f / "b.parquet").touch(), "b.parquet of .* is cut short"),
        (lambda f: (f / "b.parquet.part").write_text("PAR1"), "b.parquet.part of .* is cut short"),
        (lambda f: (f / "_temporary").mkdir(), "has not finished"),
        (lambda f: (f / "_delta_log").mkdir(), "Delta or Iceberg"),
    ],
)
def test_parts_that_make_no_one_layer_are_refused(tmp_path, spoil, message):
    part(tmp_path, "a.parquet", n=[1])
    spoil(tmp_path)
    with pytest.raises(CheckError, match=message):
        read(tmp_path)


def test_unrelated_files_in_a_folder_are_several_layers(tmp_path):
    part(tmp_path, "roads.parquet", lanes=[2])
    part(tmp_path, "rivers/part-0.parquet", depth=[1])
    with pytest.raises(CheckError, match=r"several layers.*rivers, roads"):
        read(tmp_path)
    assert read(tmp_path, layer="rivers").column_names == ["depth", "geometry"]


def test_a_part_that_arrives_during_the_reading_is_noticed(tmp_path):
    part(tmp_path, "a.parquet")
    batches = open_source(tmp_path).batches()
    next(batches)
    part(tmp_path, "b.parquet")
    with pytest.raises(CheckError, match="changed while"):
        list(batches)


def test_a_covering_box_is_a_field_only_if_it_is_wanted(tmp_path):
    path = write(layer(["POINT (1 2)"]), tmp_path, "parquet")
    assert read(path).column_names == ["geometry"]
    assert read(path, wanted=["bbox"]).column_names == ["geometry", "bbox"]


def test_a_null_crs_is_unknown(tmp_path):
    assert open_source(write(layer(["POINT (1 2)"], None), tmp_path, "parquet")).crs is None


@pytest.mark.parametrize(
    "columns",
    [{"shape": [shapely.Point(1, 2).wkb]}, {"at": ["POINT (1 2)"]}, {"lat": [2.0], "lon": [1.0]}],
)
def test_plain_parquet_is_searched_for_geometry(tmp_path, columns):
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    assert shapes_in(tmp_path / "a.parquet") == ["POINT (1 2)"]


def test_broken_geo_metadata_is_named(tmp_path):
    table = pa.table({"geometry": [b""]}, metadata={"geo": '{"columns": {"geometry": {}}}'})
    pq.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(CheckError, match="not valid GeoParquet"):
        read(tmp_path / "a.parquet")
