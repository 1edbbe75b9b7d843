"""Sets of features that a rule may point at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class State(IntEnum):
    VALID = 0
    INVALID = 1
    UNREADABLE = 2
    EMPTY = 3
    NULL = 4


class Family(IntEnum):
    NONE = 0
    POINT = 1
    LINE = 2
    POLYGON = 3
    COLLECTION = 4


FEATURE = pa.schema(
    [
        ("row", pa.uint32()),  # place in the delivery, from 0
        ("id", pa.large_string()),  # by value: 7.0 is "7"; a composite key is joined with "|"
        ("key", pa.uint64()),  # hash of the id; 0 where there is none
        ("shape_a", pa.uint64()),  # digests on two staggered grids: a shape is unchanged
        ("shape_b", pa.uint64()),  # if either of them is
        ("x", pa.float64()),  # centroid in the layer's own coordinates; NaN where there is none
        ("y", pa.float64()),
        ("xmin", pa.float32()),  # bounds in the layer's own coordinates, rounded outwards
        ("ymin", pa.float32()),
        ("xmax", pa.float32()),
        ("ymax", pa.float32()),
        ("size", pa.float32()),  # how far the feature reaches across, on the ground
        ("measure", pa.float32()),  # a polygon's area or a line's length, on the ground
        ("vertices", pa.uint32()),
        ("family", pa.uint8()),
        ("state", pa.uint8()),
    ]
)
"""The columns that every table of features has. Some tables add their own."""


@dataclass(frozen=True)
class Features:
    """Some features of a delivery or of its reference, in row order."""

    total: int
    """The true count. The table holds fewer only where they could not all be collected."""
    table: pa.Table

    @classmethod
    def of(cls, table: pa.Table) -> Features:
        return cls(table.num_rows, table)

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self.table[name].to_numpy())

    def where(self, mask: NDArray[np.bool_]) -> Features:
        return Features.of(self.table.filter(pa.array(mask)))

    def with_reasons(self, reasons: Sequence[str] | NDArray[np.str_] | str) -> Features:
        """With a reason for each feature, or one for all."""
        if isinstance(reasons, str):
            column = pa.repeat(reasons, self.table.num_rows)
        else:
            column = pa.array(reasons, pa.string())
        return Features(self.total, self.table.append_column("reason", column))


def joined(*parts: Features) -> Features:
    """One after another, with the columns that all of them have."""
    tables = [part.table for part in parts]
    shared = [n for n in tables[0].column_names if all(n in t.column_names for t in tables)]
    table = pa.concat_tables([t.select(shared) for t in tables], promote_options="permissive")
    return Features(sum(part.total for part in parts), table)


def names_of(table: pa.Table) -> list[str]:
    """Each feature's id, or else its row, counting from 1."""
    rows, ids = table.select(["row", "id"]).to_pydict().values()
    return [f"row {row + 1}" if name is None else name for row, name in zip(rows, ids, strict=True)]
