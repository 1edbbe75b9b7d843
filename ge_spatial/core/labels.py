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
Places = NDArray[np.int32]
"""Positions in an array or a snapshot. They are 32 bits wide to save memory."""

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


def places_of(mask: Mask) -> Places:
    return np.flatnonzero(mask).astype(np.int32)


def find(wanted: Labels, among: Labels) -> Places:
    """For each wanted label, a place in `among` that has it, or -1."""
    found = np.full(len(wanted), -1, np.int32)
    if len(wanted) and len(among):
        bits = (len(among) * 3 // 2).bit_length()
        slots = np.full(1 << bits, -1, np.int32)
        both = (np.require(labels, requirements="CW") for labels in (wanted, among))
        _find(*both, slots, np.uint64(64 - bits), found)
    return found


def is_in(wanted: Labels, among: Labels) -> Mask:
    return find(wanted, among) >= 0


def repeats(labels: Labels) -> Labels:
    """The label of each row that has the label of an earlier one."""
    ordered = np.sort(labels)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def ranks(labels: Labels) -> NDArray[np.uint32]:
    """For each row, how many rows before it have its label."""
    order = places_of(is_in(labels, repeats(labels)))
    order = order[np.argsort(labels[order], kind="stable")]
    steps, ordered = np.arange(len(order), dtype=np.uint32), labels[order]
    result = np.zeros(len(labels), np.uint32)
    result[order] = steps - np.maximum.accumulate(steps * (ordered != np.roll(ordered, 1)))
    return result


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _find(wanted: Any, among: Any, slots: Any, shift: Any, found: Any) -> None:
    last = len(slots) - 1
    for place in range(len(among)):
        slot = np.int64((among[place] * _ODD) >> shift)
        while slots[slot] >= 0 and among[slots[slot]] != among[place]:
            slot = (slot + 1) & last
        slots[slot] = place
    # Deliveries mostly keep their order, so the place after the last one found is tried first.
    guess = 0
    for row in range(len(wanted)):
        place = guess
        if place == len(among) or among[place] != wanted[row]:
            slot = np.int64((wanted[row] * _ODD) >> shift)
            while slots[slot] >= 0 and among[slots[slot]] != wanted[row]:
                slot = (slot + 1) & last
            place = slots[slot]
        if place >= 0:
            found[row], guess = place, place + 1
