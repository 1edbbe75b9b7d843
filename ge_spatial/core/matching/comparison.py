"""What changed between paired rows."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.features import FEATURE
from ge_spatial.core.labels import Mask
from ge_spatial.core.matching.fills import lost_bits, with_gaps
from ge_spatial.core.matching.movement import MovementTally, measure_moves
from ge_spatial.core.matching.nearest import REACH
from ge_spatial.core.matching.terms import Terms
from ge_spatial.core.missing_values import bits_of
from ge_spatial.core.snapshot import has_shape

_BEFORE = ["row", "x", "y", "xmin", "ymin", "xmax", "ymax", "size", "measure", "vertices"]
CHANGED = pa.schema(
    [
        *FEATURE,
        ("distance", pa.float64()),
        *((name, pa.bool_()) for name in ("moved", "reshaped", "edited")),
        *((f"old_{name}", FEATURE.field(name).type) for name in _BEFORE),
    ]
)


class Mark(IntFlag):
    MOVED = 1
    RESHAPED = 2
    EDITED = 4
    REKEYED = 8


@dataclass(frozen=True)
class Comparison:
    marks: NDArray[np.uint8]
    """The `Mark`s of each pair."""
    changed: pa.RecordBatch
    lost: pa.RecordBatch
    """Features that lost values, with those fields as `missing`."""
    movement: MovementTally


def compare(old: pa.RecordBatch, new: pa.RecordBatch, terms: Terms) -> Comparison:
    """Takes snapshot rows, each beside its partner."""

    def differs(name: str) -> Mask:
        return np.not_equal(terms.old.label(old, name), terms.new.label(new, name))

    reshaped = (differs("shape_a") & differs("shape_b")) | (not terms.same_crs)
    distance, movement = measure_moves(old, new, reshaped, terms)
    moved, edited = distance > REACH, differs("values")
    if not terms.same_digests:
        reshaped = moved | (has_shape(old) != has_shape(new))
    before = [old.column(name) for name in _BEFORE]
    columns = [*new.select(FEATURE.names).columns, distance, moved, reshaped, edited, *before]
    flags = [moved, reshaped, edited, differs("key")]
    changed = pa.record_batch(columns, schema=CHANGED)
    return Comparison(
        marks=np.sum([f * np.uint8(m) for f, m in zip(flags, Mark, strict=True)], 0, np.uint8),
        changed=changed if (reshaped | edited).all() else changed.filter(reshaped | edited),
        lost=with_gaps(new, lost_bits(bits_of(old), bits_of(new), terms.fields)),
        movement=movement,
    )
