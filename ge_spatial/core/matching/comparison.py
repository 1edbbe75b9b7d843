"""What changed between the paired rows of one partition."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.features import FEATURE
from ge_spatial.core.gaps import bits_of
from ge_spatial.core.labels import Mask, column
from ge_spatial.core.matching.fills import lost_bits, with_gaps
from ge_spatial.core.matching.movement import MovementTally, measure_moves
from ge_spatial.core.matching.nearest import REACH
from ge_spatial.core.matching.terms import Terms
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
    places: NDArray[np.int32]
    marks: NDArray[np.uint8]
    """The `Mark`s of today's rows at `places`."""
    changed: pa.RecordBatch
    lost: pa.RecordBatch
    movement: MovementTally


def compare(old: pa.RecordBatch, new: pa.RecordBatch, terms: Terms) -> Comparison:
    """The rows are details (see `Side.details`), each beside its partner."""

    def differs(name: str) -> Mask:
        return np.not_equal(column(old, name), column(new, name))

    reshaped = (differs("digest_a") & differs("digest_b")) | (not terms.same_crs)
    distance, movement = measure_moves(old, new, reshaped, terms)
    moved, edited = distance > REACH, differs("values")
    if not terms.same_digests:
        reshaped = moved | (has_shape(old) != has_shape(new))
    before = [old.column(name) for name in _BEFORE]
    columns = [*new.select(FEATURE.names).columns, distance, moved, reshaped, edited, *before]
    flags = np.column_stack([moved, reshaped, edited, differs("key")])
    return Comparison(
        places=column(new, "place"),
        marks=np.packbits(flags, axis=1, bitorder="little")[:, 0],
        changed=pa.record_batch(columns, schema=CHANGED).filter(reshaped | edited),
        lost=with_gaps(new, lost_bits(bits_of(old), bits_of(new), terms.fields)),
        movement=movement,
    )
