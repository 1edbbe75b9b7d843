"""Numbers, booleans and times that arrive as text.

One stray word makes GDAL read a whole GeoJSON column as text, and a Shapefile holds times as text.
The other rows have not changed, so such text is hashed as the value that it spells.
"""

from __future__ import annotations

import numpy as np

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.fields.hashing import MAYBE_NUMBER, MAYBE_TIME, signed

UNPARSED, INTEGER, DECIMAL, INSTANT, CLOCK = range(5)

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


@step
def _unpadded(offsets: Array, data: Array, row: int) -> tuple[int, int]:
    start, end = signed(offsets[row]), signed(offsets[row + 1])
    while data[start] <= _SPACE:
        start += 1
    while data[end - 1] <= _SPACE:
        end -= 1
    return start, end


@kernel
def parse_numbers(
    offsets: Array, data: Array, hints: Array, kinds: Array, values: Array, places: Array
) -> None:
    """Sets each number's kind, and its value as values / 10^places. "true" is 1 and "false" 0.

    Only a number's usual print counts, so "007" and "1.10" stay text.
    """
    for row in range(len(hints)):
        if hints[row] != MAYBE_NUMBER:
            continue
        start, end = _unpadded(offsets, data, row)
        if data[start] > _COLON:
            kinds[row], values[row] = INTEGER, end - start == 4
            continue
        first = start + (data[start] == _MINUS)
        value, at = _run(data, first, end)
        count, sign = at - first, 1 - 2 * (first - start)
        if not (count == 1 or (1 < count < 19 and data[first] != _ZERO)):
            continue
        if at == end:
            kinds[row], values[row] = INTEGER, sign * value
        elif data[at] == _POINT:
            part, stop = _run(data, at + 1, end)
            size = stop - at - 1
            fits = 0 < size < 23 and count + size < 19 + 4 * (value == 0) and 0 <= part < 10**18
            if fits and stop == end and (size == 1 or part % 10):
                for _ in range(size):
                    value *= 10
                kinds[row], values[row], places[row] = DECIMAL, sign * (value + part), size


@kernel
def parse_times(offsets: Array, data: Array, hints: Array, kinds: Array, values: Array) -> None:
    """Sets the kind and the milliseconds of each ISO date or time. GDAL writes 2024/01/31."""
    for row in range(len(hints)):
        if hints[row] != MAYBE_TIME:
            continue
        start, end = _unpadded(offsets, data, row)
        year, at = _run(data, start, end)
        kind, good, days, clock = CLOCK, True, 0, start
        if at == start + 4 and end - start >= 10:
            month, month_end = _run(data, at + 1, end)
            day, stop = _run(data, at + 4, end)
            if not (1 <= month <= 12 and month_end == at + 3 and stop == at + 6):
                continue
            leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
            longest = _DAYS_BEFORE[month + 1] - _DAYS_BEFORE[month] + (leap and month == 2)
            good = (data[at] == _MINUS or data[at] == _SLASH) and 1 <= day <= longest
            good = good and (stop == end or data[stop] == _T or data[stop] == _SPACE)
            years = year - (month < 3)
            days = year * 365 + years // 4 - years // 100 + years // 400 - 719_528
            kind, days, clock = INSTANT, days + _DAYS_BEFORE[month] + day, stop + 1
        timed, time = _clock(data, clock, end) if clock < end else (True, 0)
        if good and timed:
            kinds[row], values[row] = kind, days * 86_400_000 + time
