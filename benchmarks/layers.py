"""Seeded layers of any size, and their next deliveries, made a batch at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyproj import CRS

Floats = NDArray[np.float64]
Kind = Literal["parcels", "boundaries", "roads", "points"]

LAYER_CRS = "EPSG:25832"
VERTICES: dict[Kind, int] = {"parcels": 15, "boundaries": 1000, "roads": 12, "points": 1}
_USES = pa.array(["housing", "farmland", "forest", "industry", "water", "transport"])
_MOST_REPLACED = 0.001


@dataclass(frozen=True)
class Layer:
    """Features on a square grid in Germany, with coordinates in whole millimetres.

    `changed` is the share of features that differ from the first delivery: each has a vertex moved
    by 5 cm and a new `value`. A tenth of them, up to 0.1% of the layer, are also given a new id
    and a new place, so they count as dropped and added.
    """

    kind: Kind
    features: int
    fields: int = 5
    """The id is one of them."""
    ids: Literal["integer", "text", "composite"] = "integer"
    invalid: float = 0.0
    """The share of polygons whose outline crosses itself."""
    seed: int = 0

    @property
    def id_columns(self) -> tuple[str, ...]:
        return ("district", "id") if self.ids == "composite" else ("id",)

    def write(self, path: Path, changed: float = 0.0) -> Path:
        """As GeoParquet, with a row group for each batch."""
        column = {"encoding": "WKB", "geometry_types": [], "crs": CRS(LAYER_CRS).to_json_dict()}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        schema = self._batch(0, 1, changed).schema.with_metadata({"geo": json.dumps(geo)})
        with pq.ParquetWriter(path, schema, compression="snappy") as writer:
            for batch in self.batches(changed):
                writer.write_batch(batch)
        return path

    def batches(self, changed: float = 0.0) -> Iterator[pa.RecordBatch]:
        step = min(100_000, 2_000_000 // VERTICES[self.kind], 5_000_000 // self.fields)
        for start in range(0, self.features, step):
            yield self._batch(start, min(step, self.features - start), changed)

    def _batch(self, start: int, count: int, changed: float) -> pa.RecordBatch:
        random = np.random.default_rng([self.seed, start])
        rows, lot = np.arange(start, start + count), random.random(count)
        edited, replaced = lot < changed, lot < min(changed / 10, _MOST_REPLACED)
        across = int(self.features**0.5) + 1
        cell = 1000.0 if self.kind == "boundaries" else 50.0
        centres = np.column_stack([rows % across, rows // across]) * cell + (350_000, 5_400_000)
        centres[replaced] += cell / 2

        parts = _shapes(self.kind, count, cell, random)
        parts[0][edited, -2 if self.kind != "points" else 0, 0] += 0.05
        if self.kind in ("parcels", "boundaries"):
            crossed = np.flatnonzero(random.random(count) < self.invalid)
            parts[0][crossed, 1:5] = parts[0][crossed, 4:0:-1]
        parts = [np.round(part + centres[:, None], 3) for part in parts]
        columns = self._ids(np.where(replaced, rows + self.features, rows))
        columns["value"] = pa.array(np.round(random.lognormal(6, 1, count), 2) + edited)
        for number in range(self.fields - len(columns)):
            name, values = _field(number, count, random)
            columns[name] = values
        return pa.record_batch(columns | {"geometry": _wkb(self.kind, parts)})

    def _ids(self, numbers: NDArray[np.int64]) -> dict[str, pa.Array]:
        if self.ids == "composite":
            return {"district": _text("D", numbers // 1000, 5), "id": pa.array(numbers % 1000)}
        return {"id": _text("DE-NW-", numbers, 10) if self.ids == "text" else pa.array(numbers)}


def _shapes(kind: Kind, count: int, cell: float, random: np.random.Generator) -> list[Floats]:
    """The rings, the line or the point of each feature, around (0, 0)."""

    def ring(vertices: int, radius: float, roughness: float) -> Floats:
        angles = np.linspace(0, 2 * np.pi, vertices - 1, endpoint=False)
        reach = radius * (1 - roughness * random.random((count, vertices - 1)))
        points = reach[..., None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.concatenate([points, points[:, :1]], axis=1)

    if kind == "parcels":
        return [ring(15, 0.48 * cell, 0.3)]
    if kind == "boundaries":
        lakes = [ring(50, 0.08 * cell, 0.1)[:, ::-1] + (side * cell, 0) for side in (-0.2, 0.2)]
        return [ring(900, 0.48 * cell, 0.03), *lakes]
    steps = random.uniform((1, -3), (4, 3), (count, VERTICES[kind], 2))
    return [np.cumsum(steps, axis=1)]


def _wkb(kind: Kind, parts: list[Floats]) -> pa.Array:
    count = len(parts[0])

    def number(value: int) -> NDArray[np.uint8]:
        return np.full((count, 1), value, "<u4").view(np.uint8)

    code = {"points": 1, "roads": 2}.get(kind, 3)
    pieces = [np.ones((count, 1), np.uint8), number(code), *[number(len(parts))] * (code == 3)]
    for part in parts:
        pieces += [number(part.shape[1])] * (code != 1)
        pieces.append(part.astype("<f8").reshape(count, -1).view(np.uint8))
    data = np.hstack(pieces)
    offsets = np.arange(count + 1, dtype=np.int32) * data.shape[1]
    return pa.Array.from_buffers(pa.binary(), count, [None, *map(pa.py_buffer, (offsets, data))])


def _field(number: int, count: int, random: np.random.Generator) -> tuple[str, pa.Array]:
    """In turn a code list, text with gaps, a date and a number with gaps."""
    name = ("land_use", "owner", "surveyed", "height")[number % 4] + str(number // 4 or "")
    gaps = random.random(count) < 0.05
    if number % 4 == 0:
        return name, _USES.take(random.integers(0, len(_USES), count))
    if number % 4 == 1:
        return name, pc.if_else(gaps, None, _text("Owner ", random.integers(0, 10**6, count), 6))
    if number % 4 == 2:
        return name, pa.array(random.integers(0, 20_000, count, np.int32)).cast(pa.date32())
    return name, pa.array(np.round(random.uniform(2, 40, count), 1), mask=gaps)


def _text(prefix: str, numbers: NDArray[np.int64], digits: int) -> pa.Array:
    padded = pc.utf8_lpad(pa.array(numbers).cast(pa.string()), digits, "0")
    return pc.binary_join_element_wise(prefix, padded, "")
