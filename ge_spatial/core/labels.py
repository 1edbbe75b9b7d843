"""Columns of 64-bit hashes that label rows: combining them, and finding the equal ones."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.compiling import kernel, step

Labels = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]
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
        _mix(result, np.broadcast_to(part, result.shape).astype(np.uint64))
    result *= _ODD
    return result


def label_of(text: str) -> np.uint64:
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def places_of(mask: Mask) -> Places:
    return np.flatnonzero(mask).astype(np.int32)


class Lookup:
    """A hash table of labels, for asking many times. Safe on threads."""

    def __init__(self, labels: Labels) -> None:
        bits = (len(labels) * 3 // 2 + 1).bit_length()
        slots = np.full(1 << bits, -1, np.int32)
        self._table = np.require(labels, requirements=["C", "W"]), slots, np.uint64(64 - bits)
        again = np.zeros(len(labels), np.bool_)
        _fill(*self._table, again)
        self.repeats = labels[again]
        """The label of each row that has the label of an earlier one."""

    def find(self, wanted: Labels) -> Places:
        """For each wanted label, the first place that has it, or -1."""
        found = np.empty(len(wanted), np.int32)
        _find(
            *self._table, not len(self.repeats), np.require(wanted, requirements=["C", "W"]), found
        )
        return found


def find(wanted: Labels, among: Labels) -> Places:
    if len(wanted) and len(among):
        return Lookup(among).find(wanted)
    return np.full(len(wanted), -1, np.int32)


def is_in(wanted: Labels, among: Labels) -> Mask:
    return find(wanted, among) >= 0


def repeats(labels: Labels) -> Labels:
    return Lookup(labels).repeats


def ranks(labels: Labels) -> NDArray[np.uint32]:
    """For each row, how many rows before it have its label."""
    order = places_of(is_in(labels, repeats(labels)))
    order = order[np.argsort(labels[order], kind="stable")]
    steps, ordered = np.arange(len(order), dtype=np.uint32), labels[order]
    result = np.zeros(len(labels), np.uint32)
    result[order] = steps - np.maximum.accumulate(steps * (ordered != np.roll(ordered, 1)))
    return result


@kernel
def _mix(result: Any, part: Any) -> None:
    for row in range(len(result)):
        mixed = (result[row] + part[row]) * _ODD
        result[row] = mixed ^ (mixed >> _HALF)


@kernel
def _fill(labels: Any, slots: Any, shift: Any, again: Any) -> None:
    for place in range(len(labels)):
        slot = _slot(labels, slots, shift, labels[place])
        if slots[slot] < 0:
            slots[slot] = place
        else:
            again[place] = True


@kernel
def _find(labels: Any, slots: Any, shift: Any, distinct: bool, wanted: Any, found: Any) -> None:
    # Deliveries mostly keep their order, so the place after the last one found is tried first.
    guess = 0
    for row in range(len(wanted)):
        place = guess
        if not (distinct and place < len(labels) and labels[place] == wanted[row]):
            place = slots[_slot(labels, slots, shift, wanted[row])]
        found[row] = place
        if place >= 0:
            guess = place + 1


@step
def _slot(labels: Any, slots: Any, shift: Any, label: Any) -> Any:
    """The slot that holds the label, or the empty one where it would go."""
    slot = np.int64((label * _ODD) >> shift)
    while slots[slot] >= 0 and labels[slots[slot]] != label:
        slot = (slot + 1) & (len(slots) - 1)
    return slot
