"""Hashes of shapes. Stores keep them for years, so their values must never change.

A path's digest is a sum over its edges, and a shape's is a sum over its paths. Sums ignore order,
so the start vertex, the winding and the order of rings and parts make no difference.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import wkb
from ge_spatial.core.geometry.machine import bits_of, fold, fused, read_float, read_word
from ge_spatial.core.geometry.wkb import Outline

U = np.uint64
_K1, _K2, _K3 = U(0xB7E151628AED2A6B), U(0x9E3779B97F4A7C15), U(0x6A09E667F3BCC909)
_STAGGER = 1 / 22
"""The second grid's lines miss every number that has only a few more digits than the grid."""


def exact_hashes(outline: Outline) -> Array:
    hashes = np.empty(len(outline.heads), U)
    _hash_bytes(outline.offsets, outline.data, hashes)
    return hashes


def shape_digests(
    outline: Outline, grid: float, height_grid: float, directed: bool, measures: bool
) -> Array:
    """Two rows, one for each grid. A geometry with no vertices has 0."""
    digests = np.empty((2, len(outline.heads)), U)
    across, up = (float(f"{1 / size:.12g}") for size in (grid, height_grid))
    _digest(outline.data, outline.heads, outline.nodes, across, up, directed, measures, digests)
    return digests


@kernel
def _hash_bytes(offsets: Array, data: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        state, one, other = fold(U(end - at) ^ _K1, _K2), U(0), U(0)
        if end - at >= 16:
            while at < end - 16:
                one, other = read_word(data, at, False), read_word(data, at + 8, False)
                state, at = fold(one ^ _K1, other ^ state), at + 16
            one, other = read_word(data, end - 16, False), read_word(data, end - 8, False)
        else:
            while at < end:
                one, other, at = one << U(8) | other >> U(56), other << U(8) | data[at], at + 1
        hashes[row] = fold(fold(one ^ _K1, other ^ state) ^ _K3, _K2)


@step
def _cells(value: float, scale: float) -> tuple[Any, Any]:
    """The cell on each grid. On the first, a tie falls as it does when the number is printed."""
    scaled = value * scale if value == value else math.inf
    nearest = np.rint(scaled)
    if abs(scaled - nearest) == 0.5:
        error = fused(value, scale, -scaled)
        if error:
            nearest = scaled + (0.5 if error > 0 else -0.5)
    return bits_of(nearest + 0.0), bits_of(np.floor(scaled + _STAGGER))


@kernel
def _digest(
    data: Array,
    heads: Array,
    nodes: Array,
    across: float,
    up: float,
    directed: bool,
    measures: bool,
    out: Array,
) -> None:
    for row in range(len(heads)):
        shape_a = shape_b = shell_a = shell_b = U(0)
        for index in range(heads[row]["first"], heads[row]["stop"]):
            node = nodes[index]
            at, stride, swap, role = node["at"], node["stride"], node["big_endian"], node["role"]
            if not stride or not node["count"]:
                continue
            skew = _K3 - U(1) if directed and role == wkb.WHOLE else U(0)
            path_a = path_b = last_a = last_b = U(0)
            for _ in range(node["count"]):
                xa, xb = _cells(read_float(data, at, swap), across)
                ya, yb = _cells(read_float(data, at + 8, swap), across)
                a, b = fold(xa ^ _K1, ya ^ _K2), fold(xb ^ _K1, yb ^ _K2)
                if node["z"]:
                    z = read_float(data, at + 16, swap)
                    za, zb = _cells(z if z == z else 0.0, up)  # formats pad with 0 or NaN
                    a, b = a ^ fold(za, _K3), b ^ fold(zb, _K3)
                if measures and stride > 16 + 8 * node["z"]:
                    ma, mb = _cells(read_float(data, at + stride - 8, swap), 1e6)
                    a, b = a ^ fold(ma, _K1), b ^ fold(mb, _K1)
                path_a, path_b = path_a + fold(last_a, a ^ skew), path_b + fold(last_b, b ^ skew)
                last_a, last_b, at = a, b, at + stride
            if node["count"] == 1:
                path_a, path_b = last_a, last_b
            if role != wkb.HOLE:
                shell_a = shell_b = U(node["kind"] + 4 * role)
            path_a, path_b = fold(path_a + shell_a, _K2), fold(path_b + shell_b, _K2)
            if role == wkb.SHELL:
                shell_a, shell_b = path_a, path_b
            shape_a, shape_b = shape_a + path_a, shape_b + path_b
        out[0, row], out[1, row] = shape_a, shape_b
