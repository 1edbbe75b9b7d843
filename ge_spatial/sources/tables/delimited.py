"""A table in delimited text, streamed, with numbers as numbers."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import find_column, refuse_unusable
from ge_spatial.sources.tables.cell_types import Evidence, settle
from ge_spatial.sources.tables.layout import Layout, find_layout, reading_text

_BLOCK_BYTES = 1 << 22
_LONGEST_ROW = 1 << 26
"""Every row up to this long can be read, and none of twice as much."""
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Delimited:
    schema: pa.Schema
    batches: Callable[[], Iterator[pa.RecordBatch]]
    """Reads the file afresh at each call."""
    rows: int


def read_delimited(path: str | Path, ids: Sequence[str] = ()) -> Delimited:
    """Reads the file once to settle each column's type, since the last row may change it."""
    layout = find_layout(str(path))
    titles = [name or f"field_{place + 1}" for place, name in enumerate(layout.names)]
    refuse_unusable(titles, layout.path)
    columns = [Evidence(name, bool(find_column(name, ids))) for name in layout.names]
    rows = 0
    last: list[list[str]] = []
    for batch in _texts(layout):
        rows += len(batch)
        last = last[-1:] + [[cell or "" for cell in row.values()] for row in batch[-2:].to_pylist()]
        for column, text in zip(columns, batch.columns, strict=True):
            column.add(text)
    if last:
        _refuse_bad_end(layout, last[-2:])
    readings = settle(columns, layout.separator, layout.path)
    names = {
        place: titles[place]
        for place, column in enumerate(columns)
        if column.name or (column.filled and (place or not readings[0]))  # else row numbers
    }

    def convert(texts: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [r.convert(texts[p]) if (r := readings[p]) else texts[p] for p in names]
        return pa.record_batch(arrays, names=list(names.values()))

    nothing = pa.record_batch([pa.array([], pa.string())] * len(columns), names=layout.names)
    return Delimited(convert(nothing).schema, lambda: map(convert, _texts(layout)), rows)


def _refuse_bad_end(layout: Layout, last_rows: list[list[str]]) -> None:
    if _TOTAL.fullmatch(last_rows[-1][0]) and re.search(r"\d", last_rows[0][0]):
        raise CheckError(f"{layout.path} ends with a row of totals. Remove it.")
    # Arrow lets a quote that is never closed take in the rest of the file.
    cell = last_rows[-1][-1]
    first, broken, rest = cell.partition("\n")
    swallowed = broken and rest.count(layout.separator) >= len(layout.names) - 1
    if (swallowed and rest.endswith("\n")) or (cell and _ends_inside_quotes(layout, cell)):
        raise CheckError(
            f"In {layout.path}, the quotation mark before {first[:40]!r} is never closed. "
            "Check that the file is whole, and close it."
        )


def _ends_inside_quotes(layout: Layout, cell: str) -> bool:
    before = layout.separator if len(layout.names) > 1 else "\n"
    text = f'{before}"' + cell.replace('"', '""')
    ending = text.encode(layout.encoding).removeprefix(codecs.BOM_UTF16)
    with reading_text(layout.path), Path(layout.path).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(ending)))
        return file.read() == ending


def _texts(layout: Layout) -> Iterator[pa.RecordBatch]:
    """The rows that are not blank, as text. Arrow needs each row to fit in a block."""
    done, block = 0, _BLOCK_BYTES
    with reading_text(layout.path):
        while True:
            seen = 0
            try:
                for batch in _read(layout, block):
                    fresh = _without_blank_rows(batch.slice(min(done - seen, len(batch))))
                    seen += len(batch)
                    done = max(done, seen)
                    if len(fresh):
                        yield fresh
                return
            except pa.ArrowInvalid as error:
                if "straddl" not in str(error):
                    raise
                if block >= _LONGEST_ROW:
                    raise CheckError(
                        f"{layout.path} has a row of over {_LONGEST_ROW >> 20} MB, which is the "
                        "limit, or a quotation mark that is never closed. Export the layer again, "
                        "as GeoPackage if it is that large."
                    ) from None
                block *= 4


def _read(layout: Layout, block: int) -> Iterator[pa.RecordBatch]:
    names = [str(place) for place in range(len(layout.names))]
    ragged: list[csv.InvalidRow] = []

    def skip_if_blank(row: csv.InvalidRow) -> str:
        if row.text.strip(f'{layout.separator} \t"\x1a'):
            ragged.append(row)
        return "error" if ragged else "skip"

    if not layout.has_rows:
        return
    try:
        yield from csv.open_csv(
            layout.path,
            csv.ReadOptions(
                use_threads=False,
                block_size=block,
                skip_rows=layout.skipped_lines,
                column_names=names,
                encoding=layout.encoding,
            ),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=skip_if_blank,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise CheckError(
            f"{layout.path} has a row with {ragged[0].actual_columns} cells where the header has "
            f"{len(names)}: {ragged[0].text[:80]!r}. Check that the file is whole, put any value "
            f"that holds {layout.separator!r} in double quotes, and remove notes and totals."
        ) from None


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = pa.scalar(True)
    for column in batch.columns:
        blank = pc.and_(blank, pc.or_kleene(column.is_null(), pc.utf8_is_space(column)))
        if not blank.true_count:
            return batch
    return batch.filter(pc.invert(blank))
