"""The features that a diff found, as a layer to open in a GIS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import Transformer

from ge_spatial.core.changes import Changes
from ge_spatial.core.features import Features
from ge_spatial.core.fields.arrays import Array, plain
from ge_spatial.core.fields.values import read_values
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.names import find_column, unused_name
from ge_spatial.core.scan import Measurement
from ge_spatial.core.source import Source
from ge_spatial.core.streams import Spool
from ge_spatial.sources.writers import as_type, write_layer

LAYER = "changes"
_TEXT = pa.large_string()
_OWN = pa.schema(
    [
        ("change", _TEXT),
        ("feature_id", _TEXT),
        ("retired", pa.bool_()),
        ("reshaped", pa.bool_()),
        ("distance", pa.float64()),
        ("edited_fields", _TEXT),
        ("geometry", pa.large_binary()),
    ]
)


@dataclass(frozen=True)
class Side:
    source: Source
    measured: Measurement
    rows: Spool
    """As they were scanned. A second reading of a table might give others."""

    def take(self, places: Array) -> pa.Table:
        order, start, found = np.argsort(places), 0, []
        ascending = places[order].astype(np.int64)
        for batch in self.rows:
            first, last = np.searchsorted(ascending, [start, start + batch.num_rows])
            found.append(batch.take(ascending[first:last] - start))
            start += batch.num_rows
        table = pa.Table.from_batches(found, self.source.schema)
        return table if (np.diff(order) > 0).all() else table.take(np.argsort(order))


def write_changes(
    path: str | Path, old: Side, new: Side, changes: Changes, inputs: Sequence[str | Path]
) -> list[str]:
    """Dropped features are as they were, and the others as they are. Returns notes for the user."""
    fields = _fields(old, new)
    names = list(_OWN.names)
    for field in fields:
        names.append(unused_name(field.name, names))
    schema = pa.schema(zip(names, [*_OWN.types, *fields.types], strict=True))

    def rows(side: Side, features: Features, change: str) -> Iterator[pa.RecordBatch]:
        table, found = side.take(features.column("row")), features.table
        own = {name: found[name] for name in _OWN.names if name in found.column_names}
        own |= {"feature_id": found["id"], "change": pa.repeat(change, len(found))}
        own["geometry"] = _in_crs_of(new, side, table[side.source.geometry])
        if features is changes.changed:
            own["change"] = pc.if_else(found["moved"], "moved", change)
            own["edited_fields"] = _edits(old, new, old.take(features.column("old_row")), table)
        own |= {
            name: as_type(table[source], field.type)
            for name, field in zip(names[len(_OWN) :], fields, strict=True)
            if (source := find_column(field.name, list(side.measured.profile.fields)))
        }
        nothing = pa.nulls(len(found))
        yield from pa.table({n: own.get(n, nothing) for n in names}).cast(schema).to_batches()

    kinds = (
        (new, changes.added, "added"),
        (old, changes.dropped, "dropped"),
        (new, changes.changed, "changed"),
    )
    batches = (batch for kind in kinds for batch in rows(*kind))
    crs = new.measured.crs.whole or old.measured.crs.whole
    write_layer(path, schema, batches, geometry="geometry", crs=crs, layer=LAYER, sources=inputs)
    return [
        f"{path} holds only the first {len(features.table):,} of the {change} features."
        for _, features, change in kinds
        if len(features.table) < features.total
    ]


def _fields(old: Side, new: Side) -> pa.Schema:
    """The fields of both. One whose two types have no common one is text."""
    kinds: dict[str, pa.DataType] = {}
    for side in (new, old):
        for name in side.measured.profile.fields:
            kind = plain(pa.nulls(0, side.source.schema.field(name).type)).type
            known = name if side is new else find_column(name, list(kinds)) or name
            other = kinds.get(known, kind)
            integers = all(map(pa.types.is_signed_integer, (kind, other)))
            kinds[known] = kind if kind == other else pa.int64() if integers else _TEXT
    return pa.schema(kinds.items())


def _edits(old: Side, new: Side, before: pa.Table, after: pa.Table) -> pa.Array:
    """For each row, the names of the tracked fields whose values differ."""
    names = pa.repeat(pa.scalar("", _TEXT), len(after))
    for name in new.measured.snapshot.header.tracked:
        if was := find_column(name, old.measured.snapshot.header.tracked):
            differs = read_values(before[was]).hashes != read_values(after[name]).hashes
            longer = pc.binary_join_element_wise(names, *pa.array([name, ", "], _TEXT))
            names = pc.if_else(differs, longer, names)
    return pc.if_else(pc.equal(names, ""), None, pc.utf8_slice_codeunits(names, 2))


def _in_crs_of(new: Side, side: Side, wkb: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    own, target = side.measured.crs, new.measured.crs
    if own.same_as(target) or "units" in (own.unit, target.unit):
        return wkb
    move = Transformer.from_crs(own.whole, target.whole, always_xy=True).transform
    shapes = shapely.transform(
        to_shapely(wkb), lambda x, y, *z: (*move(x, y), *z), include_z=None, interleaved=False
    )
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())
