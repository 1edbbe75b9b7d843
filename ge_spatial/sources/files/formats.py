"""Telling a file's format by its first bytes, and finding the datasets in a folder."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from enum import Enum
from pathlib import Path

from ge_spatial.core.errors import CheckError
from ge_spatial.core.wording import listed
from ge_spatial.sources.files.places import cut_short


class Format(Enum):
    GEOPACKAGE = "GeoPackage"
    SPATIALITE = "SpatiaLite"
    SHAPEFILE = "Shapefile"
    GEOJSON = "GeoJSON"
    FLATGEOBUF = "FlatGeobuf"
    GEODATABASE = "file geodatabase"
    GML = "GML"
    KML = "KML"
    PARQUET = "Parquet"
    CSV = "CSV"
    ARCHIVE = "zip or gzip"
    FOLDER = "folder"


_SUFFIXES = {
    suffix: kind
    for kind, suffixes in {
        Format.GEOPACKAGE: ".gpkg",
        Format.SPATIALITE: ".sqlite",
        Format.SHAPEFILE: ".shp",
        Format.GEOJSON: ".geojson .json .geojsonl .geojsons .geojsonseq .jsonl .ndjson",
        Format.FLATGEOBUF: ".fgb",
        Format.GML: ".gml",
        Format.KML: ".kml",
        Format.PARQUET: ".parquet .geoparquet .parq .pq",
        Format.CSV: ".csv .tsv .dsv .txt",
        Format.ARCHIVE: ".zip .kmz .shz .gz",
    }.items()
    for suffix in suffixes.split()
}
_MAGIC = {
    b"SQLite format 3\0": Format.GEOPACKAGE,
    b"\0\0\x27\x0a": Format.SHAPEFILE,
    b"fgb\x03": Format.FLATGEOBUF,
    b"PAR1\x15": Format.PARQUET,
    b"PK\x03\x04": Format.ARCHIVE,
    b"\x1f\x8b": Format.ARCHIVE,
}
_OFTEN_NOTES = (".txt", ".json")
_HEAD_BYTES = 8192
_WEB_PAGE = re.compile(rb"<(!doctype html|html|(\w+:)?(Service)?ExceptionReport|Error>)", re.I)
# GDAL would hand these to drivers that open whatever files and addresses they name.
_INDIRECT = re.compile(rb"<OGR\w+DataSource|WFS_Capabilities|gdal_streamed_alg|<GDAL_", re.I)


def format_of(path: Path, origin: str) -> Format:
    """Content outranks the suffix, since a download may have any name."""
    if path.is_dir():
        if any(path.glob("a*.gdbtable")):
            return Format.GEODATABASE
        return Format.PARQUET if parquet_parts(path) else Format.FOLDER
    suffix = path.suffix.lower()
    if not path.is_file():
        raise CheckError(f"{origin} is a pipe or a device. Save the layer to a file first.")
    if suffix in (".shx", ".dbf", ".prj", ".cpg"):
        raise CheckError(f"{origin} is a side file of a Shapefile. Give the .shp file instead.")
    if suffix in (".xlsx", ".xls", ".ods"):
        raise CheckError(f"{origin} is a spreadsheet. Save the sheet as CSV, and give that file.")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise cut_short(origin, "it is empty")
    if found := _by_content(head, _SUFFIXES.get(suffix), origin):
        return found
    if suffix in _SUFFIXES:
        raise cut_short(origin, f"it does not start as a {_SUFFIXES[suffix].value} file does")
    if not suffix and b"\0" not in head:
        return Format.CSV
    raise _unsupported(f"{origin} is in no format that can be read")


def _by_content(head: bytes, named: Format | None, origin: str) -> Format | None:
    for magic, kind in _MAGIC.items():
        if head.startswith(magic):
            unmarked = kind is Format.GEOPACKAGE and named is not kind and head[68:70] != b"GP"
            return Format.SPATIALITE if unmarked else kind
    text = head.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n\x1e")
    if text.startswith(b"<") and _WEB_PAGE.search(text[:400]):
        raise CheckError(
            f"{origin} holds a web page or a server's error message, not a layer. "
            "Check the address and the login that it was downloaded with."
        )
    if named is Format.CSV or (named is Format.PARQUET and head.startswith(b"PAR1")):
        return named
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CheckError(f"{origin} is UTF-16 text. Save it as UTF-8.")
    if text.startswith(b"{"):
        return Format.GEOJSON
    if text.startswith(b"<") and not _INDIRECT.search(text):
        if re.search(rb"<(\w+:)?kml\b", text):
            return Format.KML
        if b"opengis.net/gml" in text:
            return Format.GML
    return None


def _unsupported(problem: str) -> CheckError:
    formats = [kind.value for kind in Format if kind not in (Format.ARCHIVE, Format.FOLDER)]
    return CheckError(
        f"{problem}. The formats are {listed(formats, len(formats))}; ogr2ogr converts to them."
    )


def _visible(folder: Path) -> list[Path]:
    """Names that start with "." or "_" are tools' own, as are _SUCCESS and __MACOSX."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "_")) or "=" in path.name:
            found.append(path)
            if path.is_dir() and not path.is_symlink() and path.suffix.lower() != ".gdb":
                found += _visible(path)
    return found


def parquet_parts(folder: Path) -> list[Path]:
    """Empty unless Parquet is all that the folder holds, notes aside."""
    files = [path for path in _visible(folder) if not path.is_dir()]
    kinds = {path: _SUFFIXES.get(path.suffix.lower()) for path in files}
    others = (kind for path, kind in kinds.items() if path.suffix.lower() not in _OFTEN_NOTES)
    if set(others) - {None, Format.PARQUET, Format.CSV}:
        return []
    return [path for path in files if kinds[path] is Format.PARQUET or _is_part(path)]


def _is_part(path: Path) -> bool:
    """Hive gives its parts no suffix, and a download that is under way has a second one."""
    if path.suffix.lower() in (".crdownload", ".part", ".partial", ".tmp"):
        return ".parquet" in path.suffixes
    if path.suffix:
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def datasets_in(folder: Path, origin: str) -> dict[str, Path]:
    """By stem, or by path where stems repeat. Tables and notes count only if nothing else does."""
    paths = _visible(folder)
    kinds = {path: _SUFFIXES.get(path.suffix.lower()) for path in paths if path.is_file()}
    kinds |= {path: Format.GEODATABASE for path in paths if path.suffix.lower() == ".gdb"}
    known = [path for path, kind in kinds.items() if kind not in (None, Format.ARCHIVE)]
    plain = [path for path in known if path.suffix.lower() not in _OFTEN_NOTES]
    found = [path for path in plain if kinds[path] is not Format.CSV] or plain or known
    if not found:
        names = listed([path.name for path in paths]) or "nothing"
        raise _unsupported(f"{origin} holds no layer, but {names}")
    stems = Counter(path.stem for path in found)
    return {
        path.stem if stems[path.stem] == 1 else path.relative_to(folder).as_posix(): path
        for path in found
    }
