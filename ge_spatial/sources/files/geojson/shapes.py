"""GeoJSON geometries as WKB, with every ring and position as it was written."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array, binary_from, frozen, text_from
from ge_spatial.core.geometry.wkb import COLLECTION, MAX_DEPTH, MULTIPOINT, NO_TYPE, POINT
from ge_spatial.sources.files.geojson.syntax import (
    CLOSE_LIST,
    COMMA,
    COORDINATES,
    GEOMETRIES,
    OPEN_LIST,
    OPEN_OBJECT,
    SPACE,
    TYPE,
    next_member,
    past_space,
    past_value,
    word,
)

_LISTS = np.array([0, 0, 1, 2, 1, 2, 3])
"""By WKB code, how many lists lie around a position."""
_FLAGS = np.array([0, 0, 0, 1000, 3000])
"""By the numbers in a position: the third is Z and the fourth is M."""
_STARTS_NUMBER = np.isin(np.arange(256), list(b"-0123456789NI"))
_GROWTH = 13
"""The most bytes of WKB for a byte of JSON: "[]," can be an empty point with Z and M."""
_NAN = np.frombuffer(np.array(np.nan, "<f8").tobytes(), np.uint8).copy()

# The counters that the steps share.
_WRITTEN, _NUMBERS, _WIDEST = range(3)


def wkb_of(data: Array, starts: Array, ends: Array) -> pa.Array:
    """Null for an empty span. What is no geometry becomes bytes that no reader accepts."""
    size = int((ends - starts).sum())
    out = np.empty(_GROWTH * size + 64, np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int64)
    digits, cuts = np.empty(size, np.uint8), np.empty(size // 2 + 2, np.int64)
    places = np.empty_like(cuts)
    work = np.zeros(3, np.int64), np.zeros((3, 2), np.int64), np.zeros((MAX_DEPTH, 3), np.int64)
    count = _write(data, frozen(starts), frozen(ends), out, offsets, (digits, cuts, places), *work)
    # Arrow rounds decimal text exactly, so the kernel only gathers the text and leaves room.
    numbers = text_from(cuts[: count + 1], digits).cast(pa.float64()).to_numpy()
    np.ndarray(len(out) - 7, "<f8", out, strides=(1,))[places[:count]] = numbers
    wkb = binary_from(offsets, out[: offsets[-1]].copy())
    missing = starts == ends
    return wkb.take(pa.array(np.arange(len(wkb)), mask=missing)) if missing.any() else wkb


@step
def _put_count(out: Array, at: int, value: int) -> int:
    for byte in range(4):
        out[at + byte] = value >> 8 * byte & 255
    return at + 4


@step
def _put_header(out: Array, at: int, code: int) -> int:
    out[at] = 1
    return _put_count(out, at + 1, code)


@step
def _coordinates(
    data: Array,
    at: int,
    code: int,
    width: int,
    out: Array,
    text: tuple[Array, Array, Array],
    state: Array,
    lists: Array,
) -> bool:
    """Writes what follows the geometry's header. `lists` is room for each open list's count."""
    digits, cuts, places = text
    written, count, depth, level, held = state[_WRITTEN], state[_NUMBERS], _LISTS[code], -1, 0
    while at < len(data):
        byte = data[at]
        if byte == OPEN_LIST and level < depth:
            level, held = level + 1, 0
            if level:
                lists[level - 1, 1] += 1
            if level == 1 and code >= MULTIPOINT:
                written = _put_header(out, written, code - 3 + _FLAGS[width])
            if level < depth:
                lists[level, 0], lists[level, 1] = written, 0
                written += 4
        elif byte == CLOSE_LIST:
            if level < depth:
                _put_count(out, lists[level, 0], lists[level, 1])
            elif held == 1 or (not held and code != POINT and code != MULTIPOINT):
                return False
            else:
                for byte_at in range(8 * max(width - held, 0)):
                    out[written] = _NAN[byte_at % 8]
                    written += 1
                state[_WIDEST] = max(state[_WIDEST], min(held, 4))
            level -= 1
            if level < 0:
                state[_WRITTEN], state[_NUMBERS] = written, count
                return True
        elif _STARTS_NUMBER[byte] and level == depth:
            cut = cuts[count]
            while at < len(data) and data[at] > SPACE and data[at] != COMMA:
                if data[at] == CLOSE_LIST:
                    break
                digits[cut] = data[at]
                cut, at = cut + 1, at + 1
            if held < width:
                places[count], cuts[count + 1] = written, cut
                written, count = written + 8, count + 1
            held += 1
            continue
        elif byte > SPACE and byte != COMMA:
            return False
        at += 1
    return False


@step
def _describe(data: Array, at: int) -> tuple[int, int]:
    """A geometry's WKB code and where its list starts. The code is 0 if it lacks either."""
    code, coordinates, geometries = 0, 0, 0
    at = at + 1 if data[at] == OPEN_OBJECT else -1
    while at >= 0:
        key, key_end, value = next_member(data, at)
        if key == key_end or value < 0:
            break
        name = word(data, key, key_end)
        if name == COORDINATES and 0 < code < COLLECTION:
            coordinates = value
            break
        at = past_value(data, value)
        code = word(data, value, at) if name == TYPE else code
        coordinates = value if name == COORDINATES else coordinates
        geometries = value if name == GEOMETRIES else geometries
    body = geometries if code == COLLECTION else coordinates
    return code if code <= COLLECTION and body and data[body] == OPEN_LIST else 0, body


@step
def _geometry(
    data: Array,
    width: int,
    out: Array,
    text: tuple[Array, Array, Array],
    state: Array,
    lists: Array,
    parents: Array,
) -> bool:
    """`parents` holds, for each open collection: its count's place, the count, and what is next."""
    at, level = int(np.int64(0)), -1
    while True:
        code, body = _describe(data, at)
        if not code or level + 1 == MAX_DEPTH:
            return False
        state[_WRITTEN] = _put_header(out, state[_WRITTEN], code + _FLAGS[width])
        if code == COLLECTION:
            level += 1
            parents[level, 0], parents[level, 1], parents[level, 2] = state[_WRITTEN], 0, body + 1
            state[_WRITTEN] += 4
        elif not _coordinates(data, body, code, width, out, text, state, lists):
            return False
        while level >= 0:
            at = past_space(data, parents[level, 2])
            if at < len(data) and data[at] == COMMA:
                at = past_space(data, at + 1)
            if at < len(data) and data[at] == CLOSE_LIST:
                _put_count(out, parents[level, 0], parents[level, 1])
                level -= 1
                continue
            parents[level, 1], parents[level, 2] = parents[level, 1] + 1, past_value(data, at)
            if parents[level, 2] < 0:
                return False
            break
        if level < 0:
            return True


@kernel
def _write(
    data: Array,
    starts: Array,
    ends: Array,
    out: Array,
    offsets: Array,
    text: tuple[Array, Array, Array],
    state: Array,
    lists: Array,
    parents: Array,
) -> int:
    """`text` gets the numbers' characters, their offsets, and their places in `out`."""
    text[1][0] = 0
    for row in range(len(starts)):
        own, count = data[starts[row] : ends[row]], state[_NUMBERS]
        width, state[_WIDEST], readable = 0, 2, True
        while len(own) and readable and width < state[_WIDEST]:  # again, if a Z or M turned up
            width, state[_WRITTEN], state[_NUMBERS] = state[_WIDEST], offsets[row], count
            readable = _geometry(own, width, out, text, state, lists, parents)
        if not readable:
            written = _put_header(out, offsets[row], NO_TYPE)
            for byte in own:
                out[written] = byte
                written += byte > SPACE
            state[_WRITTEN], state[_NUMBERS] = written, count
        offsets[row + 1] = state[_WRITTEN]
    return int(state[_NUMBERS])
