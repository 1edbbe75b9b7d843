"""Features that kept their place and changed id."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.collection import Collection
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.labels import Mask, column
from ge_spatial.core.matching.comparison import Mark
from ge_spatial.core.matching.pairing import Masks, Pairing
from ge_spatial.core.snapshot import has_shape

RENUMBERED = FEATURE.append(pa.field("old_id", pa.large_string()))


def renumbered(pairing: Pairing, marks: NDArray[np.uint8], leftover: Masks) -> Features:
    """Pairs by geometry the rows that their ids did not keep in place. `marks` are today's."""
    sides = pairing.old, pairing.new
    both = np.append(marks, np.uint8(0))[pairing.partners], marks
    named = [side.snapshot.whole(_is_named_shape, np.bool_) for side in sides]

    def displaced(mark: Mark) -> Masks:
        old, new = (
            named[i] & (leftover[i] | (both[i] & np.uint8(mark | Mark.REKEYED) > 0)) for i in (0, 1)
        )
        return old, new

    def took_its_fields(side: int, rows: pa.RecordBatch) -> Mask:
        found = both[side][column(rows, "place")] & np.uint8(Mark.MOVED | Mark.EDITED)
        return np.equal(found, Mark.MOVED)

    def changed_id(old: pa.RecordBatch, new: pa.RecordBatch) -> pa.RecordBatch:
        # A feature that moved, fields and all, onto the place of another has kept its id. That
        # is every feature of a regular grid that slid by one step.
        slid = column(old, "values") != column(new, "values")
        slid &= took_its_fields(0, old) | took_its_fields(1, new)
        rows = new.select(FEATURE.names).append_column("old_id", old.column("id"))
        return rows.filter((column(old, "key") != column(new, "key")) & ~slid)

    again = Pairing(*sides)
    again.by_shape(displaced(Mark.RESHAPED))
    again.by_place(displaced(Mark.MOVED))
    found = Collection(RENUMBERED)
    for rows in again.compare(changed_id, again.unlike):
        found.add(rows)
    return found.features()


def _is_named_shape(rows: pa.RecordBatch) -> Mask:
    return has_shape(rows) & np.not_equal(column(rows, "key"), 0)
