"""Where the table is in a text file: its encoding, its separator and its header."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ge_spatial.core.errors import CheckError

SEPARATORS = "\t;,|"
_HEAD_BYTES = 1 << 22
_HEAD_ROWS = 50
_BLOCK_BYTES = 1 << 22
_LONGEST_ROW = 1 << 28
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), _HEAD_BYTES))  # a polygon's WKT is one field


class Row(NamedTuple):
    cells: list[str]
    """Without padding."""
    line: int
    """The last line that it takes, counted from 1."""


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str
    head: str
    """The start of the text."""

    @classmethod
    def open(cls, path: str) -> TextFile:
        try:
            with pa.input_stream(path) as stream:
                start = stream.read(_HEAD_BYTES)
        except OSError as error:
            raise CheckError(f"{path} cannot be read: {error}") from None
        marked = start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        encoding = "utf-16" if marked else "utf-8"
        try:
            head = codecs.getincrementaldecoder(encoding)().decode(start).lstrip("\ufeff")
        except UnicodeError:
            raise _not_text(path) from None
        if "\0" in head:
            raise _not_text(path)
        return cls(path, encoding, head)

    @property
    def separators(self) -> str:
        """Those that it may use: Excel's first line `sep=;` leaves only one."""
        declared = _DECLARED.match(self.head)
        return declared[1] if declared else SEPARATORS

    def first_rows(self, separator: str) -> list[Row]:
        """Blank rows and `sep=` are left out."""
        reader = csv.reader(io.StringIO(self.head, newline=""), delimiter=separator)
        rows = (Row([tidy(cell) for cell in cells], reader.line_num) for cells in reader)
        skipped = 1 if _DECLARED.match(self.head) else 0
        return list(islice((r for r in rows if any(r.cells) and r.line > skipped), _HEAD_ROWS))

    def find_header(self) -> tuple[str, Row]:
        """The separator that splits most rows alike, and the first row that is not a title."""
        splits = {separator: self.first_rows(separator) for separator in self.separators}
        if not any(splits.values()):
            raise CheckError(f"{self.path} is empty. Check that it was saved or sent whole.")
        separator = max(splits, key=lambda each: _regularity(splits[each]))
        rows = splits[separator]
        width = _usual_width(rows)
        wide = [row for row in rows if len(row.cells) == width]
        fullest = max(_filled(row) for row in wide)
        return separator, next(row for row in wide if _filled(row) > fullest / 2)

    def batches(self, separator: str, width: int, skip: int) -> Iterator[pa.RecordBatch]:
        """The rows after `skip` lines, as text with null for an empty cell. None is all empty."""
        done, block = 0, _BLOCK_BYTES
        while True:
            seen = 0
            try:
                for batch in self._read(separator, width, skip, block):
                    fresh = batch.slice(min(max(done - seen, 0), len(batch)))
                    seen += len(batch)
                    done = max(done, seen)
                    yield _without_blank_rows(fresh)
                return
            except (pa.ArrowInvalid, UnicodeError, OSError) as error:
                if "straddl" in str(error) and block < _LONGEST_ROW:
                    block *= 8  # Arrow needs each row to fit in a block
                elif isinstance(error, UnicodeError) or "UTF8" in str(error):
                    raise _not_text(self.path) from None
                elif "Empty CSV" in str(error) or "Could not skip" in str(error):
                    return
                else:
                    raise CheckError(f"{self.path} cannot be read: {error}") from None

    def _read(self, separator: str, width: int, skip: int, block: int) -> Iterator[pa.RecordBatch]:
        names = [str(place) for place in range(width)]
        ragged: list[arrow_csv.InvalidRow] = []

        def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
            if row.text.strip(f'{separator} \t"\x1a'):
                ragged.append(row)
            return "error" if ragged else "skip"

        try:
            yield from arrow_csv.open_csv(
                self.path,
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=block,
                    skip_rows=skip,
                    column_names=names,
                    encoding=self.encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise CheckError(
                f"{self.path} has a row with {ragged[0].actual_columns} cells where {width} are "
                f"expected: {ragged[0].text[:80]!r}. Put a value that holds {separator!r} in "
                "double quotes, remove any notes or totals, and check that the file is whole."
            ) from None


def tidy(cell: str) -> str:
    return cell.strip().strip('"').strip()


def _not_text(path: str) -> CheckError:
    return CheckError(f'{path} is not text in the UTF-8 encoding. Save it as "CSV UTF-8".')


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=0)


def _regularity(rows: list[Row]) -> int:
    """Decimal commas and WKT can split rows alike too, but never the header with them."""
    width = _usual_width(rows)
    return sum(len(row.cells) == width > 1 for row in rows)


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = None
    for column in batch.columns:
        empty = pc.or_kleene(column.is_null(), pc.utf8_is_space(column))
        blank = empty if blank is None else pc.and_(blank, empty)
        if not blank.true_count:
            return batch
    return batch.filter(pc.invert(blank))
