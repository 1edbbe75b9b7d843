"""What holds in every format."""

import datetime as dt
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.sources import open_source
from ge_spatial.sources.files import archives
from ge_spatial.workflows.diff import diff
from tests.formats import DRIVERS, FORMATS, layer, profile_of, read, shapes_in, write
from tests.shared_data import DATA, HISTORIES, needs_shared_data, read_table, unpack_history

pytestmark = pytest.mark.filterwarnings("error")
ROWS = 12


def plots():
    numbers = np.arange(ROWS)
    x, y = 9 + numbers * 0.0123456, 53.5 + numbers % 3 * 0.0012345
    shapes = shapely.box(x, y, x + 0.001, y + 0.001)
    shapes[0] = shapely.difference(shapes[0], shapes[0].buffer(-0.0004))
    shapes[1] = shapely.union(shapes[1], shapely.box(8, 53, 8.001, 53.001))
    return layer(
        shapely.to_wkt(shapes, rounding_precision=7),
        code=[f"{number:05}" for number in numbers],
        owner=[["Müller & Söhne", 'the "Łąka", east', None][number % 3] for number in numbers],
        floors=numbers.astype("int32"),
        height=np.where(numbers % 4, numbers + 0.25, np.nan),
        seen=[dt.date(2020, 1, 1 + number).isoformat() for number in numbers],
    )


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return {kind: write(plots(), tmp_path_factory.mktemp("layer"), kind) for kind in FORMATS}


def copy_of(path, folder):
    return shutil.copytree(path.parent, folder / "copy") / path.name


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_layer(written, kind):
    """Equal digests are transitive, so each format against two others stands for every pair."""
    before = listing(written[kind].parent)
    for old, ids in ((plots(), ["code"]), (written[FORMATS[FORMATS.index(kind) - 1]], [])):
        found = diff(old, written[kind], id=ids, crs="EPSG:4326")
        counts = found.changes.counts
        assert (counts.retained, counts.added, counts.dropped, counts.changed) == (ROWS, 0, 0, 0)
        assert found.fields_added == found.fields_removed == found.changes.notes == []
        assert not found.crs_changed
    assert Crs.of(open_source(written[kind]).crs).label == (None if kind == "csv" else "EPSG:4326")
    assert listing(written[kind].parent) == before


@pytest.mark.parametrize("kind", FORMATS)
def test_an_edit_is_seen_in_every_format(written, kind):
    edited = plots()
    edited.loc[3, "floors"] = 99
    edited.loc[5, "geometry"] = edited.geometry[5].buffer(1e-5, join_style="mitre")
    assert sorted(diff(written[kind], edited, id="code").ids()["changed"]) == ["00003", "00005"]


@pytest.mark.parametrize("kind", sorted(set(FORMATS) - {"csv"}))
def test_no_file_cut_short_passes(written, tmp_path, kind):
    path = copy_of(written[kind], tmp_path)
    whole, cut = read(path), 0
    for file in sorted(path.parent.rglob("*")):
        if not file.is_file() or file.suffix in (".cpg", ".xsd") or not file.stat().st_size:
            continue
        data = file.read_bytes()
        for size in {len(data) * share // 100 for share in (1, 30, 60, 90, 99)} | {len(data) - 3}:
            file.write_bytes(data[:size])
            try:
                assert read(path).to_pylist() == whole.to_pylist(), (file.name, size)
                assert file.suffix in (".prj", "") or path.suffix == ".gdb"  # the layer is whole
            except CheckError as error:
                cut += "cut short" in str(error)
        file.write_bytes(data)
    assert cut >= 5


@pytest.mark.parametrize("kind", ["shp", "gpkg", "fgb", "geojson", "geojsonl", "parquet", "gml"])
def test_a_download_that_left_zeros_at_the_end_is_refused(written, tmp_path, kind):
    path = copy_of(written[kind], tmp_path)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(CheckError, match=r"cut short|not a GeoJSON feature"):
        read(path)


def test_a_csv_cut_inside_a_row_is_refused(written, tmp_path):
    path = copy_of(written["csv"], tmp_path)
    data = path.read_bytes()
    for size in (len(data) - 20, data.rindex(b"2020")):
        path.write_bytes(data[:size])
        with pytest.raises(CheckError):
            read(path)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_that_changes_while_it_is_read_is_refused(written, tmp_path, kind):
    path = copy_of(written[kind], tmp_path)
    batches = open_source(path).batches()
    next(batches)
    file = {"shp": path.with_suffix(".dbf")}.get(kind, min(path.glob("[ap]*"), default=path))
    os.utime(file, ns=(0, file.stat().st_mtime_ns + 10**9))
    with pytest.raises(CheckError, match="changed while it was being read"):
        list(batches)


@pytest.mark.parametrize("kind", ["gpkg", "shp", "fgb", "gdb", "gml", "kml", "parquet", "geojson"])
def test_odd_characters_in_a_path_are_only_characters(written, tmp_path, kind):
    folder = shutil.copytree(written[kind].parent, tmp_path / "new! 50% #1 [ä]?")
    for file in folder.iterdir():
        file.rename(folder / f"a;b{file.suffix}")
    assert read(folder / f"a;b.{kind}").num_rows == ROWS


@pytest.mark.parametrize("kind", ["gpkg", "fgb", "zip", "gml", "kml", "parquet", "geojson", "csv"])
def test_a_download_with_no_suffix_is_known_by_its_content(written, tmp_path, kind):
    assert read(shutil.copy(written[kind], tmp_path / "download")).num_rows == ROWS


@pytest.mark.parametrize("kind", ["gpkg", "shp", "fgb", "gdb", "parquet", "typed.parquet", "csv"])
def test_z_and_m_survive(tmp_path, kind):
    frame = layer(["POINT ZM (1 2 3 4)"], n=[1.5])
    if kind in ("gpkg", "shp", "fgb", "gdb"):  # GeoPandas drops M on its way to GDAL
        path = tmp_path / f"a.{kind}"
        table = read(write(frame, tmp_path, "csv"))
        shape = {"geometry_name": "geometry", "geometry_type": "Measured 3D Point"}
        pyogrio.write_arrow(table, path, driver=DRIVERS.get(kind), crs="EPSG:4326", **shape)
    else:
        path = write(frame, tmp_path, kind)
    point = shapely.from_wkt(shapes_in(path)[0])
    assert (point.x, point.y, point.z, point.m) == pytest.approx((1, 2, 3, 4))


@pytest.mark.parametrize("kind", ["gpkg", "shp", "geojson", "fgb", "gdb", "parquet"])
def test_a_layer_with_no_features_is_read(tmp_path, kind):
    options = {} if kind == "parquet" else {"geometry_type": "Polygon"}
    assert profile_of(write(plots()[:0], tmp_path, kind, **options)).rows == 0


def test_several_layers_are_listed_and_one_can_be_named(tmp_path):
    for name, rows in (("roads", 2), ("rivers", 3)):
        path = write(plots()[:rows], tmp_path, "gpkg", "all", layer=name)
        write(plots()[:rows], tmp_path / "shapes", "shp", name)
    zipped = shutil.make_archive(str(tmp_path / "shapes"), "zip", tmp_path / "shapes")
    for location in (path, tmp_path / "shapes", zipped):
        with pytest.raises(CheckError, match=r"several layers.*(roads, rivers|rivers, roads)"):
            open_source(location)
        with pytest.raises(CheckError, match=r"no layer 'rails'.*roads"):
            open_source(location, layer="rails")
        assert open_source(location, layer="Rivers").name == "rivers"
        assert read(location, layer="rivers").num_rows == 3


def test_a_geopackage_in_wal_mode_is_left_alone_and_its_log_is_read(written, tmp_path):
    path = copy_of(written["gpkg"], tmp_path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    before = listing(path.parent)
    batches = open_source(path).batches()
    assert next(batches).num_rows == ROWS
    assert listing(path.parent) == before
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DELETE FROM plots WHERE fid = 1")
        editing = shutil.copytree(path.parent, tmp_path / "editing")
    before = listing(editing)
    assert read(editing / path.name).num_rows == ROWS - 1
    assert listing(editing) == before


@pytest.mark.parametrize("stated", [ROWS, 99, 0])
def test_a_geopackages_stale_count_is_not_believed(written, tmp_path, stated):
    path = copy_of(written["gpkg"], tmp_path)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DELETE FROM plots WHERE fid = 4")
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [stated])
    assert read(path)["code"].to_pylist() == list(plots()["code"].drop(3))


def test_gml_with_no_schema_gets_no_side_file(written, tmp_path):
    path = shutil.copy(written["gml"], tmp_path / "a.gml")
    assert diff(plots(), path, id="code").changes.counts.retained == ROWS
    assert read(path).column_names[:-1] == list(plots().columns[:-1])
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("field", ["street", "Straße"])
def test_a_shapefile_that_names_no_encoding_keeps_its_letters(tmp_path, encoding, field):
    frame = layer(["POINT (1 2)"] * 2, **{field: ["Müllerstraße", "café"]})
    path = write(frame, tmp_path, "shp", encoding=encoding)
    path.with_suffix(".cpg").unlink()
    assert read(path)[field].to_pylist() == ["Müllerstraße", "café"]


def test_a_shapefile_in_capitals_with_a_deleted_row_is_read(written, tmp_path):
    for file in written["shp"].parent.iterdir():
        shutil.copy(file, tmp_path / file.name.upper())
    table = bytearray((tmp_path / "PLOTS.DBF").read_bytes())
    table[int.from_bytes(table[8:10], "little")] = ord("*")
    (tmp_path / "PLOTS.DBF").write_bytes(table)
    assert read(tmp_path / "PLOTS.SHP")["code"].to_pylist() == list(plots()["code"][1:])


@pytest.mark.parametrize("side", [".shx", ".dbf"])
def test_a_shapefile_that_lacks_a_part_says_which(written, tmp_path, side):
    (path := copy_of(written["shp"], tmp_path)).with_suffix(side).unlink()
    with pytest.raises(CheckError, match=f"lacks plots{side}"):
        read(path)


@pytest.mark.parametrize("kind", ["zip", "geojson.gz"])
def test_an_archive_may_only_grow_so_far(written, monkeypatch, kind):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 0)
    assert read(written[kind]).num_rows == ROWS
    monkeypatch.setattr(archives, "MOST_GROWTH", 1)
    with pytest.raises(CheckError, match="would unpack to over"):
        read(written[kind])


def test_an_archive_is_unpacked_into_its_own_folder_which_then_goes(written, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(written["geojson"], "../../../a.geojson")
    assert read(tmp_path / "a.zip").num_rows == ROWS
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "a.zip", scratch]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gpkg", b"", "it is empty"),
        ("a.gpkg", b"not a database", "does not start as a GeoPackage"),
        ("a.zip", b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        ("a.dxf", b"0\nSECTION", "no format that can be read"),
        ("a.gml", b"<OGRVRTDataSource x='opengis.net/gml'/>", "does not start as a GML"),
        ("a.dbf", b"\x03", "Give the .shp file"),
        ("a.xlsx", b"PK\x03\x04", "Save the sheet as CSV"),
        ("a.geojson", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("a.csv", b"name,height\nmill,3\n", "has no geometry"),
    ],
)
def test_what_is_no_layer_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CheckError, match=message):
        read(tmp_path / name)


def test_a_missing_file_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(CheckError, match=r"a\.gpkg does not exist"):
        read(tmp_path / "a.gpkg")
    with pytest.raises(CheckError, match="holds no layer"):
        read(tmp_path)


@needs_shared_data
def test_files_from_other_projects_give_their_known_counts():
    refused = {"no geometry": "has no geometry", "no .shx": "lacks latin1.shx", "hides": "no layer"}
    for row in read_table(DATA / "formats" / "expected.csv"):
        path, name = DATA / "formats" / row["file"], row["layer"] or None
        if reasons := [text for fact, text in refused.items() if fact in row["how_known"]]:
            with pytest.raises(CheckError, match=reasons[0]):
                open_source(path, layer=name)
            continue
        profile = profile_of(path, layer=name)
        for count in ("rows", "null_geometries", "empty_geometries"):
            assert row[count] in ("", str(getattr(profile, count))), row
        if row["crs"] == "custom":
            assert not profile.crs.startswith("EPSG")
        elif "lat and lon" not in row["how_known"]:
            assert profile.crs == Crs.of(row["crs"]).label, row


@needs_shared_data
@pytest.mark.parametrize("name", HISTORIES)
def test_real_histories_give_their_known_counts(tmp_path, name):
    for path, facts in zip(*unpack_history(name, tmp_path), strict=True):
        profile = profile_of(path)
        assert (profile.rows, profile.null_geometries, profile.unreadable_geometries) == tuple(
            int(facts[key]) for key in ("rows", "null_geom", "unparseable_geom")
        )
