"""GeoJSON and GeoJSON sequences.

GDAL is not used here because it mends what a check must see: it drops a malformed ring or part,
turns a malformed geometry into a null, and gives new ids to features that repeat or lack one.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.names import find_column, refuse_unusable
from ge_spatial.core.source import Source
from ge_spatial.core.streams import Spool, on_threads
from ge_spatial.sources.files.geojson.document import Document, Stretch
from ge_spatial.sources.files.geojson.shapes import wkb_of
from ge_spatial.sources.files.geojson.values import Kind, kinds_of, texts, type_for
from ge_spatial.sources.files.places import cut_short, refuse_one_page
from ge_spatial.sources.files.request import Request

_BATCH_CELLS = 4_000_000
_STOCK_NAMES = ("", "OGRGeoJSON", "sql_statement", "SELECT")


def open_geojson(path: Path, request: Request) -> Source:
    """Any feature may bring a new field, so the file is parsed at once, into a spool."""
    document, layer = Document(path, request.origin), _Layer()
    try:
        for features, members in on_threads(_parse, document.stretches()):
            layer.add(features, members)
            refuse_unusable(list(layer.kinds), request.origin)
    except (ValueError, RecursionError) as error:
        raise cut_short(request.origin, f"it is not valid JSON ({error})") from error
    if isinstance(matched := document.header.get("numberMatched"), int):
        refuse_one_page(request.origin, layer.rows, matched)
    fields = {name: type_for(kinds) for name, kinds in layer.kinds.items()}
    with_id = "id" not in fields and layer.has_own_ids(request)
    if with_id:
        fields = {"id": type_for(layer.id_kinds), **fields}
    geometry = request.only_geometry(list(fields))
    schema = pa.schema([*fields.items(), (geometry, pa.large_binary())])
    name = document.header.get("name")
    names = [name] if isinstance(name, str) and name not in _STOCK_NAMES else []
    return Source(
        request.only_layer(*names, path.stem),
        request.origin,
        geometry,
        _crs(document.header.get("crs", "OGC:CRS84"), request.origin),
        schema,
        lambda: layer.batches(schema, with_id),
        layer.rows,
        schemaless=True,
    )


def _parse(stretch: Stretch) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """A row for each feature, and a row for each property."""
    data, features, members = stretch
    identified = features[:, 3] > 0
    ids = texts(data, *features[identified, 2:].T)
    places = pa.array(np.cumsum(identified) - 1, mask=~identified)
    values = texts(data, members[:, 3], members[:, 4])
    return pa.record_batch(
        {
            "wkb": wkb_of(data, features[:, 0], features[:, 1]),
            "id": ids.take(places),
            "kind": pa.array(kinds_of(ids, data[features[identified, 2]])).take(places),
        }
    ), pa.record_batch(
        {
            "row": members[:, 0].astype(np.int32),
            "key": texts(data, members[:, 1], members[:, 2]).dictionary_encode(),
            "value": values,
            "kind": kinds_of(values, data[members[:, 3]]),
        }
    )


class _Layer:
    def __init__(self) -> None:
        self.rows = 0
        self.kinds: dict[str, int] = {}
        self.id_kinds = 0
        self._ids_are_numbers = True
        self._features, self._members = Spool(), Spool()

    def add(self, features: pa.RecordBatch, members: pa.RecordBatch) -> None:
        self.rows += features.num_rows
        self.id_kinds |= int(np.bitwise_or.reduce(features["kind"].drop_null().to_numpy()))
        self._ids_are_numbers &= not pc.ascii_is_decimal(features["id"]).false_count
        keys, kinds = members["key"], members["kind"].to_numpy()
        seen = np.zeros(len(keys.dictionary), np.uint8)
        for kind in Kind:
            seen[keys.indices.to_numpy()[kinds == kind]] |= np.uint8(kind)
        for name, found in zip(keys.dictionary.to_pylist(), seen.tolist(), strict=True):
            self.kinds[name] = self.kinds.get(name, 0) | found
        self._features.append(features)
        self._members.append(members)

    def has_own_ids(self, request: Request) -> bool:
        """Plain numbers are most often row numbers, and so are a field only when asked for."""
        if not self.id_kinds or find_column("id", list(self.kinds)):
            return False
        return request.wants("id") or not self._ids_are_numbers

    def batches(self, schema: pa.Schema, with_id: bool) -> Iterator[pa.RecordBatch]:
        for features, members, start in self._slices(_BATCH_CELLS // len(schema)):
            columns = dict(_columns(members, start, features.num_rows))
            columns |= {"id": features["id"]} if with_id else {}
            columns[schema.names[-1]] = features["wkb"]
            nothing = pa.nulls(features.num_rows)
            arrays = [columns.get(field.name, nothing).cast(field.type) for field in schema]
            yield pa.record_batch(arrays, schema=schema)

    def _slices(self, step: int) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch, int]]:
        """Rare tags take little room in the file, and a whole column each in a batch."""
        for features, members in zip(self._features, self._members, strict=True):
            for start in range(0, features.num_rows, step):
                first, last = np.searchsorted(members["row"].to_numpy(), [start, start + step])
                yield features.slice(start, step), members[first:last], start


def _columns(members: pa.RecordBatch, start: int, rows: int) -> Iterator[tuple[str, pa.Array]]:
    keys, filled = members["key"], np.flatnonzero(members["kind"].to_numpy())
    places: Array = np.full((len(keys.dictionary), rows), -1, np.int32)
    places[keys.indices.to_numpy()[filled], members["row"].to_numpy()[filled] - start] = filled
    for name, own in zip(keys.dictionary.to_pylist(), places, strict=True):
        yield name, members["value"].take(pa.array(own, mask=own < 0))


def _crs(member: Any, origin: str) -> str | None:
    """The `crs` member is from before RFC 7946, and still common. Null says that none is known."""
    match member:
        case None:
            return None
        case str(name) | {"properties": {"name": str(name)} | {"urn": str(name)}}:
            return name
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
    raise CheckError(
        f"The crs member of {origin} does not name a CRS. Export the layer again, with a name "
        'such as "EPSG:25832" there.'
    )
