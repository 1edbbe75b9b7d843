"""Centroids gathered into a bounded number of grid cells, in whole numbers so that sums are exact.

The grid is the finest on which the centroids fill at most `MAX_CELLS` cells. That depends only on
the centroids, never on how they were split into batches.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ge_spatial.core.compiling import kernel
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry.machine import fold

MAX_CELLS = 2**14
_UNIT = 2.0**-26
_FARTHEST = 2.0**62 * _UNIT
_HALF = 31
_COLUMN, _ROW, _COUNT, _SUMS = 0, 1, 2, 3
"""After the count come the sums of x and of y, each as its high and its low `_HALF` bits."""
_K1, _K2 = np.uint64(0xB7E151628AED2A6B), np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Cells:
    level: int = 0
    """A cell is 2 ** level units wide."""
    table: Array = field(default_factory=lambda: np.empty((7, 0), np.int64))

    @classmethod
    def of(cls, x: Array, y: Array) -> Cells:
        usable = (np.abs(x) < _FARTHEST) & (np.abs(y) < _FARTHEST)
        if not usable.all():
            x, y = x[usable], y[usable]
        table = np.empty((7, len(x)), np.int64)
        table[_COLUMN], table[_ROW], table[_COUNT] = np.rint(x / _UNIT), np.rint(y / _UNIT), 1
        np.right_shift(table[:_COUNT], _HALF, out=table[_SUMS::2])
        np.bitwise_and(table[:_COUNT], 2**_HALF - 1, out=table[_SUMS + 1 :: 2])
        return _gathered(0, table, likely=64)

    def __add__(self, other: Cells) -> Cells:
        fine, coarse = sorted((self, other), key=lambda cells: cells.level)
        table = np.concatenate([fine.table, coarse.table], axis=1)
        table[:_COUNT, : fine.table.shape[1]] >>= coarse.level - fine.level
        return _gathered(coarse.level, table, likely=0)

    def means(self) -> tuple[Array, Array, Array]:
        """The mean x, the mean y and the count of each cell, always in the same order."""
        table = self.table[:, np.lexsort(self.table[:_COUNT])]
        x, y = (table[_SUMS::2] * 2.0**_HALF + table[_SUMS + 1 :: 2]) * _UNIT / table[_COUNT]
        return x, y, table[_COUNT]


def _gathered(level: int, table: Array, likely: int) -> Cells:
    """Finds the least shift that fits, by bisection after a look at the likely one."""
    if not table.shape[1]:
        return Cells(level, table)
    slots = np.empty(4 << min(table.shape[1], MAX_CELLS).bit_length(), np.int16)
    cells = np.empty((min(table.shape[1], MAX_CELLS), 7), np.int64)
    width = max(int(side.max()) - int(side.min()) for side in table[:_COUNT])
    low, high = 0, (width // 64).bit_length() if table.shape[1] > MAX_CELLS else 0
    guesses = [likely, likely + 1] if likely < high else [high - 2, high - 1, high - 3]
    while low < high:
        shift = next((guess for guess in guesses if low <= guess < high), (low + high) // 2)
        fits = _gather(table, shift, False, slots, cells) >= 0
        low, high = (low, shift) if fits else (shift + 1, high)
    count = _gather(table, high, True, slots, cells)
    return Cells(level + high, np.ascontiguousarray(cells[:count].T))


@kernel
def _gather(table: Array, shift: int, summing: bool, slots: Array, cells: Array) -> int:
    """How many cells are filled, or -1 if there is no room for them."""
    for slot in range(len(slots)):
        slots[slot] = -1
    count, mask = 0, len(slots) - 1
    for index in range(table.shape[1]):
        column, row = table[_COLUMN, index] >> shift, table[_ROW, index] >> shift
        slot = fold(np.uint64(column) ^ _K1, np.uint64(row) ^ _K2) & mask
        cell = slots[slot]
        while cell >= 0 and (cells[cell, _COLUMN] != column or cells[cell, _ROW] != row):
            slot = (slot + 1) & mask
            cell = slots[slot]
        if cell < 0:
            if count == len(cells):
                return -1
            slots[slot], cell, count = count, count, count + 1
            cells[cell, _COLUMN], cells[cell, _ROW] = column, row
            for part in range(_COUNT, 7):
                cells[cell, part] = 0
        if summing:
            for part in range(_COUNT, 7):
                cells[cell, part] += table[part, index]
    return count
