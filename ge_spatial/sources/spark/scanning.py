"""The scan inside `mapInArrow`: each partition gives its snapshot rows, and then its tally."""

from __future__ import annotations

import pickle
import weakref

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions

from ge_spatial.core.errors import CheckError
from ge_spatial.core.scan import Measurement, Measurer, measurement_of, numbered
from ge_spatial.core.scan.lists import Lists
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.sources.spark import SparkLayer
from ge_spatial.sources.spark.exchange import Batches, mapped, release, reporting, unpickled
from ge_spatial.sources.spark.snapshot import SparkSnapshot


def scan_on_spark(
    layer: SparkLayer, settings: ScanSettings, reference: Snapshot | None, location: str
) -> Measurement:
    """The snapshot is written to `location`, unless that is empty."""
    if settings.keep:
        raise CheckError(
            "The suite has an expectation that needs all the shapes on one machine: one on "
            "topology, relations, a register of features or an extent's count. Spark cannot give "
            "that. Move it to a suite that reads the layer's files."
        )
    source, geometry, wanted = layer.source, layer.geometry, layer.wanted
    names = layer.frame.columns
    plainly_named = layer.frame.toDF(*(f"c{place}" for place in range(len(names))))  # no dots
    measurer = Measurer(source, settings, reference)
    schema = pa.schema([*measurer.schema, ("partition", pa.int32()), ("tally", pa.binary())])

    def measure(batches: Batches) -> Batches:
        task = TaskContext.get()
        assert task
        tally, lists, done = measurer.empty(), Lists(source, settings), 0
        named = (each.rename_columns(names) for each in batches)
        for start, batch in numbered(geometry.convert(each, wanted) for each in named):
            measured, done = measurer.measure(batch, start), start + batch.num_rows
            tally += measured.tally
            lists.add(measured)
            count = measured.piece.num_rows
            added = [pa.repeat(pa.scalar(task.partitionId(), pa.int32()), count), pa.nulls(count)]
            yield pa.record_batch([*measured.piece.columns, *added], schema.names).cast(schema)
        told = pickle.dumps((task.partitionId(), done, tally, lists))
        yield pa.RecordBatch.from_pylist([{"tally": told}], schema)

    tally, lists = measurer.empty(), Lists(source, settings)
    with reporting():
        scanned = mapped(plainly_named, measure, schema).persist()
        scanned.count()  # all partitions at once
        starts, done = {-1: 0}, 0
        for partition, rows, own, listed in unpickled(scanned.where("tally IS NOT NULL"), "tally"):
            tally += own
            lists.extend(listed, done)
            starts[partition], done = done, done + rows
        firsts = functions.lit([starts.get(number, 0) for number in range(max(starts) + 2)])
        row = (functions.col("row") + firsts[functions.col("partition")]).cast("int")
        frame = scanned.where("tally IS NULL").withColumn("row", row).select(*measurer.schema.names)
        if location:
            frame.write.parquet(location)
    snapshot = SparkSnapshot(measurer.header(tally), location, frame)
    weakref.finalize(snapshot, release, scanned).atexit = False
    return measurement_of(measurer, tally, lists, snapshot)
