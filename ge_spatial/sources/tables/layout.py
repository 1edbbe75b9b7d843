"""Where the table is in a text file: its encoding, its separator and its header."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

import pyarrow as pa

from ge_spatial.core.errors import CheckError

HEAD_ROWS = 50
"""A header is looked for among this many rows."""

_HEAD_BYTES = 1 << 22
_DECLARED = re.compile(r'"?sep=([\t-~])"?[,;\t]*[\r\n]', re.IGNORECASE)
_VALUE = re.compile(r"-?\d+[.,]\d+$|(SRID=\d+;)?[A-Z ]{5,}\(+ ?-?[\d.]+ |[0-9A-F]{42}", re.I)
"""What no column is called: a fraction, WKT or WKB."""
_OPEN_WKT = re.compile(r"[A-Z ]+\([-\d. (]+")

csv.field_size_limit(max(csv.field_size_limit(), _HEAD_BYTES))  # a polygon's WKT is one cell


class Row(NamedTuple):
    cells: list[str]
    """Without padding."""
    line: int
    """The last line that it takes, counted from 1."""


@dataclass(frozen=True)
class Layout:
    path: str
    encoding: str
    separator: str
    names: list[str]
    skipped_lines: int
    """Down to the end of the header."""
    has_rows: bool


@contextmanager
def reading_text(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise CheckError(f'{path} is not text in UTF-8. Save it as "CSV UTF-8".') from None
        raise CheckError(f"{path} cannot be read: {error}") from None


def read_text(path: str, most_bytes: int | None = None) -> tuple[str, str]:
    """The text and its encoding: UTF-8, or UTF-16 where a byte-order mark says so."""
    with reading_text(path), pa.input_stream(path) as stream:
        content = stream.read(most_bytes)
        marked = content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        encoding = "utf-16" if marked else "utf-8"
        text = codecs.getincrementaldecoder(encoding)().decode(content, final=most_bytes is None)
        if "\0" in text:
            raise UnicodeError
    return text.lstrip("\ufeff").rstrip("\x1a"), encoding


def separators(text: str) -> str:
    """Those that it may use. Excel's first line `sep=;` leaves only one."""
    declared = _DECLARED.match(text)
    return declared[1] if declared else "\t;,|"


def split(text: str, separator: str) -> Iterator[Row]:
    """The rows, without blank ones and `sep=`."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in islice(reader, 1 if _DECLARED.match(text) else 0, None):
        row = Row([cell.strip() for cell in cells], reader.line_num)
        if any(row.cells):
            yield row


def find_layout(path: str) -> Layout:
    """The separator splits the most rows alike. The header is the fullest row above the values."""
    head, encoding = read_text(path, _HEAD_BYTES)
    splits = {each: list(islice(split(head, each), HEAD_ROWS)) for each in separators(head)}
    separator = max(splits, key=lambda each: _regularity(splits[each]))
    rows = splits[separator]
    if not rows:
        raise CheckError(f"{path} is empty. Check that it was saved or sent whole.")
    width = _usual_width(rows)
    wide = [row for row in rows if len(row.cells) == width]
    fullest = max(map(_filled, wide))
    full = [row for row in wide if _filled(row) > fullest / 2]
    above = takewhile(lambda row: not any(map(_VALUE.match, row.cells)), full)
    header = max(above, key=_filled, default=None)
    if header is None:
        raise CheckError(
            f"{path} has no header that names each of the {width} cells in line {full[0].line}. "
            f"Add one, or put any value that holds {separator!r} in double quotes."
        )
    return Layout(path, encoding, separator, header.cells, header.line, header is not rows[-1])


def _filled(row: Row) -> int:
    """The first cell always counts, since pandas and R give their row numbers no name."""
    return 1 + sum(map(bool, row.cells[1:]))


def _usual_width(rows: list[Row]) -> int:
    """Rows of one cell are titles, unless there are hardly any others."""
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda w: (widths[w] * (4 if w > 1 else 1), w), default=0)


def _regularity(rows: list[Row]) -> int:
    """Decimal commas and WKT can split rows alike too, but never the header with them."""
    width = _usual_width(rows)
    if len(rows) > 1 and len(rows[0].cells) == 1 and _OPEN_WKT.fullmatch(rows[1].cells[0]):
        return 0  # the only column is WKT
    return sum(len(row.cells) == width > 1 for row in rows)
