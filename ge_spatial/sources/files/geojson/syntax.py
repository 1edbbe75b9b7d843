"""Finding the features, and their members, in a stretch of JSON bytes.

A function that returns a position returns SHORT instead where the bytes end too soon, and WRONG
where they are not JSON. No function reads past the end.
"""

from __future__ import annotations

import numpy as np

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array

SHORT, WRONG, NOT_A_FEATURE = -1, -2, -3
QUOTE, COMMA, COLON, BACKSLASH, SPACE = b'",:\\ '
OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"
_N = ord("n")

WORDS = (
    *("", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon"),
    *("GeometryCollection", "type", "coordinates", "geometries"),
    *("features", "geometry", "properties", "id"),
)
"""A geometry type stands at its WKB code."""
TYPE, COORDINATES, GEOMETRIES, _FEATURES, _GEOMETRY, _PROPERTIES, _ID = range(8, len(WORDS))
_LENGTHS = np.array([len(text) for text in WORDS])
_LETTERS = np.array([list(text.lower().encode().ljust(18)) for text in WORDS], np.uint8)


@step
def word(data: Array, start: int, end: int) -> int:
    """The place in WORDS of a quoted text in any letter case, or 0."""
    for place in range(1, len(_LENGTHS)):
        if _LENGTHS[place] == end - start - 2:
            same = 0
            while same < _LENGTHS[place] and data[start + 1 + same] | 32 == _LETTERS[place, same]:
                same += 1
            if same == _LENGTHS[place]:
                return place
    return 0


@step
def past_space(data: Array, at: int) -> int:
    """The record separator of a GeoJSON text sequence counts as space."""
    while at < len(data) and 0 < data[at] <= SPACE:
        at += 1
    return at


@step
def past_value(data: Array, at: int) -> int:
    depth, quoted = 0, False
    while at < len(data):
        byte = data[at]
        if byte == QUOTE:
            quoted = not quoted
            if not quoted and not depth:
                return at + 1
        elif quoted:
            at += byte == BACKSLASH
        elif byte | 32 == OPEN_OBJECT:  # a square bracket differs from a brace by this one bit
            depth += 1
        elif byte | 32 == CLOSE_OBJECT:
            depth -= 1
            if depth <= 0:
                return at + 1 + depth
        elif not depth and (byte == COMMA or byte <= SPACE):
            return at
        at += 1
    return SHORT


@step
def next_member(data: Array, at: int) -> tuple[int, int, int]:
    """After an object's brace or a value: where the next key starts and ends, and its value starts.

    At the end of the object, the key is empty and all three are the position after the brace.
    """
    first, at = data[at - 1] == OPEN_OBJECT, past_space(data, at)
    if at < len(data) and data[at] == CLOSE_OBJECT:
        return at + 1, at + 1, at + 1
    if at < len(data) and not first:
        if data[at] != COMMA:
            return at, at, WRONG
        at = past_space(data, at + 1)
    if at < len(data) and data[at] != QUOTE:
        return at, at, WRONG
    end = past_value(data, at)
    colon = len(data) if end == SHORT else past_space(data, end)
    value = past_space(data, colon + 1)
    if value >= len(data):
        return at, at, SHORT
    empty = data[value] == COMMA or data[value] | 32 == CLOSE_OBJECT
    return at, end, WRONG if data[colon] != COLON or empty else value


@kernel
def find_features(data: Array) -> tuple[int, bool]:
    """Just inside the first object's list of features; or else past the object, and False."""
    at = past_space(data, 0) + 1
    while at >= 0:
        key, key_end, at = next_member(data, at)
        if key == key_end or at < 0:
            break
        if word(data, key, key_end) == _FEATURES and data[at] == OPEN_LIST:
            return at + 1, True
        at = past_value(data, at)
    return at, False


@step
def _add_properties(data: Array, at: int, row: int, members: Array, count: int) -> tuple[int, int]:
    at += 1
    while at >= 0:
        key, key_end, value = next_member(data, at)
        if key == key_end or value < 0:
            return value, count
        at = past_value(data, value)
        members[count, 0] = row
        members[count, 1], members[count, 2] = key, key_end
        members[count, 3], members[count, 4] = value, at
        count += 1
    return at, count


@step
def _add_feature(
    data: Array, start: int, row: int, features: Array, members: Array, count: int
) -> tuple[int, int]:
    at, recognised, bare = start + 1, False, False
    while at >= 0:
        key, key_end, value = next_member(data, at)
        if value < 0:
            return value, count
        if key == key_end:
            if bare and not recognised:
                features[row, 0], features[row, 1] = start, value
            return value if recognised or bare else NOT_A_FEATURE, count
        name = word(data, key, key_end)
        if name == _PROPERTIES and data[value] == OPEN_OBJECT:
            at, count = _add_properties(data, value, row, members, count)
        else:
            at = past_value(data, value)
        if name == _GEOMETRY and data[value] != _N:
            features[row, 0], features[row, 1] = value, at
        elif name == _ID and data[value] != _N:
            features[row, 2], features[row, 3] = value, at
        recognised |= name in (_GEOMETRY, _PROPERTIES)
        bare |= name in (COORDINATES, GEOMETRIES)
    return at, count


@kernel
def split(data: Array, features: Array, members: Array) -> tuple[int, int, int, int]:
    """Notes the whole features, up to the bracket that ends their list.

    A row of `features`, which starts as zeros, gets where the geometry and the id start and end.
    A row of `members` gets a property's feature, and where its key and value start and end.
    Returns the bytes used, the rows of each, and why it stopped (0 at the bracket).
    """
    at = rows = count = int(np.int64(0))  # a literal would have each step compiled twice
    while True:
        at = past_space(data, at)
        if at == len(data):
            return at, rows, count, SHORT
        if data[at] == COMMA:
            at += 1
        elif data[at] == OPEN_OBJECT:
            end, total = _add_feature(data, at, rows, features, members, count)
            if end < 0:
                return at, rows, count, end
            at, rows, count = end, rows + 1, total
        else:
            return at, rows, count, 0 if data[at] == CLOSE_LIST else NOT_A_FEATURE
