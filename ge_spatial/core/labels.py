"""Columns of 64-bit hashes that label rows: combining them, and finding the equal ones."""

from __future__ import annotations

import hashlib
from typing import Any

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Labels = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def column(rows: pa.RecordBatch | pa.Table, name: str) -> NDArray[Any]:
    return np.asarray(rows.column(name))


def combine(*parts: Labels) -> Labels:
    """One well-spread label for each row, which depends on every part and on their order."""
    result = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        result += part
        result *= _ODD
        result ^= result >> _HALF
    result *= _ODD
    return result


def label_of(text: str) -> np.uint64:
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def groups(labels: Labels) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each row, the first row with its label, and how many rows before it have that label."""
    first, rank, seen = (np.zeros(len(labels), np.int32) for _ in range(3))
    bits = max(len(labels) * 3 // 2, 1).bit_length()
    slots = np.full(1 << bits, -1, np.int32)
    _group(np.require(labels, requirements="CW"), slots, np.uint64(64 - bits), first, rank, seen)
    return first, rank


def count_repeats(labels: Labels) -> int:
    """How many rows have the label of an earlier one."""
    ordered = np.sort(labels)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _group(labels: Any, slots: Any, shift: Any, first: Any, rank: Any, seen: Any) -> None:
    last = len(slots) - 1
    for row in range(len(labels)):
        slot = np.int64((labels[row] * _ODD) >> shift)
        while slots[slot] >= 0 and labels[slots[slot]] != labels[row]:
            slot = (slot + 1) & last
        if slots[slot] < 0:
            slots[slot] = row
        head = slots[slot]
        first[row] = head
        rank[row] = seen[head]
        seen[head] += 1
