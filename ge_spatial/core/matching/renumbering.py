"""Features that kept their place and changed id."""

from __future__ import annotations

import math

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.changes import Movement
from ge_spatial.core.collection import Collection
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.labels import Mask, column, places_of
from ge_spatial.core.matching.comparison import Mark
from ge_spatial.core.matching.pairing import Masks, Pairing
from ge_spatial.core.matching.side import Side
from ge_spatial.core.snapshot import has_shape

RENUMBERED = FEATURE.append(pa.field("old_id", pa.large_string()))


def renumbered(
    by_id: Pairing, marks: NDArray[np.uint8], leftover: Masks, movement: Movement
) -> Features:
    """Pairs by geometry the rows that their ids did not keep in place. `marks` are today's."""
    marked = marks > 0
    both = [np.zeros(len(leftover[0]), np.uint8), marks]
    both[0][by_id.partners[marked]] = marks[marked]
    sides, free = list(by_id.sides), list(leftover)
    for i, side in enumerate(sides):
        places = places_of(free[i] | (both[i] > 0))
        if len(places) < side.snapshot.rows / 4:  # then it pays to gather them once
            sides[i] = Side(side.snapshot.subset(places), side.reading)
            free[i], both[i] = free[i][places], both[i][places]
    named = [side.snapshot.whole(_is_named_shape, np.bool_) for side in sides]

    def displaced(mark: Mark) -> Masks:
        old, new = (
            named[i] & (free[i] | (both[i] & np.uint8(mark | Mark.REKEYED) > 0)) for i in (0, 1)
        )
        return old, new

    by_place = Pairing(*sides)
    by_place.by_shape(displaced(Mark.RESHAPED))
    by_place.by_place(displaced(Mark.MOVED))
    found = Collection(RENUMBERED)
    if not by_place.free[1].all():
        changed_id = by_place.differ("key") & ~_slid(by_place, both, movement)
        for _, rows in by_place.side_by_side(_with_old_id, changed_id):
            found.add(rows)
    return found.features()


def _slid(by_place: Pairing, marks: list[NDArray[np.uint8]], movement: Movement) -> Mask:
    """Today's rows that kept their id, and only share a place with another because one moved.

    That is nearly every feature of a regular grid that slid by a step. The fields tell: they went
    with the id, and did not stay with the place. Where they did both, the other rows decide.
    """
    old, new = (side & np.uint8(Mark.MOVED | Mark.EDITED) == Mark.MOVED for side in marks)
    met = ~by_place.free[1]
    went, left_behind = met & (new | old[by_place.partners]), by_place.differ("values")
    for_sliding = np.count_nonzero(went & left_behind)
    if math.hypot(movement.median_east, movement.median_north) > 0.99 * movement.median_distance:
        for_sliding += np.count_nonzero(new & ~met)  # its leading edge is on new ground
    against = np.count_nonzero(met & ~left_behind & (marks[1] & np.uint8(Mark.EDITED) > 0))
    return np.asarray(went if for_sliding > against else went & left_behind)


def _with_old_id(old: pa.RecordBatch, new: pa.RecordBatch) -> pa.RecordBatch:
    return new.select(FEATURE.names).append_column("old_id", old.column("id"))


def _is_named_shape(rows: pa.RecordBatch) -> Mask:
    return has_shape(rows) & column(rows, "key").astype(np.bool_)
