"""Unpacking zip and gzip files, which checks their checksums, within a limit."""

from __future__ import annotations

import gzip
import zipfile
import zlib
from pathlib import Path

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.files.places import cut_short

MOST_GROWTH = 250
"""How many times its own size an archive may unpack to. Padded dBASE tables reach about 100."""
ALWAYS_ALLOWED = 256 << 20
MOST_FILES = 100_000


def unpack(archive: Path, origin: str, folder: Path) -> Path:
    """The file, or the folder of files, that `archive` held."""
    limit = max(ALWAYS_ALLOWED, MOST_GROWTH * archive.stat().st_size)
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    target = folder / archive.stem
    try:
        fits = _unzip(archive, target, limit) if is_zip else _gunzip(archive, target, limit)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise cut_short(origin, f"it cannot be unpacked ({error})") from error
    except RuntimeError as error:
        raise CheckError(
            f"{origin} has a password, or a compression that cannot be read. Unpack it first."
        ) from error
    if not fits:
        raise CheckError(
            f"{origin} would unpack to over {limit >> 20:,} MB or {MOST_FILES:,} files, which is "
            "the limit for an archive of its size. If you trust it, unpack it first."
        )
    if (document := target / "doc.kml").is_file():
        _name_kmz_document(document, archive.stem)
    return target


def _name_kmz_document(document: Path, name: str) -> None:
    """It holds the features, or else only links to the files beside it that do."""
    if len(list(document.parent.rglob("*.kml"))) == 1:
        document.rename(document.with_name(f"{name}.kml"))
    elif b"Placemark" not in document.read_bytes():
        document.unlink()


def _unzip(archive: Path, target: Path, limit: int) -> bool:
    """zipfile keeps each member inside `target`, and within the size that it declares."""
    with zipfile.ZipFile(archive) as zipped:
        members = zipped.infolist()
        if len(members) > MOST_FILES or sum(member.file_size for member in members) > limit:
            return False
        target.mkdir()
        zipped.extractall(target)
    return True


def _gunzip(archive: Path, target: Path, limit: int) -> bool:
    with gzip.open(archive) as packed, target.open("wb") as file:
        while file.tell() <= limit and (chunk := packed.read(1 << 20)):
            file.write(chunk)
        return file.tell() <= limit
