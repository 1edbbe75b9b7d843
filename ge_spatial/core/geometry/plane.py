"""Bounds, centroids, areas and lengths in the plane. Vertices that are not finite are skipped."""

from __future__ import annotations

import math

import numpy as np

from ge_spatial.core.compiling import kernel
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import wkb
from ge_spatial.core.geometry.machine import read_float
from ge_spatial.core.geometry.wkb import Outline

X, Y, XMIN, YMIN, XMAX, YMAX, AREA, VERTICES = range(8)


def figures_of(outline: Outline) -> Array:
    """A row for each of the figures above, and a column for each geometry."""
    # Rows that lay a power of two apart would fight over the processor's cache.
    figures = np.empty((VERTICES + 1, len(outline.heads) + 24))
    _figures(outline.data, outline.heads, outline.nodes, figures)
    return figures[:, : len(outline.heads)]


def lengths_of(outline: Outline, stretch: Array) -> Array:
    """The length of each geometry's lines, under its own `Crs.stretch`."""
    lengths = np.zeros(len(outline.heads))
    _lengths(outline.data, outline.heads, outline.nodes, np.ascontiguousarray(stretch), lengths)
    return lengths


@kernel
def _figures(data: Array, heads: Array, nodes: Array, out: Array) -> None:
    for row in range(len(heads)):
        xmin = ymin = math.inf
        xmax = ymax = -math.inf
        ox = oy = math.nan  # sums are taken from the first vertex, which keeps their digits
        vertices, dimension, weight, sum_x, sum_y = 0, -1, 0.0, 0.0, 0.0
        for index in range(heads[row]["first"], heads[row]["stop"]):
            node = nodes[index]
            at, stride, swap, role = node["at"], node["stride"], node["big_endian"], node["role"]
            if not stride:
                continue
            vertices += node["count"]
            rank = 2 if role != wkb.WHOLE else node["kind"] - wkb.POINT
            mass = moment_x = moment_y = x0 = y0 = 0.0
            begun = False
            for _ in range(node["count"]):
                x, y, at = read_float(data, at, swap), read_float(data, at + 8, swap), at + stride
                if not abs(x) + abs(y) < math.inf:
                    continue
                xmin, xmax = x if x < xmin else xmin, x if x > xmax else xmax
                ymin, ymax = y if y < ymin else ymin, y if y > ymax else ymax
                if ox != ox:
                    ox, oy = x, y
                x, y = x - ox, y - oy
                if begun:
                    if rank == 2:
                        part = x0 * y - x * y0
                    else:
                        part = math.sqrt((x - x0) * (x - x0) + (y - y0) * (y - y0))
                    mass += part
                    moment_x, moment_y = moment_x + part * (x0 + x), moment_y + part * (y0 + y)
                elif not rank:
                    mass, moment_x, moment_y = 1.0, x, y
                x0, y0, begun = x, y, True
            if mass and rank >= dimension:
                if rank > dimension:
                    dimension, weight, sum_x, sum_y = rank, 0.0, 0.0, 0.0
                sign = -1.0 if (mass < 0) != (role == wkb.HOLE) else 1.0
                weight += sign * mass
                sum_x, sum_y = sum_x + sign * moment_x, sum_y + sign * moment_y
        x, y = ox + sum_x / (weight * (dimension + 1)), oy + sum_y / (weight * (dimension + 1))
        if ox != ox:
            xmin = ymin = xmax = ymax = math.nan
        if not (xmin <= x <= xmax and ymin <= y <= ymax):  # collapsed, or its lobes cancel out
            x, y = xmin / 2 + xmax / 2, ymin / 2 + ymax / 2
        out[X, row], out[Y, row], out[VERTICES, row] = x, y, vertices
        out[XMIN, row], out[YMIN, row], out[XMAX, row], out[YMAX, row] = xmin, ymin, xmax, ymax
        out[AREA, row] = abs(weight) / 2 if dimension == 2 else 0.0


@kernel
def _lengths(data: Array, heads: Array, nodes: Array, stretch: Array, out: Array) -> None:
    for row in range(len(heads)):
        xx, xy, yy, total = stretch[0, row], stretch[1, row], stretch[2, row], 0.0
        for index in range(heads[row]["first"], heads[row]["stop"]):
            node = nodes[index]
            if node["kind"] != wkb.LINE or node["role"] != wkb.WHOLE:
                continue
            at, swap, x0, y0 = node["at"], node["big_endian"], math.nan, math.nan
            for _ in range(node["count"]):
                x, y = read_float(data, at, swap), read_float(data, at + 8, swap)
                dx, dy = x - x0, y - y0
                square = xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy
                if 0 < square < math.inf:
                    total += math.sqrt(square)
                x0, y0, at = x, y, at + node["stride"]
        out[row] = total
