"""Proofs that easy shapes are valid, which spare GEOS the work. Nothing is ever proved invalid.

Polygons are proved when no ring touches itself or another, and the rings nest properly. Every test
allows for rounding, and gives up where the answer is too close to call.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import wkb
from ge_spatial.core.geometry.machine import read_float
from ge_spatial.core.geometry.wkb import Outline

MAX_VERTICES = 2**20
"""Larger shapes go to GEOS, which bounds the memory that a proof needs."""
_EFFORT = 200
"""Steps for each vertex before giving up, so that no shape takes quadratic time."""

_VERTEX = np.dtype([("x", "f8"), ("y", "f8"), ("ring", "i8")])
_RING = np.dtype([("first", "i8"), ("last", "i8"), ("shell", "i8"), ("simple", "?")], align=True)
_BOX = np.dtype([("west", "f8"), ("south", "f8"), ("east", "f8"), ("north", "f8")])


def prove(plain: Outline, rows: Array, vertices: Array) -> NDArray[np.bool_]:
    """Which of these rows, which have so many vertices, are certainly valid."""
    room = min(int(vertices.max(initial=0)), MAX_VERTICES) + 1
    proved = np.zeros(len(rows), np.bool_)
    scratch = np.empty(room, _VERTEX), np.empty(room, _RING), np.empty(4 * room, _BOX)
    _prove(plain.data, plain.heads, plain.nodes, rows, *scratch, np.empty(256, np.int64), proved)
    return proved


@kernel
def _prove(
    data: Array,
    heads: Array,
    nodes: Array,
    rows: Array,
    points: Array,
    rings: Array,
    boxes: Array,
    stack: Array,
    proved: Array,
) -> None:
    """A collection's polygons are held to a multipolygon's rules, which are stricter."""
    for place in range(len(rows)):
        head = heads[rows[place]]
        total: Any = np.int64(0)  # a literal 0 would have the steps compiled twice
        sound, simple, count, shell = True, True, total, total
        for index in range(head["first"], head["stop"]):
            node = nodes[index]
            at, stride, swap, role = node["at"], node["stride"], node["big_endian"], node["role"]
            if not stride:
                continue
            if total + node["count"] > len(points):
                sound = False
                break
            end, x0, y0, sum_x, sum_y = total, math.nan, math.nan, 0.0, 0.0
            for _ in range(node["count"]):
                x, y, at = read_float(data, at, swap), read_float(data, at + 8, swap), at + stride
                sound &= abs(x) + abs(y) < 1e100
                if x != x0 or y != y0:
                    point = points[end]
                    point["x"], point["y"], point["ring"] = x, y, count
                    end, x0, y0, sum_x, sum_y = end + 1, x, y, sum_x + x, sum_y + y
            if role == wkb.WHOLE:
                sound &= node["kind"] == wkb.POINT or end - total != 1
                continue
            if end - total < 4 or x0 != points[total]["x"] or y0 != points[total]["y"]:
                sound = False
                break
            shell = count if role == wkb.SHELL else shell
            ring, corners = rings[count], end - total - 1
            ring["first"], ring["last"], ring["shell"] = total, end - 1, shell
            x, y = (sum_x - x0) / corners, (sum_y - y0) / corners
            ring["simple"] = _is_star(points, total, end - 1, x, y)
            simple &= ring["simple"]
            total, count = end, count + 1
        if sound and (count > 1 or not simple):
            leaves = _build_tree(points, total, boxes)
            sound = _edges_are_apart(points, rings, boxes, leaves, stack)
            if sound and count > 1:
                sound = _rings_nest(points, rings, count, boxes, leaves)
        proved[place] = sound


@step
def _side(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> int:
    """1 if the point is left of a to b, -1 if right, and 0 if rounding could have decided it.

    The determinant's error is under 4e-16 of its terms (Shewchuk, 1997), unless they underflow.
    """
    left, right = (ax - x) * (by - y), (ay - y) * (bx - x)
    doubt = 1e-14 * (abs(left) + abs(right)) + 1e-200
    return int(left - right > doubt) - int(right - left > doubt)


@step
def _is_star(points: Array, first: int, last: int, x: float, y: float) -> bool:
    """Whether the ring goes round the point just once and never turns back, so is simple."""
    turn = rises = 0
    for index in range(first, last):
        a, b = points[index], points[index + 1]
        turn += _side(a["x"], a["y"], b["x"], b["y"], x, y)
        rises += (a["y"] <= y) & (y < b["y"])
    return rises == 1 and abs(turn) == last - first


@step
def _build_tree(points: Array, total: int, boxes: Array) -> int:
    """Box n holds boxes 2n and 2n + 1. Returns the number of the first edge's box."""
    leaves = 4
    while leaves < total - 1:
        leaves *= 2
    for index in range(leaves):
        box = boxes[leaves + index]
        if index + 1 < total and points[index]["ring"] == points[index + 1]["ring"]:
            a, b = points[index], points[index + 1]
            box["west"], box["east"] = _least(a["x"], b["x"]), _most(a["x"], b["x"])
            box["south"], box["north"] = _least(a["y"], b["y"]), _most(a["y"], b["y"])
        else:
            box["west"] = box["south"] = math.inf
            box["east"] = box["north"] = -math.inf
    for index in range(leaves - 1, 0, -1):
        box, a, b = boxes[index], boxes[2 * index], boxes[2 * index + 1]
        box["west"], box["east"] = _least(a["west"], b["west"]), _most(a["east"], b["east"])
        box["south"], box["north"] = _least(a["south"], b["south"]), _most(a["north"], b["north"])
    return leaves


@step
def _least(a: float, b: float) -> float:
    return a if a < b else b


@step
def _most(a: float, b: float) -> float:
    return a if a > b else b


@step
def _edges_are_apart(points: Array, rings: Array, boxes: Array, leaves: int, stack: Array) -> bool:
    """Walks down every pair of boxes that overlap. The stack holds the pairs still to visit."""
    effort, top, stack[0], stack[1] = _EFFORT * leaves, 2, 1, 1
    while top:
        top, effort = top - 2, effort - 1
        one, other = stack[top], stack[top + 1]
        if not effort:
            return False
        if one >= leaves:
            if one != other and not _are_apart(points, rings, one - leaves, other - leaves):
                return False
            continue
        if one == other:
            first, stop = one, one + 1
            while first < leaves:
                first, stop = 2 * first, 2 * stop
            ring = rings[points[first - leaves]["ring"]]
            if ring["simple"] and stop - leaves <= ring["last"] + 1:
                continue
        for pair in range(4):
            low, high = 2 * one + (pair >> 1), 2 * other + (pair & 1)
            a, b = boxes[low], boxes[high]
            across = (a["west"] <= b["east"]) & (b["west"] <= a["east"])
            up = (a["south"] <= b["north"]) & (b["south"] <= a["north"])
            stack[top], stack[top + 1] = low, high
            top += 2 * (across & up & (low + (low >= leaves) <= high))
    return True


@step
def _are_apart(points: Array, rings: Array, one: int, other: int) -> bool:
    """Whether two edges, of which `one` is the earlier, share at most the corner between them."""
    ring = rings[points[one]["ring"]]
    closing = one == ring["first"] and other + 1 == ring["last"]
    neighbours = closing or other == one + 1
    if closing:
        one, other = other, one
    ax, ay, bx, by = points[one]["x"], points[one]["y"], points[one + 1]["x"], points[one + 1]["y"]
    cx, cy = points[other]["x"], points[other]["y"]
    dx, dy = points[other + 1]["x"], points[other + 1]["y"]
    side = _side(ax, ay, bx, by, dx, dy)
    if neighbours:
        return side != 0 or (bx - ax) * (dx - cx) + (by - ay) * (dy - cy) > 0
    if side * _side(ax, ay, bx, by, cx, cy) > 0:
        return True
    return _side(cx, cy, dx, dy, ax, ay) * _side(cx, cy, dx, dy, bx, by) > 0


@step
def _rings_nest(points: Array, rings: Array, count: int, boxes: Array, leaves: int) -> bool:
    """Counts the edges east of a vertex of each ring, given that no two rings touch.

    A hole must be inside its shell and outside the shell's other holes, and a shell outside other
    polygons. Odd or even is enough: wherever a ring is wrongly two deep, another is one deep.
    """
    effort = _EFFORT * leaves
    for number in range(count):
        shell, start = rings[number]["shell"], points[rings[number]["first"]]
        x, y, at, in_shell, in_other = start["x"], start["y"], 1, False, False
        while at:
            box, effort = boxes[at], effort - 1
            if not effort:
                return False
            if box["east"] >= x and box["south"] <= y < box["north"]:
                if at < leaves:
                    at *= 2
                    continue
                a, b = points[at - leaves], points[at - leaves + 1]
                kin = rings[a["ring"]]["shell"] == shell
                if a["ring"] != number and kin != (shell == number):
                    side = _side(a["x"], a["y"], b["x"], b["y"], x, y)
                    if not side:
                        return False
                    if (side > 0) == (b["y"] > a["y"]):
                        in_shell ^= a["ring"] == shell
                        in_other ^= a["ring"] != shell
            while at & 1:
                at >>= 1
            at += at > 0
        if in_other or in_shell == (shell == number):
            return False
    return True
