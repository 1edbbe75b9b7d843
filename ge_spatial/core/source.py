"""What every kind of input becomes before it is measured."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ge_spatial.core.labels import Mask

Chooser = Callable[[pa.RecordBatch], Mask]
SPHERICAL = {"edges": "spherical"}


def with_traits(geometry: pa.Field, traits: dict[str, Any]) -> pa.Field:
    """What GeoParquet says of a column beside its CRS: its `edges` and its `epoch`."""
    return geometry.with_metadata({"traits": json.dumps(traits)}) if traits else geometry


def traits_of(geometry: pa.Field) -> dict[str, Any]:
    return dict(json.loads((geometry.metadata or {}).get(b"traits", "{}")))


@dataclass(frozen=True)
class Source:
    """One delivery of a layer, as Arrow batches.

    The geometry column is `binary` or `large_binary`, and holds WKB or EWKB as it arrived. The
    other columns are the fields. Row numbers are left out unless they were asked for by name.
    """

    name: str
    """The layer's own name."""
    origin: str
    """The file, table or asset that it came from, with no password."""
    geometry: str
    crs: str | None
    """Anything that pyproj reads, or None where the source does not say."""
    schema: pa.Schema
    batches: Callable[[], Iterator[pa.RecordBatch]]
    """Each call streams the rows afresh, and raises CheckError if they cannot all be read."""
    rows: int | None = None
    """How many rows to expect, where that is cheap to know."""
    schemaless: bool = False
    """True for formats such as GeoJSON, in which a field exists only while a feature has it."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user about how the source was read."""
    chosen: Callable[[Sequence[str], Chooser], Iterator[pa.RecordBatch]] | None = None
    """Where the source can leave rows unsent: streams at least those that the chooser, given the
    named columns, wants."""

    @property
    def spherical(self) -> bool:
        """Whether its edges follow the globe, as a geography's do."""
        return bool(traits_of(self.schema.field(self.geometry)).get("edges", "planar") != "planar")
