"""A projection's scale and range for many features, from PROJ's answers at a few places."""

from __future__ import annotations

import threading

import numpy as np

from ge_spatial.core.compiling import kernel
from ge_spatial.core.crs import Crs
from ge_spatial.core.fields.arrays import Array

_SPACING = 2.0**17
"""Metres between the nodes of the lattice."""
_REACH = 512
"""Nodes on each side of the origin. False eastings with a zone's number fit within it."""
_SIDE = 2 * _REACH
_CORNERS = np.array([[0], [1], [_SIDE], [_SIDE + 1]])
_UNSEEN, _OUTSIDE, _INSIDE, _SMOOTH, _MIXED = range(5)
"""What is known of a cell's range, and of its scale."""


class Ground:
    """Gives what `Crs` gives. Where a cell's corners disagree, PROJ is asked about each feature."""

    def __init__(self, crs: Crs) -> None:
        self._crs = crs
        self._projected = crs.unit == "m" and not crs.geographic
        self._spacing = _SPACING * crs.metre
        self._lock = threading.Lock()
        self._range = np.zeros(_SIDE**2, np.int8)
        self._scale = np.zeros(_SIDE**2, np.int8)
        self._stretch = np.zeros((3, _SIDE**2))

    def __reduce__(self) -> tuple[type[Ground], tuple[Crs]]:
        return Ground, (self._crs,)

    def count_outside(self, x: Array, y: Array) -> int:
        """How many of these finite places lie outside the range of the CRS, if it has one."""
        if not self._projected or not self._crs.has_range:
            return int(np.count_nonzero(self._outside(x, y)))
        if len(x):  # nearly always, all the cells under the batch agree
            (low, high), _, _ = self._cells(*np.array([[x.min(), x.max()], [y.min(), y.max()]]))
            rows, columns = divmod(high - low, _SIDE)
            if low and high and max(rows, columns) < 32:
                box = low + np.add.outer(np.arange(rows + 1) * _SIDE, np.arange(columns + 1))
                verdict, *others = np.unique(self._verdicts(box.ravel()))
                if verdict != _MIXED and not others:
                    return len(x) if verdict == _OUTSIDE else 0
        verdicts = self._verdicts(self._cells(x, y)[0])
        outside = np.count_nonzero(verdicts == _OUTSIDE)
        if len(unsure := np.flatnonzero(verdicts == _MIXED)):
            outside += np.count_nonzero(self._outside(x[unsure], y[unsure]))
        return int(outside)

    def stretch(self, x: Array, y: Array) -> Array:
        if not self._projected:
            return self._crs.stretch(x, y)
        cells, right, up = self._cells(x, y)
        with self._lock:
            kinds = self._scale[cells]
            if len(new := np.unique(cells[kinds == _UNSEEN])):
                corners = self._crs.stretch(*self._corners(new)).reshape(3, 4, -1)
                self._stretch[:, new + _CORNERS] = corners
                even = np.ptp(corners, axis=1).max(axis=0) < 0.1 * corners[::2].min(axis=(0, 1))
                self._scale[new] = np.where(even & (new > 0), _SMOOTH, _MIXED)
                kinds = self._scale[cells]
        stretch = np.empty((3, len(cells)))
        _interpolate(self._stretch, cells, right, up, stretch)
        if len(unsure := np.flatnonzero(kinds == _MIXED)):
            stretch[:, unsure] = self._crs.stretch(x[unsure], y[unsure])
        return stretch

    def _outside(self, x: Array, y: Array) -> Array:
        inside = self._crs.in_range(x, y)
        return np.zeros(len(x), np.bool_) if inside is None else ~inside

    def _verdicts(self, cells: Array) -> Array:
        with self._lock:
            if len(new := np.unique(cells[self._range[cells] == _UNSEEN])):
                votes = self._outside(*self._corners(new)).reshape(4, -1).sum(axis=0)
                self._range[new] = np.select([votes == 0, votes == 4], [_INSIDE, _OUTSIDE], _MIXED)
                self._range[0] = _MIXED
        return np.asarray(self._range[cells])

    def _cells(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """Each place's cell, which is 0 beyond the lattice, and how far across and up it lies."""
        cells, (right, up) = np.empty(len(x), np.intp), np.empty((2, len(x)))
        _locate(np.ascontiguousarray(x), np.ascontiguousarray(y), self._spacing, cells, right, up)
        return cells, right, up

    def _corners(self, cells: Array) -> tuple[Array, Array]:
        row, column = np.divmod((cells + _CORNERS).ravel(), _SIDE)
        return (column - _REACH) * self._spacing, (row - _REACH) * self._spacing


@kernel
def _locate(x: Array, y: Array, spacing: float, cells: Array, right: Array, up: Array) -> None:
    for i in range(len(cells)):
        east, north = x[i] / spacing + _REACH, y[i] / spacing + _REACH
        column, row = np.floor(east), np.floor(north)
        within = 0 <= east < _SIDE - 1 and 0 <= north < _SIDE - 1
        cells[i] = row * _SIDE + column if within else 0
        right[i], up[i] = east - column, north - row


@kernel
def _interpolate(nodes: Array, cells: Array, right: Array, up: Array, out: Array) -> None:
    for part in range(3):
        for i in range(len(cells)):
            low, high = nodes[part, cells[i]], nodes[part, cells[i] + _SIDE]
            low += (nodes[part, cells[i] + 1] - low) * right[i]
            high += (nodes[part, cells[i] + _SIDE + 1] - high) * right[i]
            out[part, i] = low + (high - low) * up[i]
