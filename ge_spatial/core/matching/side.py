"""A snapshot as matching sees it: a few numbers for each row, read when they are needed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ge_spatial.core.labels import Labels, Places, column
from ge_spatial.core.matching.nearest import Points, in_space
from ge_spatial.core.matching.terms import Reading
from ge_spatial.core.snapshot import Snapshot


@dataclass(frozen=True)
class Side:
    """Places are given in ascending order."""

    snapshot: Snapshot
    reading: Reading

    def labels(self, names: tuple[str, ...], places: Places | None = None) -> Labels:
        """`Reading.label` of the rows at `places`, or of all."""
        if places is None or len(places) > self.snapshot.rows / 4:
            every = self.snapshot.whole(lambda rows: self.reading.label(rows, *names), np.uint64)
            return every if places is None or len(places) == len(every) else every[places]
        pieces = self.snapshot.pick(places, self.reading.columns(*names))
        return np.concatenate([self.reading.label(rows, *names) for _, rows in pieces])

    def points(self, places: Places) -> Points:
        crs, pieces = self.reading.crs, self.snapshot.pick(places, ["x", "y"])
        return np.concatenate([in_space(crs, column(r, "x"), column(r, "y")) for _, r in pieces])
