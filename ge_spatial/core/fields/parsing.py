"""Numbers, booleans and times that arrive as text.

One stray word makes GDAL read a whole GeoJSON column as text, and a Shapefile holds times as text.
The other rows have not changed, so such text is hashed as the value that it spells.
"""

from __future__ import annotations

import numpy as np

from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.fields.hashing import MAYBE_VALUE, kernel, step

UNPARSED, INTEGER, DECIMAL, INSTANT, CLOCK = range(5)

_TRUE, _FALSE = int.from_bytes(b"true", "big"), int.from_bytes(b"false", "big")
_DAYS_BEFORE = np.cumsum([0, 0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_ZERO, _PLUS, _MINUS, _POINT, _SLASH, _COLON, _SPACE, _T, _Z = b"0+-./: TZ"


@step
def _run(data: Array, at: int, end: int) -> tuple[int, int]:
    """The value of the digits that start here, and where they stop."""
    value = 0
    while at < end and _ZERO <= data[at] <= _ZERO + 9:
        value = value * 10 + data[at] - _ZERO
        at += 1
    return value, at


@step
def _clock(data: Array, at: int, end: int) -> tuple[bool, int]:
    """Reads HH:MM:SS, with any fraction and zone, as milliseconds in UTC."""
    if end - at < 8 or data[at + 2] != _COLON or data[at + 5] != _COLON:
        return False, 0
    total = 0
    for start in range(at, at + 9, 3):
        part, stop = _run(data, start, end)
        if stop != start + 2 or part > 59:
            return False, 0
        total = total * 60 + part
    total, at = total * 1000, at + 8
    if at + 1 < end and data[at] == _POINT:
        part, stop = _run(data, at + 1, at + 5 if at + 5 < end else end)
        for _ in range(stop, at + 5):
            part *= 10
        total, at = total + (part + 5) // 10, _run(data, stop, end)[1]
    if at + 2 < end and (data[at] == _PLUS or data[at] == _MINUS):
        part, stop = _run(data, at + 1, end)
        minutes = part // 100 * 60 + part % 100 if stop == at + 5 else part * 60
        if stop + 3 == end and data[stop] == _COLON:
            part, stop = _run(data, stop + 1, end)
            minutes += part
        total, at = total + minutes * (60_000 if data[at] == _MINUS else -60_000), stop
    return at == end or (at + 1 == end and data[at] == _Z), total


@kernel
def parse_text(
    offsets: Array, data: Array, hints: Array, kinds: Array, values: Array, places: Array
) -> None:
    """Sets each row's kind and value: values / 10^places for a number, milliseconds for a time.

    Only a number's usual print counts, so "007" and "1.10" stay text.
    """
    for row in range(len(hints)):
        if hints[row] != MAYBE_VALUE:
            continue
        start, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        while data[start] <= _SPACE:
            start += 1
        while data[end - 1] <= _SPACE:
            end -= 1
        first = start + (data[start] == _MINUS)
        value, at = _run(data, first, end)
        kind, count, sign = UNPARSED, at - first, 1 - 2 * (first - start)
        usual = count == 1 or (1 < count < 19 and data[first] != _ZERO)
        if count == 0:
            for place in range(start, end if end - start < 6 else start):
                value = value * 256 + (data[place] | 32)
            if value == _TRUE or value == _FALSE:  # noqa: SIM109
                kind, value = INTEGER, int(value == _TRUE)
        elif at == end:
            kind, value = INTEGER * usual, sign * value
        elif data[at] == _POINT:
            part, stop = _run(data, at + 1, end)
            size = stop - at - 1
            fits = 0 < size < 23 and count + size < 19 + 4 * (value == 0) and 0 <= part < 10**18
            if usual and fits and stop == end and (size == 1 or part % 10):
                for _ in range(size):
                    value *= 10
                kind, value, places[row] = DECIMAL, sign * (value + part), size
        elif data[at] == _COLON:
            good, value = _clock(data, start, end)
            kind = CLOCK * good
        elif count == 4 and sign > 0 and end - at >= 6 and data[at] == data[at + 3]:
            month, month_end = _run(data, at + 1, end)
            day, stop = _run(data, at + 4, end)
            good = (data[at] == _MINUS or data[at] == _SLASH) and 1 <= month <= 12
            if good and month_end == at + 3 and stop == at + 6:
                leap = value % 4 == 0 and (value % 100 != 0 or value % 400 == 0)
                longest = _DAYS_BEFORE[month + 1] - _DAYS_BEFORE[month] + (leap and month == 2)
                years = value - (month < 3)
                days = value * 365 + years // 4 - years // 100 + years // 400 - 719_528
                time = 0
                if stop < end:
                    good, time = _clock(data, stop + 1, end)
                    good = good and (data[stop] == _T or data[stop] == _SPACE)
                kind = INSTANT * (good and 1 <= day <= longest)
                value = (days + _DAYS_BEFORE[month] + day) * 86_400_000 + time
        kinds[row], values[row] = kind, value
