"""The `missing` column of a snapshot: a bit for each field that a row needs and lacks."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.labels import Labels, label_of

Bits = NDArray[np.uint8]
"""A row for each feature. Field `i` is bit `i % 8` of byte `i // 8`."""

_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


def bits_type(fields: int) -> pa.DataType:
    return pa.binary(max(1, -(-fields // 8)))


def to_arrow(bits: Bits) -> pa.Array:
    bits = np.ascontiguousarray(bits) if bits.shape[1] else np.zeros((len(bits), 1), np.uint8)
    return pa.Array.from_buffers(pa.binary(bits.shape[1]), len(bits), [None, pa.py_buffer(bits)])


def bits_of(rows: pa.RecordBatch) -> Bits:
    array = rows.column("missing")
    width = array.type.byte_width
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    return data[array.offset * width : (array.offset + len(array)) * width].reshape(-1, width)


def count_bits(bits: Bits) -> NDArray[np.int64]:
    """How many rows have each bit set."""
    counts = [np.bincount(byte, minlength=256) @ _BITS_OF_BYTE for byte in bits.T]
    return np.concatenate(counts).astype(np.int64)


class GapLabels:
    """Labels rows by which of the `chosen` fields they lack, wherever those stand among `names`."""

    def __init__(self, names: Sequence[str], chosen: Collection[str]) -> None:
        labels = np.zeros(bits_type(len(names)).byte_width * 8, np.uint64)
        labels[: len(names)] = [label_of(n.casefold()) if n in chosen else 0 for n in names]
        self._by_byte = labels.reshape(-1, 8) @ _BITS_OF_BYTE.T.astype(np.uint64)

    def __call__(self, rows: pa.RecordBatch) -> Labels:
        result = np.zeros(rows.num_rows, np.uint64)
        for labels, byte in zip(self._by_byte, bits_of(rows).T, strict=True):
            if byte.any():
                result += labels.take(byte)
        return result
