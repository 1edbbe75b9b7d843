"""A table in delimited text, streamed, with numbers as numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.tables.layout import TextFile


@dataclass(frozen=True)
class Delimited:
    schema: pa.Schema
    batches: Callable[[], Iterator[pa.RecordBatch]]
    """Reads the file afresh at each call."""
    rows: int


def read_delimited(path: str | Path) -> Delimited:
    """Reads the file once to settle each column's type, since the last row may change it.

    A column is integers, floats or booleans only if every value is one. "007" stays text.
    """
    file = TextFile.open(str(path))
    separator, header = file.find_header()
    if any(cell[:1] in "-0123456789" and _is_fraction(cell) for cell in header.cells if cell):
        raise CheckError(f"{path} has no header. Add a first row that names the columns.")

    def texts() -> Iterator[pa.RecordBatch]:
        return file.batches(separator, len(header.cells), header.line)

    columns, rows = [_Column(name) for name in header.cells], 0
    for batch in texts():
        rows += len(batch)
        for column, text in zip(columns, batch.columns, strict=True):
            column.look_at(text)
    for column in columns:
        column.refuse_doubt(file.path, separator)
    kept = {
        place: column
        for place, column in enumerate(columns)
        if column.name or (column.filled and place)  # pandas writes row numbers first, unnamed
    }
    schema = pa.schema((c.name or f"field_{place + 1}", c.type) for place, c in kept.items())

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in texts():
            arrays = [column.convert(batch.column(place)) for place, column in kept.items()]
            yield pa.record_batch(arrays, schema=schema)

    return Delimited(schema, batches, rows)


def _is_fraction(cell: str) -> bool:
    whole, mark, part = cell.lstrip("-").replace(",", ".").partition(".")
    return bool(mark) and whole.isdigit() and part.isdigit()


def _integers(text: pa.Array) -> pa.Array:
    if not pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), min_count=0).as_py():
        raise pa.ArrowInvalid("not digits")  # Arrow would read 0x1F
    return text.cast(pa.int64())


def _points(text: pa.Array) -> pa.Array:
    return text.cast(pa.float64())


def _commas(text: pa.Array) -> pa.Array:
    if _any(pc.match_substring(text, ".")):
        raise pa.ArrowInvalid("a point among decimal commas")
    return _points(pc.replace_substring(text, ",", "."))


def _booleans(text: pa.Array) -> pa.Array:
    if _any(pc.ascii_is_decimal(text)):
        raise pa.ArrowInvalid("a number")
    return text.cast(pa.bool_())


_TYPES = {
    _integers: pa.int64(),
    _points: pa.float64(),
    _commas: pa.float64(),
    _booleans: pa.bool_(),
}
_CODE = r"^(?:\+|-?0\d|-?\d{16,}$|\d+[eE]\d+$)"
"""What would read as a number and lose something: 007, +4930123, a long id, the code 12E3."""
_GROUPED = r"^-?(?:[1-9]\d{0,2},\d{3}|\d+)$"


class _Column:
    """The ways in which every value so far can be read."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.filled = False
        self._readings = list(_TYPES)
        self._only_groups = True

    @property
    def type(self) -> pa.DataType:
        return _TYPES[self._readings[0]] if self._readings and self.filled else pa.string()

    def look_at(self, text: pa.Array) -> None:
        if not self._readings or (text := _trimmed(text)).null_count == len(text):
            return
        self.filled = True
        while self._readings and not _can(self._readings[0], text):
            self._readings.pop(0)
        first = self._readings[0] if self._readings else None
        if first in (_points, _commas) and _any(pc.match_substring_regex(text, _CODE)):
            first = None
        if first is _integers and _any(pc.match_substring_regex(text, r"^-?0\d")):
            first = None
        if first is _commas:
            self._only_groups &= pc.all(pc.match_substring_regex(text, _GROUPED)).as_py()
        # Earlier values must read in the way that is left: only integers also read as floats.
        self._readings = (
            [_integers, _points, _commas] if first is _integers else [first][: bool(first)]
        )

    def refuse_doubt(self, path: str, separator: str) -> None:
        if self._readings[:1] == [_commas] and self._only_groups and separator != ";":
            raise CheckError(
                f"In {path}, the commas in {self.name!r} could mark decimals or thousands, as in "
                "1,250. Save the numbers with a decimal point and no thousands separator."
            )

    def convert(self, text: pa.Array) -> pa.Array:
        return text if self.type == pa.string() else self._readings[0](_trimmed(text))


def _trimmed(text: pa.Array) -> pa.Array:
    text = pc.ascii_trim_whitespace(text)
    blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(blank, None, text) if blank.true_count else text


def _can(reading: Callable[[pa.Array], pa.Array], text: pa.Array) -> bool:
    try:
        reading(text.slice(0, 100))  # a cast that fails is slow to do so
        reading(text)
    except pa.ArrowInvalid:
        return False
    return True


def _any(flags: pa.Array) -> bool:
    return bool(flags.true_count)
