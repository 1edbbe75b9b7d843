"""A snapshot that stays in the cluster. The driver gets only counts, and the capped lists."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, functions

from ge_spatial.core.collection import Collection
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.labels import Labels, Mask, is_in
from ge_spatial.core.snapshot import Header, Snapshot, SnapshotApart, has_shape, whole_rows
from ge_spatial.sources.snapshot_files import lost, packed, packed_schema, spooled, unpacked
from ge_spatial.sources.spark.exchange import Batches, answers, in_one_task, mapped, reporting

Labelling = Callable[[pa.RecordBatch], Labels | Mask]


class SparkSnapshot(SnapshotApart):
    def __init__(self, header: Header, location: str, frame: DataFrame) -> None:
        super().__init__(header, location)
        self.frame = frame

    @classmethod
    def of(cls, snapshot: Snapshot, spark: SparkSession) -> SparkSnapshot:
        """From the store, whichever engine wrote it."""
        empty = packed_schema(snapshot.schema).empty_table()
        if not isinstance(snapshot, SnapshotApart):
            pieces = map(packed, snapshot.pieces)
            table = pa.Table.from_batches(pieces, empty.schema)
            return cls(snapshot.header, "", spark.createDataFrame(table))
        try:
            with reporting():
                frame = spark.read.parquet(re.sub(r"[][{}*?]", r"\\\g<0>", snapshot.location))
                whole = frame.count() == snapshot.rows
        except CheckError:
            whole = False
        if not whole:
            raise lost(snapshot)
        return cls(snapshot.header, snapshot.location, frame)

    def labelled(self, labels: Mapping[str, Labelling]) -> DataFrame:
        """With a column for each of `labels`."""
        schema = self.schema

        def label(batches: Batches) -> Batches:
            for batch in batches:
                rows = unpacked(batch, schema)
                added = [np.asarray(each(rows), np.uint64) for each in labels.values()]
                yield pa.record_batch([*rows.columns, *added], [*schema.names, *labels])

        added = [(name, pa.uint64()) for name in labels]
        return mapped(self.frame, label, pa.schema([*schema, *added]))

    def select(self, where: Callable[[pa.Table], Mask] | None = None) -> Features:
        header, found = self.header, Collection(FEATURE)
        for part in answers(self.frame, lambda batches: spooled(header, batches).select(where)):
            found.extend(part)
        return Features(found.features().total, found.features().table.sort_by("row"))

    def holds(self, keys: Labels) -> Mask:
        header, held = self.header, np.zeros(len(keys), np.bool_)

        def among(batches: Batches) -> Labels:
            return keys[spooled(header, batches).holds(keys)]

        for part in answers(self.frame.where("key != 0"), among):
            held |= is_in(keys, part)
        return held

    def bad_ids(self) -> Features:
        if not self.header.id_columns:
            return spooled(self.header, []).bad_ids()
        return self._on(self._repeating("key").union(self.frame.where("key = 0")), Snapshot.bad_ids)

    def repeated_shapes(self) -> Features:
        both = reduce(DataFrame.union, map(self._repeating, ("shape_a", "shape_b")))
        return self._on(both.dropDuplicates(["row"]), Snapshot.repeated_shapes)

    def repeated_rows(self) -> int:
        shaped = self.labelled({"whole": whole_rows, "shaped": has_shape}).where("shaped = 1")
        with reporting():
            [[repeats]] = shaped.selectExpr("count(*) - count(DISTINCT whole)").collect()
        return int(repeats)

    def _repeating(self, name: str) -> DataFrame:
        counted = self.frame.where(f"{name} != 0").groupBy(name).count()
        repeated = counted.where(functions.col("count") > 1)
        return self.frame.join(repeated, name, "left_semi").select(*self.schema.names)

    def _on(self, rows: DataFrame, ask: Callable[[Snapshot], Features]) -> Features:
        header = self.header
        found: Features = in_one_task(rows, ["row"], lambda batches: ask(spooled(header, batches)))
        return found
