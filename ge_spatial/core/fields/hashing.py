"""Hashes of text and numbers. Stores keep them for years, so their values must never change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ge_spatial.core.compiling import kernel, step
from ge_spatial.core.fields.arrays import Array

TENS = np.array([float(10**power) for power in range(23)])
"""The powers of ten that a float holds exactly."""

# What a glance at a text says of it.
BLANK, WORDS, MAYBE_NUMBER, MAYBE_TIME, MAYBE_JSON = range(5)
BEYOND_LATIN = 8
"""Added where the text has a character that Unicode could spell another way."""

U = np.uint64
signed = cast(Callable[[Any], int], np.int64)
_ONE, _EIGHT = U(1), U(8)
_TRUE, _FALSE = U(int.from_bytes(b" true", "big")), U(int.from_bytes(b"false", "big"))
_LOWER_CASE = U(0x2020202020)
_TEXT, _INTEGER, _FRACTION = U(0x243F6A8885A308D3), U(0x13198A2E03707344), U(0xA4093822299F31D0)


def mix(value: Any) -> Any:
    """SplitMix64's finaliser, for a uint64 or an array of them. Only 0 gives 0."""
    value = (value ^ (value >> U(30))) * U(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> U(27))) * U(0x94D049BB133111EB)
    return value ^ (value >> U(31))


mix_one = step(mix)


@kernel
def add_mixed(total: Array, hashes: Array, salt: np.uint64) -> None:
    """Adds a field's hashes to its rows' digests. `salt` is odd, and a null adds nothing."""
    for row in range(len(total)):
        total[row] += mix_one(hashes[row] * salt)


def hash_integers(values: Array) -> Array:
    return np.asarray(mix(values.view(U) ^ _INTEGER))


@kernel
def hash_text(
    offsets: Array, data: Array, is_text: bool, hashes: Array, lengths: Array, hints: Array
) -> None:
    """Hashes each value and counts its characters. Text loses its padding, as in a Shapefile."""
    for row in range(len(hashes)):
        start, end = offsets[row], offsets[row + 1]
        while is_text and start < end and data[start] <= 32:
            start += _ONE
        while is_text and start < end and data[end - _ONE] <= 32:
            end -= _ONE
        if start >= end:
            continue
        size, first, fold = end - start, data[start], U(0)
        length = size
        if is_text and (size == 36 or (size == 38 and first == 123 and data[end - _ONE] == 125)):
            brace = (size - U(36)) >> _ONE
            dashes = 0
            for place in range(8, 24, 5):
                dashes += data[start + brace + U(place)] == 45
            if dashes == 4:  # a UUID, which may come in capitals and braces
                start, end, size, fold = start + brace, end - brace, U(36), U(32)
        state, word, seen, at = _TEXT + size * _FRACTION, U(0), U(0), start
        while at < end:
            stop = at + _EIGHT if at + _EIGHT < end else end
            word = U(0)
            while at < stop:
                word = (word << _EIGHT) | U(data[at]) | fold
                at += _ONE
            seen |= word
            state = mix_one(state ^ word)
        hint = WORDS
        if 45 <= first <= 57 and not fold:
            clock = size >= 8 and data[start + U(2)] == 58  # 12:30:00
            day = size >= 10 and data[start + U(4)] == data[start + U(7)] < 48  # 2024-01-31
            hint = MAYBE_TIME if clock or day else MAYBE_NUMBER
        elif size < 6 and (word | _LOWER_CASE == _TRUE or word | _LOWER_CASE == _FALSE):
            hint = MAYBE_NUMBER
        elif first | 32 == 123 and not fold:
            hint = MAYBE_JSON
        if is_text and seen & U(0x8080808080808080):
            while start < end:
                length -= U(data[start] >> 6 == 2)
                hint |= BEYOND_LATIN * (data[start] >= 0xCC)
                start += _ONE
        hashes[row], lengths[row], hints[row] = state if state else _ONE, length, hint


@step
def _digits(value: float, places: int) -> int:
    """value × 10^places, rounded as printing would: Dekker's product gives the float's error."""
    scale = TENS[places]
    product = value * scale
    split = value * 134217729.0
    high = split - (split - value)
    split = scale * 134217729.0
    top = split - (split - scale)
    low, bottom = value - high, scale - top
    error = high * top - product + high * bottom + low * top + low * bottom
    whole = int(product)
    return whole + int(product - whole + error + 2.5) - 2


@step
def _settle(value: float) -> float:
    """A fraction from 1e-9 to 1e15, as it is after any round trip through a file.

    Rounding goes by the steps that writers take (15 decimals in a Shapefile, 15 digits in text),
    so that a value and its print fall on the same side of the last rounding, to 12 digits.
    """
    power = 0
    while value >= TENS[power + 1]:
        power += 1
    places = 14 - power if power else 15
    digits = _digits(value, places)
    single = np.float32(value)
    if (
        abs(single - value) < value * 1e-14 + 1e-15
        and _digits(np.float64(single), places) == digits
    ):
        for fewer in range(5 - power if power < 5 else 0, 19):  # a float32's shortest print
            short = np.rint(single * TENS[fewer]) / TENS[fewer]
            if np.float32(short) == single:
                digits = _digits(short, places)
                break
    if digits >= 10**15 and places == 15:
        digits, places = (digits + 5) // 10, 14
    if digits >= 10**14 and places >= 6:
        digits, places = (digits + 500) // 1000, places - 3
    elif digits >= 10**13 and places >= 5:
        digits, places = (digits + 50) // 100, places - 2
    elif digits >= 10**12 and places >= 4:
        digits, places = (digits + 5) // 10, places - 1
    return float(digits / TENS[places])


@kernel
def hash_floats(values: Array, hashes: Array, settled: Array, bits: Array) -> None:
    """Hashes numbers, a whole one as its integer. `bits` is `settled` viewed as uint64."""
    for row in range(len(values)):
        value = values[row]
        size = abs(value)
        if 1e-9 <= size < 1e15 and size != np.floor(size):
            value = _settle(size) if value > 0 else -_settle(size)
        settled[row] = value + 0.0
        if size < 1e18 and value == np.floor(value):
            hashes[row] = mix_one(U(np.int64(value)) ^ _INTEGER)
        elif size >= 0:  # NaN stays 0. What is huge or tiny loses its last 12 bits.
            rounded = bits[row] if 1e-9 <= size < 1e15 else (bits[row] + U(2048)) >> U(12)
            hashes[row] = mix_one(rounded ^ _FRACTION)
