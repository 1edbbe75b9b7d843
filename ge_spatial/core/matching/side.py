"""A snapshot as matching sees it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ge_spatial.core.crs import Crs
from ge_spatial.core.features import FEATURE
from ge_spatial.core.gaps import GapLabels
from ge_spatial.core.labels import Labels, Mask, column
from ge_spatial.core.matching.nearest import AXES, in_space
from ge_spatial.core.matching.terms import Terms
from ge_spatial.core.snapshot import Snapshot, shape_labels


@dataclass(frozen=True)
class Side:
    snapshot: Snapshot
    crs: Crs
    digests: tuple[str, str]
    """The columns to compare shapes by."""
    values: str | None
    gaps: GapLabels

    def outlines(self, mask: Mask, located: bool = False) -> Iterator[pa.RecordBatch]:
        """The little that pairing needs of the rows that `mask` marks.

        `content` stands for the tracked values and for which fields are missing.
        """
        names = ["key", "state", "missing", *self.digests, self.values or "values"]
        names = [*dict.fromkeys(names), *["x", "y"] * located]
        for places, rows in self.snapshot.pick(mask, names):
            columns = {
                "place": places,
                "key": rows.column("key"),
                **self._shapes(rows),
                "content": self.values_of(rows) + self.gaps(rows),
            }
            if located:
                points = in_space(self.crs, column(rows, "x"), column(rows, "y"))
                columns |= zip(AXES, points.T, strict=True)
            yield pa.record_batch(columns)

    def details(self, mask: Mask) -> Iterator[pa.RecordBatch]:
        """All that comparing needs: FEATURE, `place`, `values`, `missing` and two `digest`s."""
        for places, rows in self.snapshot.pick(mask, self.snapshot.schema.names):
            shapes = self._shapes(rows)
            yield pa.record_batch(
                {name: rows.column(name) for name in [*FEATURE.names, "missing"]}
                | {"place": places, "values": self.values_of(rows)}
                | {"digest_a": shapes["shape_a"], "digest_b": shapes["shape_b"]}
            )

    def values_of(self, rows: pa.RecordBatch) -> Labels:
        """0 throughout, where fields cannot be compared."""
        return column(rows, self.values) if self.values else np.zeros(rows.num_rows, np.uint64)

    def _shapes(self, rows: pa.RecordBatch) -> dict[str, Labels]:
        first, second = (shape_labels(rows, digest) for digest in self.digests)
        return {"shape_a": first, "shape_b": second}


def sides_of(reference: Snapshot, today: Snapshot, terms: Terms) -> tuple[Side, Side]:
    """Where digests cannot be compared, equal bytes still show that a shape is the same."""
    digests = ("shape_a", "shape_b") if terms.same_digests else ("exact", "exact")

    def side(snapshot: Snapshot, crs: Crs, values: str | None, which: int) -> Side:
        names = snapshot.header.fields
        gaps = GapLabels(names, {names[bits[which]] for bits in terms.fields})
        return Side(snapshot, crs, digests, values, gaps)

    return (
        side(reference, terms.old_crs, terms.values and "values", 0),
        side(today, terms.new_crs, terms.values, 1),
    )
