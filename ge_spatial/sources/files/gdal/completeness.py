"""Proving that a file is whole. GDAL reads what there is of one that was cut short."""

from __future__ import annotations

import struct
from pathlib import Path
from xml.parsers import expat

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.files.formats import Format
from ge_spatial.sources.files.places import (
    check_size,
    companions,
    cut_short,
    pending_writes,
    read_bytes,
)


def check_complete(path: Path, kind: Format, origin: str) -> None:
    checks = {
        Format.GEOPACKAGE: _sqlite,
        Format.SPATIALITE: _sqlite,
        Format.SHAPEFILE: _shapefile,
        Format.FLATGEOBUF: _flatgeobuf,
        Format.GEODATABASE: _geodatabase,
        Format.GML: _xml,
        Format.KML: _xml,
    }
    checks[kind](path, origin)


def _number(path: Path, start: int, layout: str) -> int:
    return int(struct.unpack(layout, read_bytes(path, start, struct.calcsize(layout)))[0])


def _sqlite(path: Path, origin: str) -> None:
    if not pending_writes(path):
        page = _number(path, 16, ">H")
        check_size(
            origin, path, max(100, (65_536 if page == 1 else page) * _number(path, 28, ">I"))
        )


def _shapefile(path: Path, origin: str) -> None:
    sides = companions(path)
    for end, role in ((".shx", "index"), (".dbf", "fields")):
        if end not in sides:
            raise CheckError(
                f"{origin} lacks {path.stem}{end}, which holds a Shapefile's {role}. "
                "Put it beside the .shp file, or ask the supplier for the whole set."
            )
    index, table = sides[".shx"], sides[".dbf"]
    for part in (path, index):
        check_size(origin, part, max(100, 2 * _number(part, 24, ">I")))
    rows, header, width = struct.unpack("<IHH", read_bytes(table, 4, 8))
    check_size(origin, table, max(32, header + rows * width))
    shapes = (2 * _number(index, 24, ">I") - 100) // 8
    if shapes != rows:
        raise cut_short(origin, f"it has {shapes:,} shapes, and {table.name} has {rows:,} rows")
    if shapes:
        # A download that reserved the file's full size leaves zeros where it stopped.
        start, length = struct.unpack(">II", read_bytes(index, 92 + 8 * shapes, 8))
        last_row = read_bytes(table, header + (rows - 1) * width, width)
        if (length and not _number(path, 2 * start + 4, ">I")) or not any(last_row):
            raise cut_short(origin, "its last feature is missing")


def _flatgeobuf(path: Path, origin: str) -> None:
    """The features are counted against the header as they are read."""
    check_size(origin, path, 12 + _number(path, 8, "<I"))


def _geodatabase(folder: Path, origin: str) -> None:
    for table in folder.glob("a*.gdbtable"):
        check_size(origin, table, max(40, _number(table, 24, "<Q")))
        index = table.with_suffix(".gdbtablx")
        if not index.is_file():
            raise cut_short(origin, f"{index.name} is missing")
        blocks, width = _number(index, 4, "<I"), _number(index, 12, "<I")
        end = 16 + 1024 * blocks * width
        trailer = 16 + 4 * _number(index, end, "<I") if _number(index, 0, "<I") == 3 else 12
        check_size(origin, index, end + trailer * bool(blocks))


def _xml(path: Path, origin: str) -> None:
    parser = expat.ParserCreate()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                parser.Parse(chunk)
        parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise cut_short(origin, f"it is not well-formed XML ({error})") from error
