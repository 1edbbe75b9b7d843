"""What GDAL would guess wrongly of a Shapefile."""

from __future__ import annotations

import struct
from pathlib import Path

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.files.encodings import decoded
from ge_spatial.sources.files.places import companions, read_bytes

_FIELD = struct.Struct("11s c 4x B B 14x")
"""Its name, type, width and decimals."""
_LONG_INTEGER = 19
"""GDAL reads a whole number of this width as a float."""


def options_for(path: Path) -> dict[str, str]:
    """With no .cpg file GDAL assumes Latin-1, though much is UTF-8. `as_utf8` tells them apart."""
    sides = companions(path)
    start = read_bytes(sides[".dbf"], 0, 32)
    count = max(int.from_bytes(start[8:10], "little") // _FIELD.size - 1, 0)
    fields = list(_FIELD.iter_unpack(read_bytes(sides[".dbf"], 32, count * _FIELD.size)))
    options = {"ADJUST_GEOM_TYPE": "ALL_SHAPES"}  # or the first shape decides whether any has M
    if any(kind == b"N" and width >= _LONG_INTEGER and not part for _, kind, width, part in fields):
        options["ADJUST_TYPE"] = "YES"
    named = start[29] not in (0, 0x57)  # a code page other than "whatever Windows uses"
    if not (named or (".cpg" in sides and sides[".cpg"].stat().st_size)):
        names = b" ".join(name.split(b"\0")[0] for name, *_ in fields)
        options["ENCODING"] = "" if decoded(names).encode() == names else "CP1252"
    return options


def refuse_broken_prj(path: Path, origin: str) -> None:
    prj = companions(path).get(".prj")
    if prj and b"[" in prj.read_bytes():
        raise CheckError(
            f"{prj.name} of {origin} is cut short, or is no CRS. Download it again, or remove it "
            "and declare the CRS with --crs."
        )
