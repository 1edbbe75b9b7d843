"""Which type a column of text cells has, judged by all of its values."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError

_ABSENT = r"(?i:|na|n/a|#n/a|#nv|nan|null|none|\\N|-)"
_WHOLE = r"(?:0|[1-9]\d{0,17})"  # not 007, nor more digits than an integer holds


def _decimal(mark: str, groups: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{groups}\x{{a0}}\x{{202f}}'’]\d{{3}})+"
    number = rf"(?:{_WHOLE}|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[-−]?(?:(?:{number})(?:[eE][-+]\d+)?|(?i:inf))"  # 12E3, with no sign, is a code


class Reading(Enum):
    """A way to read cells, with the pattern that each must match."""

    INTEGERS = rf"-?{_WHOLE}"
    WHOLE_FLOATS = rf"-?{_WHOLE}(?:\.0)?"  # as pandas writes integers that have a gap
    POINTS = _decimal(".", ",")
    COMMAS = _decimal(",", ".")
    BOOLEANS = "(?i:true|false)"

    @property
    def type(self) -> pa.DataType:
        if self is Reading.BOOLEANS:
            return pa.bool_()
        return pa.int64() if self in WHOLE else pa.float64()

    def fits(self, text: pa.Array) -> bool:
        return _all(text.slice(0, 50), self.value) and _all(text, self.value)

    def convert(self, text: pa.Array) -> pa.Array:
        """Of cells that fit."""
        if self is Reading.COMMAS:
            text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
        if self is Reading.WHOLE_FLOATS:
            text = pc.replace_substring(text, ".0", "")
        try:
            return text.cast(self.type)
        except pa.ArrowInvalid:  # padding, groups of digits, or a word for "no value"
            text = pc.replace_substring_regex(text, r"[\s,'’\x{a0}\x{202f}]", "")
            absent = pc.match_substring_regex(text, f"^{_ABSENT}$")
            return pc.if_else(absent, None, pc.replace_substring(text, "−", "-")).cast(self.type)


WHOLE = (Reading.INTEGERS, Reading.WHOLE_FLOATS)


class Evidence:
    """The readings that fit every cell of a column so far."""

    def __init__(self, name: str, is_id: bool) -> None:
        """An id is never read as a fraction: the plots 12.1 and 12.10 are two."""
        self.name = name
        others: list[Reading] = [each for each in Reading if each is not Reading.WHOLE_FLOATS]
        self.readings: list[Reading] = [*WHOLE] if is_id else others
        self.filled = False
        self.has_values = False
        """Whether it holds more than blanks and words such as NA."""
        self.has_commas = False

    def add(self, text: pa.Array) -> None:
        self.filled |= text.null_count < len(text)
        self.has_values = self.has_values or not _all(text, "")
        if not self.has_values:
            return
        if Reading.INTEGERS in self.readings and Reading.INTEGERS.fits(text):
            self.readings = [each for each in self.readings if each is not Reading.BOOLEANS]
            return
        self.readings = [r for r in self.readings if r is not Reading.INTEGERS and r.fits(text)]
        if len(self.readings) > 1:
            self.has_commas |= bool(pc.match_substring(text, ",").true_count)


def settle(columns: Sequence[Evidence], separator: str, path: str) -> list[Reading | None]:
    """Each column's reading, or None for text. The other columns tell what 1,250 means."""
    points, commas = (
        any(column.readings == [mark] for column in columns)
        for mark in (Reading.POINTS, Reading.COMMAS)
    )
    if points and separator != ";":
        commas = False  # here "1,2" is a list

    def reading(column: Evidence) -> Reading | None:
        if not column.has_values or not column.readings:
            return None
        if column.readings == [Reading.COMMAS] and not commas:
            return None
        if column.readings != [Reading.POINTS, Reading.COMMAS]:
            return column.readings[0]
        if points != commas:
            return Reading.POINTS if points else Reading.COMMAS
        if not points and (separator == ";" or not column.has_commas):
            return Reading.COMMAS if column.has_commas else Reading.POINTS
        raise CheckError(
            f"In {path}, the numbers in {column.name!r} can be read in two ways: 1,250 and 1.250 "
            "may be decimals or thousands. Save them with a decimal point and no digit groups."
        )

    return [reading(column) for column in columns]


def _all(text: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(text, rf"^\s*(?:{pattern}|{_ABSENT})\s*$").false_count
