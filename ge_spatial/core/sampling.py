"""Which features a sample holds. The same ones are drawn each time."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ge_spatial.core.features import State
from ge_spatial.core.labels import Labels, Mask, column, combine


def drawn(lots: Labels, share: float) -> Mask:
    """A smaller sample is part of every larger one."""
    return (combine(lots) >> np.uint64(11)) < share * 2**53


def lots_without_id(rows: pa.RecordBatch) -> Labels:
    """The shape, or the fields where there is none.

    Of the two digests, this is the one whose grid lines decimal coordinates never lie on.
    """
    shapeless = column(rows, "state") >= State.EMPTY
    return np.where(shapeless, column(rows, "values"), column(rows, "shape_b"))
