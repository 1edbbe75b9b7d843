"""Gathering features piece by piece, with a true count and bounded memory."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.features import Features

MOST_FEATURES = 1_000_000
"""How many features one result lists. It counts all of them."""


class Collection:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._batches: list[pa.RecordBatch] = []
        self._total = 0

    def add(self, batch: pa.RecordBatch) -> None:
        room = MOST_FEATURES - self._total
        if room > 0 and batch.num_rows:
            self._batches.append(batch.select(self._schema.names).slice(0, room))
        self._total += batch.num_rows

    def extend(self, features: Features, first_row: int = 0) -> None:
        """With those of a later part of the delivery, whose rows were numbered from 0."""
        rows = pc.add(features.table["row"], pa.scalar(first_row, pa.uint32()))
        for batch in features.table.set_column(0, "row", rows).to_batches():
            self.add(batch)
        self._total += features.total - features.table.num_rows

    def features(self) -> Features:
        return Features(self._total, pa.Table.from_batches(self._batches, self._schema))
