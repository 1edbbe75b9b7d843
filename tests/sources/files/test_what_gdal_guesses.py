"""Lawful or common files that GDAL, left to its defaults, reads wrongly and in silence."""

import datetime as dt
import json
import sqlite3
from contextlib import closing

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.sources import open_source
from tests.formats import layer, profile_of, read, shapes_in, write

XSD = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:a="urn:a"
  xmlns:gml="http://www.opengis.net/gml/3.2" targetNamespace="urn:a" elementFormDefault="qualified">
<xs:element name="plot" type="a:plotType" substitutionGroup="gml:AbstractFeature"/>
<xs:complexType name="plotType"><xs:complexContent><xs:extension base="gml:AbstractFeatureType">
<xs:sequence>{}</xs:sequence></xs:extension></xs:complexContent></xs:complexType></xs:schema>"""


def line(name="way", code=25832, numbers="500000 5500000 500010 5500010"):
    shape = f'<gml:LineString srsName="EPSG:{code}"><gml:posList>{numbers}</gml:posList>'
    return f"<a:{name}>{shape}</gml:LineString></a:{name}>"


def gml(folder, features, attributes="", declared=()):
    members = "".join(
        f'<wfs:member><a:plot gml:id="p{number}">{feature}</a:plot></wfs:member>'
        for number, feature in enumerate(features)
    )
    (folder / "plots.gml").write_text(
        '<wfs:FeatureCollection xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:a="urn:a" '
        f'xmlns:gml="http://www.opengis.net/gml/3.2" {attributes}>{members}</wfs:FeatureCollection>'
    )
    if declared:
        elements = (f'<xs:element name="{n}" type="gml:CurvePropertyType"/>' for n in declared)
        (folder / "plots.xsd").write_text(XSD.format("".join(elements)))
    return folder / "plots.gml"


@pytest.mark.parametrize("declared", [(), ("way",), ("way", "edge")])
def test_a_gml_geometry_that_cannot_be_parsed_does_not_end_the_layer(tmp_path, declared):
    path = gml(tmp_path, [line(), line(numbers="1 2 3 4 5"), line()], declared=declared)
    with pytest.raises(CheckError, match=r"cannot be parsed|1 of its 3 features"):
        read(path, column="way")


@pytest.mark.parametrize("declared", [(), ("way",)])
def test_a_gml_keeps_its_crs_and_may_not_mix_them(tmp_path, declared):
    assert profile_of(gml(tmp_path, [line(code=25833)], declared=declared)).crs == "EPSG:25833"
    with pytest.raises(CheckError, match="mixes the CRSs EPSG:25832 and EPSG:25833"):
        read(gml(tmp_path, [line(), line(code=25833), line()], declared=declared))


def test_a_gml_may_lack_a_geometry_that_its_schema_requires(tmp_path):
    path = gml(tmp_path, [line(numbers="1 2 3 4"), line("edge")], declared=("way", "edge"))
    assert shapes_in(path, column="way") == ["LINESTRING (1 2, 3 4)", None]


def test_each_geometry_of_a_gml_with_no_schema_can_be_chosen(tmp_path):
    path = gml(tmp_path, [line("left", numbers="1 2 3 4") + line("right", numbers="5 6 7 8")])
    with pytest.raises(CheckError, match='several geometry columns: "left", "right"'):
        read(path)
    assert shapes_in(path, column="left") == ["LINESTRING (1 2, 3 4)"]


def test_a_gml_keeps_the_digits_of_ids(tmp_path):
    fields = [f"<a:long>9533400210012300000{n}</a:long><a:no>12.1{'0' * n}</a:no>" for n in (0, 1)]
    table = read(gml(tmp_path, [line() + each for each in fields]), wanted=["no"])
    assert table["long"].to_pylist() == ["95334002100123000000", "95334002100123000001"]
    assert table["no"].to_pylist() == ["12.1", "12.10"]


def test_one_page_of_a_servers_answer_is_refused(tmp_path):
    page = {"type": "FeatureCollection", "numberMatched": 5000, "features": [{"geometry": None}]}
    (tmp_path / "page.geojson").write_text(json.dumps(page))
    other = gml(tmp_path, [line()], 'numberMatched="5000" numberReturned="1"')
    for path in (tmp_path / "page.geojson", other):
        with pytest.raises(CheckError, match="the server sent 1 of 5,000"):
            read(path)


def test_kml_data_may_have_the_name_of_an_element(tmp_path):
    data = "".join(
        f'<Data name="{name}"><value>poor</value></Data>' for name in ("visibility", "end", "name")
    )
    (tmp_path / "a.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Placemark><name>Quay</name>'
        f"<ExtendedData>{data}</ExtendedData><Point><coordinates>8,50</coordinates></Point>"
        "</Placemark></Document></kml>"
    )
    [row] = read(tmp_path / "a.kml").drop_columns("geometry").to_pylist()
    assert row == {"visibility": "poor", "end": "poor", "name": "poor", "Name_": "Quay"}


@pytest.mark.parametrize(
    ("declared", "written", "expected"),
    [
        ("VARCHAR(20)", ["Smith", "Jones"], ["Smith", "Jones"]),
        ("DECIMAL(10,2)", [2.5, None], [2.5, None]),
        ("INTEGER", [1, ""], [1, None]),
        ("INTEGER", [1, 2.5], [1.0, 2.5]),
        ("REAL", [1.5, "n/a"], ["1.5", "n/a"]),
        ("DATE", ["2020-01-31", "31.12.2020"], ["2020-01-31", "31.12.2020"]),
        ("DATE", ["2020-01-31", ""], ["2020-01-31", ""]),
        ("DATE", ["2020-01-31", None], [dt.date(2020, 1, 31), None]),
    ],
)
def test_a_geopackage_is_read_as_it_is_stored(tmp_path, declared, written, expected):
    shapes = ["POINT (1 2)", "POINT (3 4)"]
    path = write(layer(shapes), tmp_path, "gpkg", SPATIAL_INDEX="NO", FID="plot_no")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"ALTER TABLE plots ADD x {declared}")
        database.executemany("UPDATE plots SET x = ?2 WHERE plot_no = ?1", enumerate(written, 1))
    assert read(path).drop_columns("geom").to_pydict() == {"plot_no": [1, 2], "x": expected}
    assert (shapes_in(path), profile_of(path).crs) == (shapes, "EPSG:4326")


def test_spatialite_times_keep_their_offset(tmp_path):
    noon = dt.datetime(2020, 1, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    layer(["POINT (1 2)"], seen=[noon]).to_file(tmp_path / "a.sqlite", driver="SQLite")
    assert read(tmp_path / "a.sqlite")["seen"].to_pylist() == [noon]


def test_a_shapefile_keeps_long_ids_and_later_m_values(tmp_path):
    ids = [1234567890123456781, 1234567890123456782]
    shapes = ["LINESTRING M (0 0 -1e39, 1 1 -1e39)", "LINESTRING M (0 0 5, 2 1 6)"]
    pyogrio.write_arrow(
        pa.table({"k": ids, "shape": shapely.to_wkb(shapely.from_wkt(shapes), flavor="iso")}),
        tmp_path / "a.shp",
        geometry_name="shape",
        geometry_type="Unknown",
        crs="EPSG:25832",
        layer_options={"SHPT": "ARCM"},
    )
    assert read(tmp_path / "a.shp")["k"].to_pylist() == ids
    assert shapes_in(tmp_path / "a.shp")[1] == shapes[1]


def test_geoparquet_names_its_primary_column_and_geoarrow_its_crs(tmp_path):
    frame = layer(["POINT (1 2)"], crs=25833)
    pq.write_table(pa.table(frame.to_arrow()), tmp_path / "arrow.parquet")
    assert Crs.of(open_source(tmp_path / "arrow.parquet").crs).label == "EPSG:25833"
    frame["outline"] = gpd.GeoSeries.from_wkt(["POINT (3 4)"], crs=25833)
    frame.set_geometry("outline").to_parquet(tmp_path / "two.parquet")
    assert shapes_in(tmp_path / "two.parquet") == ["POINT (3 4)"]
    assert shapes_in(tmp_path / "two.parquet", column="geometry") == ["POINT (1 2)"]
