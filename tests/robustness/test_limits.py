"""Input past each stated limit is refused, in a process with little memory and processor time."""

import gzip
import json
import resource
import struct
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from tests.robustness.jobs import Job

CAPS = {resource.RLIMIT_DATA: 5 << 30, resource.RLIMIT_CPU: 60}
POINT = shapely.Point(1, 2).wkb
DEEP = 200_000
MEGABYTE = 1 << 20


def parquet(path, wkb, **fields):
    columns = {"geometry": pa.array(wkb, pa.large_binary()), **fields}
    pq.write_table(pa.table(columns), path, compression="zstd")


def geojson(path, geometry, before=""):
    feature = f'{{"type": "Feature", "properties": {{}}, "geometry": {geometry}}}'
    path.write_text(f'{{"type": "FeatureCollection", {before} "features": [{feature}]}}')


def wide_geojson(path):
    features = [{"properties": {f"f{n}": 1}, "geometry": None} for n in range(100_000)]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def gzipped_blanks(path):
    path.write_bytes(gzip.compress(b" " * MEGABYTE) * 3000)


def zipped_blanks(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped, zipped.open("a", "w") as file:
        file.writelines([b" " * MEGABYTE] * 300)


def entities(path):
    declared = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))
    path.write_text(f'<!DOCTYPE kml [<!ENTITY a0 "ha">{declared}]><kml><name>&a10;</name></kml>')


def aliases(path, form):
    lines = (f"a{n + 1}: &a{n + 1} " + form % ",".join([f"*a{n}"] * 9) for n in range(20))
    path.write_text("\n".join(["a0: &a0 {x: 1}", *lines]))


INVALID = {
    "deep.parquet": (
        lambda path: parquet(path, [POINT, struct.pack("<BII", 1, 7, 1) * DEEP + POINT]),
        "nested over 32 deep",
    ),
    "long.parquet": (
        lambda path: parquet(path, [struct.pack("<BII", 1, 2, 2**24) + bytes(2**28)]),
        "over 256 MiB",
    ),
    "deep.geojson": (
        lambda path: geojson(
            path, '{"type": "GeometryCollection", "geometries": [' * DEEP + "]}" * DEEP
        ),
        "1 geometry is invalid",
    ),
    "deep.csv": (
        lambda path: path.write_text(
            f"wkt\nPOINT (1 2)\n{'GEOMETRYCOLLECTION (' * DEEP}POINT (1 2){')' * DEEP}\n"
        ),
        "1 geometry is invalid",
    ),
}
REFUSED = {
    "wide.parquet": (
        lambda path: parquet(path, [POINT], **{f"f{n}": [1] for n in range(20_000)}),
        "over 5,000 fields",
    ),
    "wide.csv": (
        lambda path: path.write_text(",".join(f"f{n}" for n in range(100_000))),
        "over 5,000 fields",
    ),
    "wide.geojson": (wide_geojson, "over 5,000 fields"),
    "long.geojson": (
        lambda path: geojson(path, '{"coordinates": [' + "[1,2]," * 45 * MEGABYTE + "[1,2]]}"),
        "a feature of over 256 MB",
    ),
    "long.csv": (
        lambda path: path.write_text(
            f'id,wkt\n1,POINT (1 2)\n2,"LINESTRING ({"1 2," * 40 * MEGABYTE}1 2)"\n'
        ),
        "a row of over 64 MB",
    ),
    "header.geojson": (
        lambda path: geojson(path, "null", f'"x": {"[" * DEEP}{"]" * DEEP},'),
        "not valid JSON",
    ),
    "blanks.geojson.gz": (gzipped_blanks, "would unpack to over"),
    "blanks.zip": (zipped_blanks, "would unpack to over"),
    "entities.kml": (entities, "not well-formed XML"),
    "aliases.yml": (lambda path: aliases(path, "[%s]"), "over 10,000 values"),
    "merges.yml": (lambda path: aliases(path, "{<<: [%s]}"), "over 10,000 values"),
    "itself.yml": (lambda path: path.write_text("id: &a [*a]"), "over 10,000 values"),
    "long.yml": (lambda path: path.write_text(f"id: [{'1,' * DEEP}1]"), "over 10,000 values"),
    "deep.yml": (lambda path: path.write_text(f"id: {'[' * DEEP}{']' * DEEP}"), "over 32 deep"),
}


@pytest.mark.parametrize("name", [*INVALID, *REFUSED])
def test_input_past_a_limit(name, tmp_path):
    (make, reason), path = (INVALID | REFUSED)[name], tmp_path / name
    make(path)
    command = "run" if path.suffix == ".yml" else "check"
    arguments = [command, str(path), "--project", str(tmp_path), "--no-docs"]
    status, printed = Job(arguments, tmp_path / "log", CAPS).end()
    path.unlink()
    assert (status, reason in printed) == (1 if name in INVALID else 2, True), printed
