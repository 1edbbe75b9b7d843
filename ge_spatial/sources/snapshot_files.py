"""Snapshots as Parquet, in the types that Spark has: no unsigned numbers and no fixed sizes."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from ge_spatial.core.errors import CheckError
from ge_spatial.core.snapshot import Header, Snapshot, SnapshotApart
from ge_spatial.core.streams import BATCH_BYTES, BATCH_ROWS, Spool, rebatch

_SIGNED = {pa.uint8(): pa.int8(), pa.uint32(): pa.int32(), pa.uint64(): pa.int64()}


def packed_schema(schema: pa.Schema) -> pa.Schema:
    return packed(pa.RecordBatch.from_pylist([], schema)).schema


def packed(rows: pa.RecordBatch) -> pa.RecordBatch:
    def pack(values: pa.Array) -> pa.Array:
        if values.type in _SIGNED:
            return values.view(_SIGNED[values.type])
        if pa.types.is_fixed_size_binary(values.type):
            return values.cast(pa.binary())
        return values.cast(pa.string()) if values.type == pa.large_string() else values

    return pa.record_batch(list(map(pack, rows.columns)), rows.schema.names)


def unpacked(rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [
        rows[field.name].view(field.type)
        if field.type in _SIGNED
        else rows[field.name].cast(field.type)
        for field in schema
    ]
    return pa.record_batch(columns, schema=schema)


def spooled(header: Header, batches: Iterable[pa.RecordBatch]) -> Snapshot:
    """From packed rows: all of a snapshot's, or some."""
    even, schema = rebatch(batches, BATCH_ROWS, BATCH_BYTES), header.piece_schema
    return Snapshot(header, Spool(unpacked(batch, schema) for batch in even))


def read_snapshot(apart: SnapshotApart) -> Snapshot:
    import pyarrow.dataset

    try:
        files = pyarrow.dataset.dataset(apart.location.replace("s3a://", "s3://", 1))
        snapshot = spooled(apart.header, files.to_batches())
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (OSError, pa.ArrowException):
        raise lost(apart) from None
    if snapshot.rows != apart.rows:
        raise lost(apart)
    return snapshot


def lost(apart: SnapshotApart) -> CheckError:
    return CheckError(
        f"Spark wrote the features of the reference to {apart.location}, and they cannot all be "
        "read from there. Restore that folder, or start a new history under another layer name."
    )
