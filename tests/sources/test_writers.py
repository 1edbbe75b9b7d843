import datetime as dt
import json
import sqlite3
import struct
from contextlib import closing
from decimal import Decimal

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.writers import write_layer

POINT = shapely.Point(500_000.123456789, 5_600_000, 3)
SUFFIXES = [".gpkg", ".parquet", ".geojson"]


def write(path, table=None, batches=None, crs="EPSG:25832", **options):
    table = table or pa.table({"n": [1], "geom": [POINT.wkb]})
    batches = table.to_batches() if batches is None else batches
    write_layer(path, table.schema, batches, geometry="geom", crs=crs, **options)


def read(path):
    return (geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file)(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_geopandas_reads_what_was_written(tmp_path, suffix):
    ewkb = shapely.to_wkb(shapely.set_srid(POINT, 25832), include_srid=True)
    table = pa.table({"geom": [ewkb, None], "fid": ["a", "a"], "n": [2**53 + 1, 2]})
    write(path := tmp_path / "new" / f"out{suffix}", table)
    frame = read(path)
    assert frame.crs.to_epsg() == 25832
    assert list(frame.geometry) == [POINT, None]
    assert list(frame["fid"]) == ["a", "a"]
    assert list(frame["n"]) == [2**53 + 1, 2]
    assert list(path.parent.iterdir()) == [path]


def test_a_geopackage_keeps_values_that_it_has_no_type_for(tmp_path):
    noon = dt.datetime(2020, 1, 1, 12, tzinfo=dt.timezone.utc)
    values = {
        "nested": [{"k": [1, 2]}],
        "huge": pa.array([2**63 + 1], pa.uint64()),
        "exact": [Decimal("12345678901234567.89")],
        "nothing": pa.nulls(1),
        "wait": [dt.timedelta(seconds=1.5)],
        "seen": pa.array([noon], pa.timestamp("us", "Europe/Berlin")),
    }
    write(tmp_path / "a.gpkg", pa.table({**values, "geom": [POINT.wkb]}))
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        nested, *rest = database.execute(
            f"SELECT {', '.join(f'[{n}]' for n in values)} FROM a"
        ).fetchone()
    assert json.loads(nested) == {"k": [1, 2]}
    assert rest == [str(2**63 + 1), "12345678901234567.89", None, 1.5, "2020-01-01T12:00:00.000Z"]


def test_an_open_ring_loses_its_srid_and_nothing_else(tmp_path):
    ring = struct.pack("<II8d", 1, 4, 0, 0, 4, 0, 4, 4, 0, 4)
    table = pa.table({"geom": [struct.pack("<BII", 1, 0x20000003, 25832) + ring, b"junk"]})
    write(tmp_path / "a.parquet", table, crs=None)
    written = pq.read_table(tmp_path / "a.parquet")
    assert written["geom"].to_pylist() == [struct.pack("<BI", 1, 3) + ring, b"junk"]
    assert json.loads(written.schema.metadata[b"geo"])["columns"]["geom"]["crs"] is None


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows_make_an_empty_layer(tmp_path, suffix):
    write(tmp_path / f"a{suffix}", batches=[])
    assert read(tmp_path / f"a{suffix}").empty


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("error", [CheckError, KeyboardInterrupt])
def test_a_failure_leaves_the_earlier_file(tmp_path, suffix, error):
    write(path := tmp_path / f"a{suffix}")
    before = path.read_bytes()

    def failing():
        yield pa.record_batch({"n": [2], "geom": [POINT.wkb]})
        raise error("halfway")

    with pytest.raises(error, match="halfway"):
        write(path, batches=failing())
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_source_is_never_written_to(tmp_path):
    write(source := tmp_path / "parts" / "a.parquet")
    (link := tmp_path / "link.parquet").symlink_to(source)
    for path, used in [(source, source), (link, source), (source.with_stem("b"), source.parent)]:
        with pytest.raises(CheckError, match="would change the source"):
            write(path, sources=["postgresql://localhost/gis", used])


def test_other_layers_of_a_geopackage_are_not_lost(tmp_path):
    write(path := tmp_path / "project.gpkg", layer="roads")
    with pytest.raises(CheckError, match=r"other layers \(roads\)"):
        write(path, layer="changes")
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["roads"]


@pytest.mark.parametrize(
    ("name", "crs", "message"),
    [
        ("a.shp", None, "End its name in"),
        ("a.geojson", None, "GeoJSON cannot hold"),
        ("file/a.gpkg", None, "could not be written"),
    ],
)
def test_a_destination_that_cannot_work_is_explained(tmp_path, name, crs, message):
    (tmp_path / "file").touch()
    with pytest.raises(CheckError, match=message):
        write(tmp_path / name, crs=crs)
