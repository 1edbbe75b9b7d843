"""Capped examples of features, placed for a map."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ge_spatial.core.changes import Changes
from ge_spatial.core.crs import Crs
from ge_spatial.core.features import Features, names_of
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.profile import Position
from ge_spatial.core.record import Example
from ge_spatial.core.wording import length, percent

MOST_EXAMPLES = 200
MOST_SHAPES = 50
MOST_VERTICES = 500
LARGEST_CHANGES = 10
DECIMALS = 7


def examples(features: Features, crs: Crs, most: int = MOST_EXAMPLES) -> list[Example]:
    """Evenly spaced through the table, so that a map of them shows where the rest lie too."""
    table = features.table
    if table.num_rows > most:
        table = table.take(np.linspace(0, table.num_rows - 1, most).astype(np.int64))
    lower, upper = _positions(table, crs, "xmin", "ymin"), _positions(table, crs, "xmax", "ymax")
    columns = {
        "id": names_of(table),
        "position": _positions(table, crs, "x", "y"),
        "bounds": [a and b and (*a, *b) for a, b in zip(lower, upper, strict=True)],
        "reason": table["reason"].to_pylist() if "reason" in table.column_names else [],
        "fault": _positions(table, crs, "fault_x", "fault_y"),
        "was": _positions(table, crs, "old_x", "old_y"),
        "shape": _shapes(table, crs),
    }
    return [
        Example.model_validate({k: values[i] for k, values in columns.items() if i < len(values)})
        for i in range(table.num_rows)
    ]


def changed_features(changes: Changes, crs: Crs, old_crs: Crs) -> dict[str, list[Example]]:
    changed, dropped = changes.changed.table, changes.dropped.table
    reasons = np.where(dropped["retired"].to_numpy(), "retired", "no retirement on record")
    moved = changed.filter(changed["moved"])
    if not crs.same_as(old_crs):
        moved = moved.drop_columns(["old_x", "old_y"])
    return {
        "added": examples(changes.added, crs),
        "dropped": examples(changes.dropped.with_reasons(reasons), old_crs),
        "moved": examples(Features.of(moved), crs),
        "largest": examples(_largest(changed.filter(changed["reshaped"]), crs.unit), crs),
    }


def _largest(reshaped: pa.Table, unit: str) -> Features:
    """Those that grew, shrank or moved the most for their size."""
    now, was = reshaped["measure"].to_numpy(), reshaped["old_measure"].to_numpy()
    distance = np.nan_to_num(reshaped["distance"].to_numpy())
    growth = np.nan_to_num(np.divide(now - was, was, out=np.zeros_like(was), where=was > 0))
    reach = np.nan_to_num(reshaped["old_size"].to_numpy()) + 10
    score = -np.maximum(np.abs(growth), distance / reach)
    top = np.arange(len(score))
    if len(score) > LARGEST_CHANGES:
        top = np.flatnonzero(score <= np.partition(score, LARGEST_CHANGES)[LARGEST_CHANGES])
    top = top[np.argsort(score[top], kind="stable")[:LARGEST_CHANGES]]
    reasons = [
        f"moved {length(distance[i], unit)}"
        + (f", {'grew' if growth[i] > 0 else 'shrank'} by {percent(abs(growth[i]))}")
        * bool(growth[i])
        for i in top
    ]
    return Features.of(reshaped.take(top)).with_reasons(reasons)


def _positions(table: pa.Table, crs: Crs, x: str, y: str) -> list[Position | None]:
    if x not in table.column_names:
        return []
    points = np.column_stack([table[x].to_numpy(), table[y].to_numpy()]).astype(np.float64)
    placed = _placed(points, crs).tolist()
    return [(a, b) if math.isfinite(a) and math.isfinite(b) else None for a, b in placed]


def _placed(points: NDArray[np.float64], crs: Crs) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        return np.column_stack(crs.positions(points[:, 0], points[:, 1])).round(DECIMALS)


def _shapes(table: pa.Table, crs: Crs) -> list[dict[str, Any] | None]:
    if "wkb" not in table.column_names:
        return []
    return [
        _outline(shape, crs) for shape in to_shapely(table["wkb"][:MOST_SHAPES].combine_chunks())
    ]


def _outline(shape: Any, crs: Crs) -> dict[str, Any] | None:
    if shape is None or shape.is_empty:
        return None
    if not np.isfinite(_placed(shapely.get_coordinates(shape), crs)).all():
        return None
    if shapely.get_num_coordinates(shape) > MOST_VERTICES:
        lines = shape.boundary if "Polygon" in shape.geom_type else shape
        shape = lines.simplify(lines.length / MOST_VERTICES, preserve_topology=False)
    if shapely.get_num_coordinates(shape) > MOST_VERTICES:
        return None
    placed = shapely.transform(shape, lambda points: _placed(points, crs))
    return dict(json.loads(shapely.to_geojson(placed)))
