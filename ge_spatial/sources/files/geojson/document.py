"""Reading a GeoJSON file a stretch of whole features at a time."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import Array
from ge_spatial.sources.files.encodings import decoded
from ge_spatial.sources.files.geojson.syntax import SHORT, WRONG, find_features, split
from ge_spatial.sources.files.places import cut_short

STRETCH_BYTES = 4 << 20
MOST_FEATURE_BYTES = 256 << 20


class Stretch(NamedTuple):
    """Bytes, with the tables that `split` made of them."""

    data: Array
    features: Array
    members: Array


class Document:
    def __init__(self, path: Path, origin: str) -> None:
        self.header: dict[str, Any] = {}
        """All but the features, once they have been read. For a sequence, its first object."""
        self._path, self._origin = path, origin

    def stretches(self) -> Iterator[Stretch]:
        """Raises ValueError for some faults of syntax, and CheckError for all else."""
        with self._path.open("rb") as file:
            held = self._more(file, b"").removeprefix(codecs.BOM_UTF8)
            while (found := find_features(np.frombuffer(held, np.uint8)))[0] == SHORT:
                held = self._more(file, held)
            start, collection = found
            if start == WRONG:
                raise cut_short(self._origin, "it does not start as JSON should")
            opening, held = held[:start], held[start:] if collection else held
            self._set_header(opening + b"]}" * collection)
            rows = 0
            while True:
                data = np.frombuffer(held, np.uint8)
                features = np.zeros((held.count(b"{"), 4), np.int64)
                members = np.empty((held.count(b":"), 5), np.int64)
                used, count, properties, reason = split(data, features, members)
                if count:
                    yield Stretch(data, features[:count], members[:properties].copy())
                rows, held = rows + count, held[used:]
                if reason != SHORT or not (collection or held or file.peek(1)):
                    break
                held = self._more(file, held)
            if reason == 0 and collection:
                self._set_header(opening + held + file.read(MOST_FEATURE_BYTES))
            elif reason != SHORT:
                fault = "valid JSON" if reason == WRONG else "a GeoJSON feature"
                raise CheckError(
                    f"Entry {rows + 1:,} of {self._origin} is not {fault}. "
                    "Correct it, or export the layer again."
                )

    def _more(self, file: BinaryIO, held: bytes) -> bytes:
        if len(held) >= MOST_FEATURE_BYTES:
            raise CheckError(
                f"{self._origin} has a feature of over {MOST_FEATURE_BYTES >> 20} MB, or a bracket "
                "that is never closed. Export the layer again, as GeoPackage if it is that large."
            )
        room = MOST_FEATURE_BYTES - len(held)
        if not (more := file.read(min(max(STRETCH_BYTES, len(held)), room))):
            raise cut_short(self._origin, "it ends before its JSON does")
        return held + more

    def _set_header(self, text: bytes) -> None:
        header = self.header = json.loads(decoded(text).lstrip("\x1e \t\r\n"), strict=False)
        if header.get("type") == "Topology" or {"geometryType", "spatialReference"} & {*header}:
            raise CheckError(
                f"{self._origin} is TopoJSON or Esri JSON, not GeoJSON. Convert it with ogr2ogr, "
                "or ask an ArcGIS server for f=geojson."
            )
        match header:
            case {"exceededTransferLimit": True} | {"properties": {"exceededTransferLimit": True}}:
                raise CheckError(
                    f"{self._origin} is cut short: the server stopped at its limit of features "
                    "(exceededTransferLimit). Download the whole layer."
                )
