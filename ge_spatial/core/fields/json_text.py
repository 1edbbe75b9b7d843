"""JSON text taken apart into its keys and plain values, a whole column at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array, buffers, text_from
from ge_spatial.core.fields.hashing import signed

LIST, OBJECT, KEY, STRING, BARE = range(5)

_DEEPEST = 64
_QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN_OBJECT, _U = b'"\\,:{u'
_OPENS, _CLOSES = b"{}"  # a square bracket with bit 5 set is a curly one
_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_IN_BARE = np.isin(np.arange(256), list(b"0123456789+-.EINaefilnrstuy"))
_LEADS = np.array([0, 0xC0, 0xE0, 0xF0])


class Tokens(NamedTuple):
    """The lists, objects, keys and plain values of the rows that are well formed."""

    well_formed: Array
    """For each row."""
    text: pa.Array
    """For each token, as are the rest. A value in an object comes right after its key."""
    rows: Array
    kinds: Array
    parents: Array
    """The token of the list or object that holds it, or -1."""
    places: Array
    """Its place in that list or object."""
    depths: Array


def tokenize(column: pa.Array) -> Tokens:
    """Takes apart text that starts with a bracket. Other text is not well formed."""
    offsets, data = buffers(column)
    own = data[offsets[0] : offsets[-1]]
    most = np.count_nonzero((own == _COMMA) | (own == _COLON) | (own | 32 == _OPENS))
    table = np.zeros((most + len(column) + 1, 6), np.int64)
    text, good = np.empty(len(own), np.uint8), np.zeros(len(column), np.bool_)
    count = _tokenize(offsets, data, good, table, text, np.zeros((_DEEPEST, 2), np.int64))
    starts = np.ascontiguousarray(table[: count + 1, 5])
    return Tokens(good, text_from(starts, text), *table[:count, :5].T)


@step
def _string(data: Array, at: int, end: int, text: Array, size: int) -> tuple[int, int]:
    """Copies a string without its escapes. Returns the closing quote's place and the new size."""
    high = 0
    while at < end and data[at] != _QUOTE:
        code, more = signed(data[at]), 0
        if code == _BACKSLASH and at + 5 < end and data[at + 1] == _U:
            code = 0
            for place in range(at + 2, at + 6):
                code = code * 16 + (data[place] & 15) + 9 * (data[place] >> 6)
            at += 5
            if code >> 10 == 0x36:  # the first of a surrogate pair
                high, at = (code & 0x3FF) + 0x40, at + 1
                continue
            if high:
                code, high = (high << 10) | (code & 0x3FF), 0
            more = (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF)
        elif code == _BACKSLASH and at + 1 < end:
            at += 1
            code = signed(_UNESCAPED[data[at]])
        text[size] = _LEADS[more] | (code >> 6 * more)
        for byte in range(1, more + 1):
            text[size + byte] = 0x80 | ((code >> 6 * (more - byte)) & 0x3F)
        at, size = at + 1, size + more + 1
    return at, size


@kernel
def _tokenize(
    offsets: Array, data: Array, good: Array, table: Array, text: Array, stack: Array
) -> int:
    """Fills a line of `table` for each token: the arrays of `Tokens`, then where its text starts.

    `stack` holds the open lists and objects, with how many keys and values each has so far.
    """
    count = 0
    for row in range(len(good)):
        at, end = signed(offsets[row]), signed(offsets[row + 1])
        first, depth, expected = count, 0, True
        while at < end:
            byte = data[at]
            at += 1
            if byte <= 32:
                continue
            parent, place = (stack[depth - 1, 0], stack[depth - 1, 1]) if depth else (-1, 0)
            keyed = depth > 0 and table[parent, 1] == OBJECT
            paired = not (keyed and place & 1)
            if depth and not expected and byte == (_COMMA if paired else _COLON):
                expected = True
            elif depth and byte | 32 == _CLOSES and (byte == _CLOSES) == keyed and paired:
                depth, expected = depth - 1, False
            elif expected and depth < _DEEPEST:
                kind, size, expected = BARE, table[count, 5], False
                if depth:
                    stack[depth - 1, 1] += 1
                table[count, 0], table[count, 2] = row, parent
                table[count, 3], table[count, 4] = place, depth
                if byte == _QUOTE:
                    at, size = _string(data, at, end, text, size)
                    kind, at = KEY if keyed and paired else STRING, at + 1
                elif (keyed and paired) or not (byte | 32 == _OPENS or _IN_BARE[byte]):
                    at = end + 1
                elif byte | 32 == _OPENS:
                    stack[depth, 0], stack[depth, 1] = count, 0
                    kind, depth, expected = int(byte == _OPEN_OBJECT), depth + 1, True
                else:
                    at -= 1
                    while at < end and _IN_BARE[data[at]]:
                        text[size] = data[at]
                        at, size = at + 1, size + 1
                table[count, 1], table[count + 1, 5] = kind, size
                count += 1
            else:
                at = end + 1
        good[row] = at == end and depth == 0 and count > first and table[first, 1] <= OBJECT
        if not good[row]:
            count = first
    return count
