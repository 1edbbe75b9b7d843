import json
import struct

import pyarrow as pa
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ge_spatial.core.errors import CheckError
from ge_spatial.sources import open_source
from ge_spatial.sources.files import geojson
from ge_spatial.sources.files.geojson import document
from tests.formats import profile_of, read, shapes_in

POINT = {"type": "Point", "coordinates": [1, 2]}
RING = [[0, 0], [4, 0], [4, 4], [0, 0]]


def save(folder, *features, **members):
    features = [{"type": "Feature", "geometry": POINT, "properties": {}, **f} for f in features]
    path = folder / "layer.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", **members, "features": features}))
    return path


def geometries(width):
    position = st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9),
                        min_size=width, max_size=width)  # fmt: skip
    line = st.lists(position, min_size=2, max_size=3)
    polygon = st.lists(line.map(lambda ring: [*ring, ring[1], ring[0]]), min_size=1, max_size=2)
    single = {"Point": position, "LineString": line, "Polygon": polygon}
    multi = {f"Multi{name}": st.lists(one, min_size=1, max_size=2) for name, one in single.items()}
    plain = st.one_of(
        st.fixed_dictionaries({"type": st.just(name), "coordinates": coordinates})
        for name, coordinates in (single | multi).items()
    )
    collection = {"type": st.just("GeometryCollection")}
    return st.recursive(
        plain,
        lambda parts: st.fixed_dictionaries(
            {**collection, "geometries": st.lists(parts, min_size=1, max_size=2)}
        ),
        max_leaves=3,
    )


TEXT = st.text(st.sampled_from('a é\\"{}[],:\n😀'), max_size=6)
PROPERTIES = st.fixed_dictionaries(
    {},
    optional={
        'te"xt': st.none() | TEXT,
        "count": st.none() | st.integers(-(2**62), 2**62),
        "größe": st.floats(allow_nan=False, allow_infinity=False),
        "features": st.booleans(),
    },
)
FEATURES = st.fixed_dictionaries(
    {"geometry": st.none() | geometries(2) | geometries(3), "properties": PROPERTIES}
)


@settings(max_examples=80, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    features=st.lists(FEATURES, min_size=1, max_size=4),
    style=st.fixed_dictionaries(
        {"indent": st.sampled_from([None, 1]), "sort_keys": st.booleans(),
         "ensure_ascii": st.booleans(), "separators": st.sampled_from([(",", ":"), (" , ", " : ")])}
    ),
    sequence=st.sampled_from([None, "", "\x1e"]),
    stretch=st.sampled_from([7, 200, 1 << 20]),
)  # fmt: skip
def test_it_agrees_with_json_and_shapely(tmp_path, monkeypatch, features, style, sequence, stretch):
    monkeypatch.setattr(document, "STRETCH_BYTES", stretch)
    if sequence is None:
        text = json.dumps({"type": "FeatureCollection", "features": features}, **style)
    else:
        text = "".join(f"{sequence}{json.dumps(feature, **style)}\r\n" for feature in features)
    (path := tmp_path / "a.json").write_text(text, encoding="utf-8-sig", newline="")
    for row, feature in zip(read(path).to_pylist(), features, strict=True):
        shape = feature["geometry"] and shapely.geometry.shape(feature["geometry"])
        assert row.pop("geometry") == shapely.to_wkb(shape, flavor="iso")
        assert row == dict.fromkeys(row) | feature["properties"]


def test_an_open_ring_arrives_as_it_is(tmp_path):
    open_ring = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [4, 4], [0, 4]]]}
    (wkb,) = read(save(tmp_path, {"geometry": open_ring}))["geometry"].to_pylist()
    assert wkb == struct.pack("<BIII8d", 1, 3, 1, 4, 0, 0, 4, 0, 4, 4, 0, 4)


@pytest.mark.parametrize(
    "geometry",
    [
        {"type": "Point", "coordinates": [1]},
        {"type": "Point", "coordinates": [None, None]},
        {"type": "Point", "coordinates": ["1", "2"]},
        {"type": "Polygon", "coordinates": RING},
        {"type": "Polygon", "coordinates": [[RING]]},
        {"type": "Polygon", "coordinates": [RING, [[0, 0], []]]},
        {"type": "MultiPolygon", "coordinates": [[RING], [[[0, 0], [4], [4, 4], [0, 0]]]]},
        {"type": "GeometryCollection", "geometries": [POINT, None]},
        {"type": "Circle", "coordinates": [1, 2]},
        {},
        "POINT (1 2)",
    ],
)
def test_a_malformed_geometry_is_invalid_and_never_null_or_mended(tmp_path, geometry):
    profile = profile_of(save(tmp_path, {}, {"geometry": geometry}, {}))
    assert (profile.vertices, profile.invalid_geometries, profile.null_geometries) == (2, 1, 0)


@pytest.mark.parametrize(
    ("kind", "coordinates", "wkt"),
    [
        ("Point", [], "POINT EMPTY"),
        ("Polygon", [], "POLYGON EMPTY"),
        ("point", [1, 2, 3, 4], "POINT ZM (1 2 3 4)"),
        ("LineString", [[0, 0], [1, 1, 5]], "LINESTRING Z (0 0 NaN, 1 1 5)"),
    ],
)
def test_unusual_geometries(tmp_path, kind, coordinates, wkt):
    path = save(tmp_path, {"geometry": {"coordinates": coordinates, "type": kind}})
    assert shapes_in(path) == [wkt]


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1, 2.5], pa.float64(), [1.0, 2.5]),
        ([2**53 + 1, None], pa.int64(), [2**53 + 1, None]),
        ([2**64 + 1, 1], pa.large_string(), [str(2**64 + 1), "1"]),
        ([7, "007", True], pa.large_string(), ["7", "007", "true"]),
        (["2020/01/02", "null"], pa.large_string(), ["2020/01/02", "null"]),
        ([["a"], "a"], pa.large_string(), ['["a"]', "a"]),
    ],
)
def test_a_field_takes_the_type_that_loses_nothing(tmp_path, monkeypatch, values, kind, expected):
    monkeypatch.setattr(document, "STRETCH_BYTES", 16)
    column = read(save(tmp_path, *({"properties": {"v": value}} for value in values)))["v"]
    assert (column.type, column.to_pylist()) == (kind, expected)


def test_feature_ids_arrive_as_written(tmp_path):
    path = save(tmp_path, {"id": 5}, {"id": 5}, {}, {"id": 0})
    assert read(path, wanted=["id"])["id"].to_pylist() == [5, 5, None, 0]
    assert read(path).column_names == ["geometry"]
    assert read(save(tmp_path, {"id": 5}, {"id": "way/7"}))["id"].to_pylist() == ["5", "way/7"]
    assert read(save(tmp_path, {}), wanted=["id"]).column_names == ["geometry"]


def test_a_property_outranks_the_feature_id(tmp_path):
    path = save(tmp_path, {"id": "0", "properties": {"ID": "P-1", "geometry": "round"}})
    table = read(path, wanted=["id"])
    assert table.drop_columns("geometry_").to_pylist() == [{"ID": "P-1", "geometry": "round"}]


def test_the_crs_and_name_may_follow_the_features(tmp_path):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25832"}}
    (path := tmp_path / "a.json").write_text(json.dumps({"features": [], "crs": crs, "name": "b"}))
    assert (profile_of(path).crs, open_source(path).name) == ("EPSG:25832", "b")


def test_text_saved_as_windows_1252_keeps_its_letters(tmp_path):
    path = save(tmp_path, {"properties": {"k": "v"}})
    path.write_bytes(path.read_text().replace('"k": "v"', '"Größe": "5 €"').encode("cp1252"))
    assert read(path)["Größe"].to_pylist() == ["5 €"]


def test_every_cut_of_a_collection_is_refused(tmp_path):
    path = save(tmp_path, {"id": 1, "properties": {"a": "}]}", "b": [1, {"c": None}]}}, {})
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(CheckError, match="cut short"):
            read(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"features": [{"geometry": null}, null]}', "Entry 2 .* is not a GeoJSON feature"),
        ('{"features": [{"geometry": null "properties": {}}]}', "Entry 1 .* is not valid JSON"),
        ('{"features": [{"properties": {"a": None}}]}', "not valid JSON"),
        ('{"features": []}{"features": []}', "not valid JSON"),
        ('{"error": {"code": 499}}', "is not a GeoJSON feature"),
        ('{"geometryType": "esriGeometryPoint", "features": []}', "Esri JSON"),
        ('{"features": [], "properties": {"exceededTransferLimit": true}}', "limit of features"),
        ('{"features": [], "numberMatched": 9, "numberReturned": 0}', "sent 0 of 9"),
        ('{"features": [], "crs": {"type": "link", "properties": {}}}', "does not name a CRS"),
    ],
)
def test_what_is_not_a_whole_layer_is_refused(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(CheckError, match=message):
        read(tmp_path / "a.json")


def test_many_rare_tags_make_small_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(geojson, "_BATCH_CELLS", 12)
    path = save(tmp_path, *({"properties": {f"tag{n}": n}} for n in range(5)))
    assert [len(batch) for batch in open_source(path).batches()] == [2, 2, 1]
    assert read(path)["tag3"].to_pylist() == [None, None, None, 3, None]


def test_one_feature_may_only_be_so_large(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "STRETCH_BYTES", 64)
    monkeypatch.setattr(document, "MOST_FEATURE_BYTES", 256)
    with pytest.raises(CheckError, match="has a feature of over"):
        read(save(tmp_path, {"properties": {"a": "x" * 1000}}))
